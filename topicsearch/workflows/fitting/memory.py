"""Estimates a fit's peak memory, and from it how many chains can run in parallel.

Costs are bytes per item, derived from the code and checked by benchmarks/speed/memory.py. Pages of the memory-mapped
index are excluded, since the system can evict them.
"""

import logging
from bisect import bisect_right
from typing import NamedTuple

import numpy as np
import proclimits
import psutil

from topicsearch.errors import InputError
from topicsearch.indexing.index import Index
from topicsearch.indexing.writing.merge import list_compacted_rows
from topicsearch.topicmodels import defaults
from topicsearch.topicmodels.sampling.selection import is_sparse_fit
from topicsearch.topicmodels.settings import MEAN, MODE, PAPER, SHARED_WORD_MODELS, FitSettings
from topicsearch.topicmodels.training.chain_runner import list_chain_sizes

logger = logging.getLogger(__name__)

_OVERHEAD = 130e6  # compiled kernels, and work that is done in batches
_ROW_OVERHEAD = 30  # arrays over all segments' rows
_MAX_THREADS_PER_CHAIN = 8
_ADVICE = "Use fewer topics or chains"


class _MemoryCosts(NamedTuple):
    """What one running chain holds for each token, term × topic, document × topic, and topic that a document uses."""

    token: int = 3
    word_cell: int = 17
    document_cell: int = 0
    used_cell: int = 20


_SPARSE = _MemoryCosts(token=24, word_cell=0, used_cell=50)
_BURSTY, _TOMOTOPY = (
    _MemoryCosts(token=56, word_cell=56),
    _MemoryCosts(token=16, word_cell=16, document_cell=44, used_cell=0),
)
_COSTS = {
    "dcm": _MemoryCosts(token=56, word_cell=56, document_cell=40),
    "dcmlda": _BURSTY,
    "gd-dcmlda": _BURSTY,
    "ctm": _TOMOTOPY,
    "pam": _TOMOTOPY,
}


class MemoryEstimate(NamedTuple):
    """Bytes at the peak of each stage."""

    preparing: float
    resident: float  # while chains run: the tokens, and the chains that have ended
    chains: list[float]  # each one's own, the largest first
    storing: float
    word_tables: list[float]  # for each chain, the copy that each borrowed thread holds; 0 if it is sparse
    threads: int  # one for each running chain, which borrow the others
    storing_per_thread: float = 0  # a batch of the search tables, or of a fold-in

    @classmethod
    def from_index(cls, index: Index, rows: np.ndarray, settings: FitSettings, threads: int) -> MemoryEstimate:
        sizes, lengths = sorted(list_chain_sizes(settings), reverse=True), index.lengths[rows]
        token_count, term_count = int(lengths.sum()), min(len(index.vocabulary), defaults.MAX_SAMPLED_TERMS)
        postings_per_token = int(index.document_frequencies.sum()) / int(index.lengths.sum())
        is_sparse = {size: settings.model in SHARED_WORD_MODELS and is_sparse_fit(lengths, size) for size in set(sizes)}

        def estimate_chain(topic_count: int) -> float:
            costs = _get_costs(settings, is_sparse[topic_count])
            cells = topic_count * (term_count * costs.word_cell + len(rows) * costs.document_cell)
            m_step = costs.used_cell * _estimate_used_topics(lengths, topic_count)
            if is_sparse[topic_count]:
                temporary = 32 * min(int(lengths.max()) * topic_count, 2**22)  # the Metropolis-Hastings table
            else:
                temporary = 12 * min(len(rows) * topic_count, 2**23)  # a batch of expected counts
            return token_count * costs.token + cells + max(m_step, temporary)

        def estimate_theta(document_lengths: np.ndarray) -> float:
            return sum(_estimate_used_topics(document_lengths, topic_count) for topic_count in sizes)

        def estimate_segment(segment_lengths: np.ndarray) -> float:
            tables = len(segment_lengths) * (2200 + sum(sizes) / 8)
            return tables + 36 * postings_per_token * segment_lengths.sum() + 64 * estimate_theta(segment_lengths)

        phi = sum(min(term_count * topic_count / 8, token_count / 4) for topic_count in sizes)
        sampled_postings = postings_per_token * token_count
        copied = 8 * sampled_postings if len(index.segments) > 1 else 0
        overhead = _OVERHEAD + _ROW_OVERHEAD * len(index.lengths)
        segment_rows = [each.rows for each in index.segments] if index.is_compact else list_compacted_rows(index)
        largest_segment = max(estimate_segment(index.lengths[each.start : each.stop]) for each in segment_rows)
        return cls(
            preparing=overhead + copied + 36 * sampled_postings,
            resident=overhead + copied + 4 * token_count + 8 * (estimate_theta(lengths) + phi),
            chains=sorted(map(estimate_chain, sizes), reverse=True),
            storing=overhead + largest_segment + 44 * phi + 16 * len(sizes) * len(index.vocabulary),
            word_tables=sorted((0 if is_sparse[size] else 4 * term_count * size for size in sizes), reverse=True),
            threads=threads,
            storing_per_thread=256 * max(map(len, segment_rows)),
        )

    @property
    def storing_peak(self) -> float:
        return self.storing + self.threads * self.storing_per_thread

    def compute_sampling_peak(self, parallel_chain_count: int) -> float:
        """Return the peak for up to that many running chains; a resumed fit has fewer, each with more threads."""
        chains = np.cumsum(self.chains[:parallel_chain_count])
        counts = np.arange(1, len(chains) + 1)
        copies = np.clip(self.threads - counts, 0, (_MAX_THREADS_PER_CHAIN - 1) * counts)
        return max(self.preparing, self.resident + float((chains + copies * self.word_tables[0]).max()))

    def compute_peak(self, parallel_chain_count: int) -> float:
        return max(self.compute_sampling_peak(parallel_chain_count), self.storing_peak)


