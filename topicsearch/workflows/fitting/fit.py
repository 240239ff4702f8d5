"""Fit a topic model to an index and store it there."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from topicsearch.errors import InputError
from topicsearch.indexing.index import Index
from topicsearch.indexing.writing.migration import open_for_writing
from topicsearch.retrieval.model_store.model import Model, get_model_part_name
from topicsearch.retrieval.model_store.weighted_counts import validate_field_weights
from topicsearch.retrieval.model_store.writer import ModelBuilder
from topicsearch.retrieval.parameters import DEFAULT_MODEL
from topicsearch.storage.manifest import validate_part_name
from topicsearch.storage.writer import IndexWriter
from topicsearch.topicmodels.ensemble import Ensemble, select_sampled_rows
from topicsearch.topicmodels.settings import FitSettings
from topicsearch.util.threads import resolve_thread_count
from topicsearch.workflows.dask_cluster import Cluster, connect_cluster
from topicsearch.workflows.fitting import memory
from topicsearch.workflows.fitting.checkpoints import CheckpointStore
from topicsearch.workflows.fitting.sampling import FitPlan, fit_sampled_documents
from topicsearch.workflows.fitting.segment_parts import SegmentStages
from topicsearch.workflows.index.compaction import commit_staged_model, compact_for_new_model

logger = logging.getLogger(__name__)


def fit(
    index: str | os.PathLike[str],
    *,
    name: str = DEFAULT_MODEL,
    threads: int | None = None,
    scheduler: str | None = None,
    model: str = FitSettings.model,
    num_topics: int | Sequence[int] | None = None,
    chains: int | None = None,
    sweeps: int | None = None,
    seed: int = FitSettings.seed,
    gamma: float | str | None = None,
    alpha: float | str = FitSettings.alpha,
    m_step: str = FitSettings.m_step,
    schedule: str = FitSettings.schedule,
    field_weights: Mapping[str, float] | None = None,
) -> Model:
    """Fit a topic model and store it in the index. Repeating an interrupted fit reuses its finished work.

    Parameters
    ----------
    index : str, path-like or Index
        The index directory.
    name : str, default "default"
        The name to store the model under. A model of that name is replaced.
    threads : int, optional
        The thread count, which does not change the result. The default is one for each core.
    scheduler : str, optional
        The address of a Dask scheduler whose workers can read the index. It does not change the result.
    model : {"gdlda", "lda", "dcm", "dcmlda", "gd-dcmlda", "ctm", "pam"}, default "gdlda"
        The model type.
    num_topics : int or sequence of int, optional
        K, the number of topics in a chain: one size or several. The default depends on the collection's size.
    chains : int, optional
        The number of independent chains of each size. The default depends on the collection's size.
    sweeps : int, optional
        Gibbs sweeps in each chain. The default is 100, or 2,200 under `schedule="paper"`. Without `num_topics`,
        "gdlda" and "lda" take as few as 40 on a large collection.
    seed : int, default 0
        The random seed.
    gamma : float or "fitted", optional
        γ, the Dirichlet prior on each topic's words. The default is 0.05.
    alpha : float, "fitted" or "heuristic", default "fitted"
        α, the prior on topics of "lda". "heuristic" is 50 / K, with γ = 0.01.
    m_step : {"sample", "mean", "mode"}, default "sample"
        The topic assignments that the priors are fitted to.
    schedule : {"short", "paper"}, default "short"
        When M-steps occur. "paper" is Table 2 of the GD-LDA paper.
    field_weights : mapping of str to float, optional
        By searched field, how much its words count under the ranker "topic-plus", from 0.1 to 100. The default is 1.

    Returns
    -------
    Model
        The stored model.
    """
    requested = FitSettings(model, num_topics, chains, sweeps, seed, gamma, alpha, m_step, schedule)
    thread_count = resolve_thread_count(threads)
    path = Path(index)
    validate_part_name(get_model_part_name(name))
    with IndexWriter(path) as writer:
        current_index = open_for_writing(writer)
        if not current_index.vocabulary:
            raise InputError(f"{path} has no document with a word in it, so there is nothing to fit")
        weights = validate_field_weights(current_index, field_weights)
        settings = requested.resolve_defaults(int(current_index.lengths.sum()))
        with connect_cluster(scheduler) as cluster:
            plan = _plan_fit(current_index, settings, threads, cluster)
            checkpoints = CheckpointStore(writer, current_index, settings)
            compact_index = compact_for_new_model(writer, current_index, name, thread_count)
            del current_index
            local_thread_count = thread_count if cluster else plan.threads
            stages = SegmentStages(compact_index, plan, checkpoints.directory, cluster, local_thread_count)
            ensemble = _sample_chains(compact_index, plan, checkpoints, cluster)
            stages.save_theta(ensemble)
            lengths = compact_index.lengths[plan.rows]
            builder = ModelBuilder.from_ensemble(compact_index, ensemble, lengths, settings.to_json(), weights)
            likelihood = sum(chain.log_likelihood for chain in ensemble.chains) / len(ensemble.chains)
            del ensemble
            stages.stage_model(writer, name, builder)
        result = commit_staged_model(writer, name)
    logger.info("Stored model %r: %s topics, log-likelihood %.3f a token", name, f"{result.num_topics:,}", likelihood)
    return result


def _plan_fit(index: Index, settings: FitSettings, threads: int | None, cluster: Cluster | None) -> FitPlan:
    rows, thread_count = select_sampled_rows(index.lengths), resolve_thread_count(threads)
    estimate = memory.MemoryEstimate.from_index(index, rows, settings, thread_count)
    if cluster:
        memory.check_cluster(estimate._replace(threads=threads or 1), cluster.get_memory_limits())
        return FitPlan(settings, rows, 1, threads or 1)  # Dask counts a task as one thread.
    return FitPlan(settings, rows, *memory.choose_parallelism(estimate))


def _sample_chains(index: Index, plan: FitPlan, checkpoints: CheckpointStore, cluster: Cluster | None) -> Ensemble:
    settings, sizes = plan.settings, ", ".join(map(str, plan.settings.sizes))
    logger.info("Fitting %s: %d × (%s) topics, %d sweeps each", settings.model, settings.chains, sizes, settings.sweeps)
    if len(plan.rows) < len(index.lengths):
        logger.info(
            "Sampling %s documents of %s, and folding in the rest", f"{len(plan.rows):,}", f"{len(index.lengths):,}"
        )
    return fit_sampled_documents(index, plan, checkpoints, cluster)
