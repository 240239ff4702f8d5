"""The state of one Markov chain under the dense sampler."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy import sparse

from topicsearch.errors import InputError
from topicsearch.jit import barrier
from topicsearch.jit.decorators import kernel
from topicsearch.jit.simd import LANES, allocate_aligned
from topicsearch.topicmodels import defaults
from topicsearch.topicmodels.distributions.generalized_dirichlet import GeneralizedDirichlet
from topicsearch.topicmodels.distributions.polya import CountHistograms
from topicsearch.topicmodels.sampling.base import PRIVATE, SHARED, PosteriorMeans
from topicsearch.topicmodels.sampling.dense import draw, gibbs
from topicsearch.topicmodels.sampling.spare_threads import SpareThreads
from topicsearch.topicmodels.sampling.token_corpus import TokenCorpus
from topicsearch.topicmodels.sparse_distributions import SparseDistributions

_NO_EXPECTATIONS = gibbs.Expectations(0, np.zeros((0, 0), np.float32))
_MIN_TOKENS_PER_THREAD = 2_000  # in each round; with fewer, waiting costs more than the thread gains
_MAX_THREADS = 8  # Each holds a copy of the word table and applies every move.
_MAX_UNREPORTED_TOKENS = 5_000
_BATCH_CELLS = 2**23  # documents × topics
_THETA_BATCH_CELLS = 2**17


class DenseSampler:
    """Implements `Sampler` with a dense terms × topics table."""

    def __init__(
        self,
        corpus: TokenCorpus,
        prior: GeneralizedDirichlet,
        rng: np.random.Generator,
        spare_threads: SpareThreads | None = None,
    ) -> None:
        self.corpus, self.rng, self.topic_count = corpus, rng, prior.topic_count
        rows = -(-self.topic_count // LANES)
        self._width = rows * LANES
        lane, row = np.divmod(np.arange(self.topic_count), rows)
        self._topic_offsets = (row * LANES + lane).astype(np.uint16)
        self._topics_by_offset = np.zeros(self._width, np.uint16)
        self._topics_by_offset[self._topic_offsets] = np.arange(self.topic_count)

        round_token_count = corpus.token_count // len(corpus.rounds)
        self._max_thread_count = int(np.clip(round_token_count // _MIN_TOKENS_PER_THREAD, 1, _MAX_THREADS))
        self._spans, self._spare_threads = corpus.split_spans(), spare_threads or SpareThreads()
        topic_offsets = self._topic_offsets[rng.integers(self.topic_count, size=corpus.token_count, dtype=np.uint16)]
        self._tokens = gibbs.TokenArrays(corpus.starts, corpus.words, topic_offsets)
        term_count = corpus.shape[1]
        if term_count * self._width > gibbs.MAX_CELLS:
            raise InputError(
                f"{term_count:,} terms × {self.topic_count:,} topics is past the limit of {gibbs.MAX_CELLS:,}"
            )
        table, smoothing = allocate_aligned(term_count, self._width), np.zeros(term_count, np.float32)
        self._words = gibbs.WordTable(table, smoothing, allocate_aligned(self._width), np.ones(self._width), SHARED)
        self._is_table_current = False  # whether it holds the SHARED counts of the current assignments
        self._set_thread_count(1)
        self.set_prior(prior)

    def _set_thread_count(self, count: int) -> None:
        corpus, self._thread_count = self.corpus, count
        self._changes = gibbs.MoveLog.allocate(count, self._width, np.diff(corpus.starts[corpus.rounds]).max())
        max_slot_count = -(-np.diff(corpus.rounds).max() // count)  # or one thread would take a small round whole
        self._slots = [draw.allocate_slots(self._width)[:max_slot_count] for _ in range(count)]
        self._copies: list[gibbs.WordTable] = []  # for the threads after the first; `_sweep` creates them

    def set_prior(self, prior: GeneralizedDirichlet) -> None:
        self.prior = prior
        self._prior = draw.PackedPrior.pack(prior.weights, prior.beta, self._topic_offsets, self._width)

    def share_word_counts(self, gamma: np.ndarray) -> None:
        self._words.smoothing[:] = gamma
        if not self._is_table_current:
            self._words.table[:] = 0
            _count_words(self._tokens, self._words.table)
            self._is_table_current = True
        self._set_totals(self.count_topic_tokens() + gamma.sum(), SHARED)

    def set_word_weights(self, weights: np.ndarray, sharing: int) -> None:
        _scatter_columns(np.ascontiguousarray(weights.T, np.float64), self._topic_offsets, self._words.table)
        self._words.smoothing[:], self._is_table_current = 0, False
        self._set_totals(weights.sum(axis=1) if sharing == PRIVATE else np.ones(self.topic_count), sharing)

    def _set_totals(self, totals: np.ndarray, sharing: int) -> None:
        self._words.precise_totals[self._topic_offsets] = totals
        self._words.totals[:] = self._words.precise_totals
        self._words = self._words._replace(sharing=sharing)
        self._copies = []

    @property
    def assignments(self) -> np.ndarray:
        return self._topics_by_offset[self._tokens.topic_offsets]

    @assignments.setter
    def assignments(self, topics: np.ndarray) -> None:
        self._tokens.topic_offsets[:] = self._topic_offsets[topics]
        self._is_table_current = False

    def reorder(self, order: np.ndarray) -> None:
        new_offsets = np.zeros(self._width, np.uint16)
        new_offsets[self._topic_offsets[order]] = self._topic_offsets
        _replace(self._tokens.topic_offsets, new_offsets)
        self._is_table_current = False

    def count_document_topics(self) -> sparse.csr_array:
        counts, topics, starts = _count_documents(self._tokens, self._topics_by_offset)
        # With 64-bit starts, SciPy would copy the topics to 64 bits too.
        arrays = counts, topics, starts.astype(np.int32) if len(topics) < 2**31 else starts
        return sparse.csr_array(arrays, shape=(len(self.corpus.rows), self.topic_count))

    def count_topic_tokens(self) -> np.ndarray:
        return _count_values(self._tokens.topic_offsets, self._width)[self._topic_offsets]

    def get_word_counts(self) -> np.ndarray:
        return self._words.table.take(self._topic_offsets, axis=1)

    def compute_word_histograms(self) -> CountHistograms:
        return CountHistograms.from_matrix(self._words.table.T)

    def sweep(self, count: int = 1) -> None:
        self._sweep(count, self._spans, _NO_EXPECTATIONS)

    def estimate_means(self, sweeps: int, report: Callable[[float], object]) -> PosteriorMeans:
        table_sum = np.zeros_like(self._words.table) if self._words.sharing == SHARED else None

        def iterate_theta_batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for batch in self.iterate_expected_counts(sweeps, report, table_sum):
                for counts in np.array_split(batch, batch.size // _THETA_BATCH_CELLS + 1):
                    min_counts = defaults.compute_min_topic_count(counts.sum(axis=1, keepdims=True))
                    yield self.prior.compute_posterior_mean(counts), counts >= min_counts

        theta = SparseDistributions.from_batches(iterate_theta_batches(), self.topic_count)
        word_counts = None if table_sum is None else sparse.csr_array(table_sum)[:, self._topic_offsets] / sweeps
        return PosteriorMeans(theta.scatter_rows(self.corpus.rows, self.corpus.shape[0]), word_counts)

    def iterate_expected_counts(
        self, sweeps: int, report: Callable[[float], object], table_sum: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """Average each token's full conditional (Rao-Blackwellisation), and yield it for batches of documents.

        The word table is added to `table_sum` `sweeps` times, at even intervals.
        """
        batches = np.array_split(
            self._spans, min(len(self._spans), len(self.corpus.rows) * self._width // _BATCH_CELLS + 1)
        )
        table, steps = self._words.table, itertools.count(1)
        # A call costs as much as a sweep over a short document.
        stride = sweeps if table_sum is None and self.corpus.token_count <= _MAX_UNREPORTED_TOKENS else 1
        for spans in batches:
            first, stop = int(spans.min()), int(spans.max())
            expected = gibbs.Expectations(first, allocate_aligned(stop - first, self._width))
            for _ in range(0, sweeps, stride):
                self._sweep(stride, spans, expected)
                report(stride * (stop - first) / len(self.corpus.rows))
                if table_sum is not None and next(steps) % len(batches) == 0:
                    table_sum += table
            yield expected.documents.take(self._topic_offsets, axis=1) / sweeps

    def _sweep(self, count: int, spans: np.ndarray, expected: gibbs.Expectations) -> None:
        with self._spare_threads.reserve_threads(self._max_thread_count - 1) as borrowed_count:
            if borrowed_count + 1 != self._thread_count:
                self._set_thread_count(borrowed_count + 1)
            if not self._copies:
                self._copies = [_copy_word_table(self._words) for _ in range(borrowed_count)]
            self._run_threads(count, spans, expected)

    def _run_threads(self, count: int, spans: np.ndarray, expected: gibbs.Expectations) -> None:
        keys, sweep_barrier = self.rng.integers(2**63, size=count), barrier.create_barrier()
        claimed = np.zeros(count * len(spans), np.int64)
        run_thread = partial(
            gibbs.sweep, keys, spans, claimed, self._tokens, self._prior, self._changes, expected, sweep_barrier
        )
        own_arguments, *other_arguments = zip(
            range(self._thread_count), [self._words, *self._copies], self._slots, strict=True
        )
        with ThreadPoolExecutor(self._thread_count) as pool:
            try:
                jobs = [pool.submit(run_thread, *arguments) for arguments in other_arguments]
                run_thread(*own_arguments)
                for job in jobs:
                    job.result()
            finally:
                barrier.abort_barrier(sweep_barrier)


def _copy_word_table(words: gibbs.WordTable) -> gibbs.WordTable:
    """Return a table for another thread. Only SHARED counts are written to, so the others need no copy."""
    if words.sharing != SHARED:
        return words
    table, totals = allocate_aligned(*words.table.shape), allocate_aligned(len(words.totals))
    table[:], totals[:] = words.table, words.totals
    return words._replace(table=table, totals=totals, precise_totals=words.precise_totals.copy())


@kernel
def _replace(values: np.ndarray, replacements: np.ndarray) -> None:
    for index, value in enumerate(values):
        values[index] = replacements[value]


@kernel
def _scatter_columns(rows: np.ndarray, topic_offsets: np.ndarray, out: np.ndarray) -> None:
    """As `out[:, topic_offsets] = rows`, which goes column by column."""
    for row in range(len(rows)):
        for column, topic_offset in enumerate(topic_offsets):
            out[row, topic_offset] = rows[row, column]


@kernel
def _count_values(values: np.ndarray, size: int) -> np.ndarray:
    """As np.bincount, which would first copy the values to 64 bits."""
    histogram = np.zeros(size, np.int64)
    for value in values:
        histogram[value] += 1
    return histogram


@kernel
def _count_words(tokens: gibbs.TokenArrays, table: np.ndarray) -> None:
    for token, topic_offset in enumerate(tokens.topic_offsets):
        table[tokens.words[token], topic_offset] += 1


@kernel
def _count_documents(
    tokens: gibbs.TokenArrays, topics_by_offset: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts, topics = (
        np.empty(len(tokens.topic_offsets) + 1, np.int32),
        np.empty(len(tokens.topic_offsets) + 1, np.int32),
    )
    starts, histogram, size = np.zeros(len(tokens.starts), np.int64), np.zeros(len(topics_by_offset), np.int32), 0
    for document in range(len(starts) - 1):
        for topic_offset in tokens.topic_offsets[tokens.starts[document] : tokens.starts[document + 1]]:
            topics[size] = topic_offset
            size += histogram[topic_offset] == 0
            histogram[topic_offset] += 1
        for entry in range(starts[document], size):
            topic_offset = np.uint32(topics[entry])
            counts[entry], topics[entry] = histogram[topic_offset], topics_by_offset[topic_offset]
            histogram[topic_offset] = 0
        starts[document + 1] = size
    return counts[:size], topics[:size], starts