def get_available_memory() -> int:
    """What the machine can give without swapping, or what is left of a container's limit."""
    available_bytes, budget = psutil.virtual_memory().available, proclimits.get_memory_budget()
    return min(available_bytes, budget.available) if budget else available_bytes


def choose_parallelism(estimate: MemoryEstimate) -> tuple[int, int]:
    """How many chains to run at once, and on how many threads in all: the most that fit in memory, chains first."""
    available_bytes, max_chains = get_available_memory(), min(estimate.threads, len(estimate.chains))
    _require_memory(
        estimate._replace(threads=1).compute_peak(1),
        available_bytes,
        "this fit",
        f"{_ADVICE}, or a machine with more memory",
    )

    def estimate_bytes(chain_count: int, threads: int) -> int:
        return int(estimate._replace(threads=threads).compute_peak(chain_count))

    parallel_chain_count = bisect_right(
        range(1, max_chains + 1), available_bytes, key=lambda count: estimate_bytes(count, count)
    )
    threads = bisect_right(
        range(1, estimate.threads + 1), available_bytes, key=lambda count: estimate_bytes(parallel_chain_count, count)
    )
    if parallel_chain_count < max_chains or threads < estimate.threads:
        logger.info(
            "Running %d chains at a time on %d threads, to stay within %s",
            parallel_chain_count,
            threads,
            _format_gigabytes(available_bytes),
        )
    return parallel_chain_count, threads


def check_cluster(estimate: MemoryEstimate, limits: list[tuple[int, int]]) -> None:
    """`limits` are the workers' threads and bytes. Each thread may get a chain, with its own tokens, or a segment."""
    _require_memory(
        estimate.storing_peak, get_available_memory(), "storing the model", f"{_ADVICE}, or a machine with more memory"
    )
    for threads, limit in limits:
        tasks = zip(estimate.chains[:threads], estimate.word_tables[:threads], strict=True)
        required_bytes = sum(
            estimate._replace(chains=[chain_bytes], word_tables=[table]).compute_peak(1) for chain_bytes, table in tasks
        )
        _require_memory(
            required_bytes, limit, "a Dask worker", f"{_ADVICE}, or give the workers fewer threads or more memory"
        )


def _get_costs(settings: FitSettings, is_sparse: bool) -> _MemoryCosts:
    costs = _SPARSE if is_sparse else _COSTS.get(settings.model, _MemoryCosts())
    if settings.m_step == MEAN:
        return costs._replace(word_cell=36, document_cell=48)
    if settings.m_step == MODE:
        costs = costs._replace(token=costs.token + 77)
    return costs._replace(word_cell=28, document_cell=16) if settings.schedule == PAPER else costs


def _estimate_used_topics(lengths: np.ndarray, topic_count: int) -> float:
    """About how many of a chain's topics these documents use in all."""
    return float(np.minimum(2.2 * np.sqrt(lengths), topic_count).sum())


def _require_memory(required_bytes: float, available_bytes: float, subject: str, advice: str) -> None:
    if required_bytes > available_bytes:
        raise InputError(
            f"{subject} would need about {_format_gigabytes(required_bytes)} of memory, "
            f"and only {_format_gigabytes(available_bytes)} is free. {advice}."
        )


def _format_gigabytes(size: float) -> str:
    return f"{size / 1e9:,.2f} GB"
