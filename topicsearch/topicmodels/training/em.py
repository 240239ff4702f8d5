"""Monte Carlo EM for one chain (Algorithm 3)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from topicsearch.topicmodels import defaults
from topicsearch.topicmodels.chain import Chain, ChainEstimate
from topicsearch.topicmodels.distributions.generalized_dirichlet import GeneralizedDirichlet
from topicsearch.topicmodels.distributions.topic_histograms import TopicHistograms
from topicsearch.topicmodels.sampling.base import Sampler
from topicsearch.topicmodels.sampling.dense.sampler import DenseSampler
from topicsearch.topicmodels.sampling.estimates import estimate_theta
from topicsearch.topicmodels.sampling.selection import is_sparse_fit
from topicsearch.topicmodels.sampling.spare_threads import SpareThreads
from topicsearch.topicmodels.sampling.sparse.sampler import SparseSampler
from topicsearch.topicmodels.sampling.token_corpus import TokenCorpus
from topicsearch.topicmodels.schedules import (
    PAPER_CONCENTRATION,
    Pilot,
    Round,
    Schedule,
    build_paper_schedule,
    build_short_schedule,
    compute_annealing_factors,
    plan_pilots,
)
from topicsearch.topicmodels.settings import MEAN, MODE, PAPER, SAMPLE, FitSettings
from topicsearch.topicmodels.training.sample_statistics import MeanCounts, ModalTopics
from topicsearch.topicmodels.training.word_models import SharedWords, WordHistograms, WordModel

_WORK_BETWEEN_REPORTS = 2e9  # tokens × topics: a fraction of a second

# Receives the progress since its last call, and the log-likelihood per token after an M-step.
ProgressCallback = Callable[[float, float | None], None]


class ChainJob(NamedTuple):
    """One chain to fit. Its `settings` have all defaults resolved."""

    corpus: TokenCorpus
    topic_count: int
    settings: FitSettings
    rng: np.random.Generator
    spare_threads: SpareThreads
    report: ProgressCallback

    @property
    def term_count(self) -> int:
        return self.corpus.shape[1]

    @property
    def sweeps(self) -> int:
        assert self.settings.sweeps
        return self.settings.sweeps

    @property
    def schedule(self) -> Schedule:
        return (build_paper_schedule if self.settings.schedule == PAPER else build_short_schedule)(self.sweeps)

    def select_prefix(self, divisor: int) -> ChainJob:
        """Return the job for the first 1 / `divisor` of the tokens. Its sweeps report their cost, in whole sweeps."""
        corpus = self.corpus.select_prefix(self.corpus.token_count // divisor)
        return self._replace(corpus=corpus, report=lambda sweeps, _: self.report(sweeps / divisor, None))

    def create_initial_prior(self, family: type[GeneralizedDirichlet]) -> GeneralizedDirichlet:
        concentration = PAPER_CONCENTRATION if self.settings.schedule == PAPER else defaults.STARTING_CONCENTRATION
        return family.from_concentration(self.topic_count, concentration)


def fit_chain(job: ChainJob, prior: GeneralizedDirichlet, words: WordModel) -> ChainEstimate:
    rounds, averaged_sweeps = job.schedule
    sampler, rounds[0] = _start_chain(job, prior, words, rounds[0])
    words.install(sampler)
    if not sum(rounds[0]):
        sampler.sweep()  # The first M-step needs assignments.
    for round_number, round_ in enumerate(rounds, 1):
        mean, mode = _run_e_step(
            job, sampler, round_, gives_estimate=round_number == len(rounds) and not averaged_sweeps
        )
        last_sample = sampler.assignments if mode else None
        if mode:
            sampler.assignments = mode.assignments
            words.install(sampler)
        order, log_likelihood = _run_m_step(sampler, prior, words, mean if job.settings.m_step == MEAN else None)
        job.report(0, log_likelihood)
        if last_sample is not None:
            sampler.assignments = np.argsort(order).astype(np.uint16)[last_sample]
            words.install(sampler)
    if mean and not averaged_sweeps:
        theta = estimate_theta(sparse.csr_array(mean.documents[:, order]), sampler.prior, job.corpus)
        word_counts: sparse.csr_array | None = sparse.csr_array(mean.words[:, order])
    else:
        theta, word_counts = sampler.estimate_means(averaged_sweeps, lambda sweeps: job.report(sweeps, None))
    chain = Chain(sampler.prior.alpha, sampler.prior.beta, words.gamma, log_likelihood, words.precisions)
    return ChainEstimate(theta, words.estimate_phi(word_counts), chain)


def sweep_and_report(job: ChainJob, sampler: Sampler, sweeps: int) -> None:
    stride = max(1, int(_WORK_BETWEEN_REPORTS / job.corpus.token_count / (job.topic_count + 64)))
    for completed_sweeps in range(0, sweeps, stride):
        sampler.sweep(count := min(stride, sweeps - completed_sweeps))
        job.report(count, None)


def _start_chain(
    job: ChainJob, prior: GeneralizedDirichlet, words: WordModel, first_round: Round
) -> tuple[Sampler, Round]:
    """Return a sampler, and what its pilot chains or its annealing leave of `first_round`."""
    corpus, sweeps = job.corpus, sum(first_round)
    is_sparse = isinstance(words, SharedWords) and is_sparse_fit(corpus.lengths, job.topic_count)
    is_accelerated = isinstance(words, SharedWords) and job.settings.schedule != PAPER
    if is_accelerated and is_sparse and (pilots := plan_pilots(job.sweeps, corpus.token_count)):
        sampler: Sampler = _run_pilots(job, prior, float(words.gamma[0]), pilots)
        return sampler, first_round.truncate(sweeps - sum(pilot.cost for pilot in pilots))
    sampler = (SparseSampler if is_sparse else DenseSampler)(corpus, prior, job.rng, job.spare_threads)
    if is_accelerated and corpus.token_count >= defaults.MIN_ANNEALED_TOKENS:
        sweeps -= _anneal_word_prior(job, sampler, words.gamma, sweeps)
    return sampler, first_round.truncate(sweeps)


def _run_pilots(job: ChainJob, initial_prior: GeneralizedDirichlet, gamma: float, pilots: list[Pilot]) -> SparseSampler:
    """Fit growing prefixes of the corpus, and return a sampler of all of it that starts from the last one's state.

    Topics need many sweeps to separate, but not many documents. The tokens that a prefix adds start unassigned.
    """
    words, prior, assignments = SharedWords(job.term_count, gamma), initial_prior, np.zeros(0, np.uint16)

    def create_sampler(corpus: TokenCorpus) -> SparseSampler:
        sampler = SparseSampler(corpus, prior, job.rng, job.spare_threads)
        padding = (0, corpus.token_count - len(assignments))
        sampler.assignments = np.pad(assignments, padding, constant_values=job.topic_count)
        return sampler

    for pilot in pilots:
        pilot_job = job.select_prefix(pilot.divisor)
        sampler, round_lengths = create_sampler(pilot_job.corpus), pilot.list_round_lengths()
        if not len(assignments):
            round_lengths[0] -= _anneal_word_prior(pilot_job, sampler, words.gamma, round_lengths[0])
        for sweeps in round_lengths:
            words.install(sampler)
            sweep_and_report(pilot_job, sampler, sweeps)
            _run_m_step(sampler, initial_prior, words, None)
        prior, assignments = sampler.prior, sampler.assignments
        del sampler
    return create_sampler(job.corpus)


def _anneal_word_prior(job: ChainJob, sampler: Sampler, gamma: np.ndarray, sweeps: int) -> int:
    """Run those of the next `sweeps` that use a multiple of `gamma`, and return their number."""
    factors = compute_annealing_factors(sweeps, job.corpus.token_count, job.topic_count, gamma.sum())
    for factor in factors:
        sampler.share_word_counts(factor * gamma)
        sweep_and_report(job, sampler, 1)
    return len(factors)


def _run_e_step(
    job: ChainJob, sampler: Sampler, round_: Round, gives_estimate: bool
) -> tuple[MeanCounts | None, ModalTopics | None]:
    """The E-step: a round's sweeps, and whichever summaries of its samples are needed."""
    m_step = job.settings.m_step if round_.samples else SAMPLE
    mean = MeanCounts(sampler, round_.samples) if m_step == MEAN or gives_estimate else None
    mode = ModalTopics(sampler) if m_step == MODE else None
    summarized_sweeps = round_.samples if mean or mode else 0
    sweep_and_report(job, sampler, sum(round_) - summarized_sweeps)
    for _ in range(summarized_sweeps):
        sweep_and_report(job, sampler, 1)
        for summary in mean, mode:
            if summary:
                summary.add()
    return mean, mode


def _run_m_step(
    sampler: Sampler, initial_prior: GeneralizedDirichlet, words: WordModel, mean: MeanCounts | None
) -> tuple[np.ndarray, float]:
    """The M-step, on the mean or else the sampler's assignments. Gives the topics' new order and log p(w, z) a token.

    Heavy topics move to the head of the cascade first, since the prior depends on their order.
    """
    order = np.argsort(-sampler.count_topic_tokens(), kind="stable")
    word_likelihood = words.refit(WordHistograms.from_mean(mean.words) if mean else words.count_words(sampler))
    sampler.reorder(order)
    words.reorder(order)
    words.install(sampler)
    counts = (
        TopicHistograms.from_mean(mean.documents[:, order])
        if mean
        else TopicHistograms.from_sample(sampler.count_document_topics())
    )
    sampler.set_prior(initial_prior.refit(counts))
    return order, (word_likelihood + sampler.prior.compute_log_likelihood(counts)) / sampler.corpus.token_count
