"""The search kernel of `ql` and `bm25`.

A term-at-a-time pass (Turtle and Flood, 1995) accumulates a float32 upper bound for every segment row. `top_k` selects
candidates from those bounds, and only the candidates are scored in float64.
"""

from typing import NamedTuple

import numpy as np

from topicsearch.indexing.segments.reader import SparseCounts
from topicsearch.jit.decorators import force_inline, internal_kernel, kernel
from topicsearch.jit.handles import Handle
from topicsearch.jit.simd import LANES, get_pointer, load, minimum, select_branchless, store
from topicsearch.jit.vector_math import log
from topicsearch.retrieval.execution import top_k
from topicsearch.retrieval.execution.query_batch import QueryBatch, QueryTerms, get_batch_query

_GAIN_TABLE_SIZE = LANES
_GAIN_COUNTS = np.arange(_GAIN_TABLE_SIZE, dtype=np.float32)
_DENSE_DF_DIVISOR = 10
_POSTINGS_PER_BINARY_SEARCH = 48  # scanning this many postings costs as much as one binary search
_MIN_POSITIVE = np.finfo(np.float32).tiny


class DenseCounts(NamedTuple):
    """Uncompressed frequencies of the terms for which a SIMD pass over all rows is faster than a scan of the postings.

    A term qualifies if it is in over 1 / `_DENSE_DF_DIVISOR` of the documents and all its frequencies fit in a uint8.
    """

    table_rows: np.ndarray  # by stored term id, the index into `counts`, or −1
    counts: np.ndarray  # uint8, shape (dense_term_count, padded document count)

    @classmethod
    def from_postings(cls, postings: SparseCounts, document_count: int) -> DenseCounts:
        frequent_ids = np.flatnonzero(np.diff(postings.starts) > document_count // _DENSE_DF_DIVISOR + top_k.TILE_SIZE)
        table_rows = np.full(len(postings.starts) - 1, -1, np.int32)
        counts = np.zeros((len(frequent_ids), top_k.pad_to_tile(document_count)), np.uint8)
        for table_row, stored_term_id in enumerate(frequent_ids):
            span = slice(*postings.starts[stored_term_id : stored_term_id + 2])
            if postings.counts[span].max() <= np.iinfo(counts.dtype).max:
                table_rows[stored_term_id], counts[table_row, postings.indices[span]] = table_row, postings.counts[span]
        return cls(table_rows, counts)


class LexicalSegmentArrays(NamedTuple):
    postings: SparseCounts
    dense: DenseCounts
    row_order: top_k.RowOrder
    excluded: np.ndarray  # the segment rows of deleted and empty documents


class LengthNorms(NamedTuple):
    """By segment row, log(N_d + μ) for `ql`, or k1·(1 − b + b·N_d / mean N) for BM25."""

    mu: float  # 0 selects BM25
    exact: np.ndarray  # float64
    rounded: np.ndarray  # float32, padded to whole tiles

    @classmethod
    def from_arrays(cls, mu: float, norms: np.ndarray) -> LengthNorms:
        return cls(mu, norms, np.pad(norms.astype(np.float32), (0, top_k.pad_to_tile(len(norms)) - len(norms))))


type LexicalScorer = Handle[tuple[LengthNorms, LexicalSegmentArrays]]


@force_inline
def _add_dense_gains(bounds: np.ndarray, counts: np.ndarray, gains: np.ndarray) -> None:
    """Add an upper bound on gain(tf) to each of `bounds`, without a table lookup.

    The gain is concave, so its secant through two consecutive integers is at or above it at every integer. This takes
    the minimum of the secants through tf = 0 and 1, 2 and 3, and 6 and 7.
    """
    slope_0, slope_2, slope_6 = gains[1], gains[3] - gains[2], gains[7] - gains[6]
    intercept_2, intercept_6 = gains[2] - 2 * slope_2, gains[6] - 6 * slope_6
    for offset in range(0, len(bounds), LANES):
        tf = load(counts, offset)
        gain = minimum(tf * slope_0, minimum(tf * slope_2 + intercept_2, tf * slope_6 + intercept_6))
        store(bounds, offset, load(bounds, offset) + gain)


@force_inline
def _fill_ql_bounds(
    bounds: np.ndarray, query: QueryTerms, segment: LexicalSegmentArrays, norms: LengthNorms, gains: np.ndarray
) -> None:
    """Start from the score at tf = 0, then add each posting's gain, weight·log(1 + tf / (μ·p(w|C))).

    `gains` is a buffer of at least `_GAIN_TABLE_SIZE` values.
    """
    weight_sum = base_score = 0.0
    for term_index in range(len(query.weights)):
        weight_sum += query.weights[term_index]
        base_score += query.weights[term_index] * np.log(norms.mu * query.statistics[term_index])
    base_score += top_k.compute_rounding_margin(len(query.weights), weight_sum)
    for offset in range(0, len(bounds), LANES):
        store(bounds, offset, base_score - load(norms.rounded, offset) * weight_sum)
    postings, dense = segment.postings, segment.dense
    segment_rows, counts = get_pointer(postings.indices, 0), get_pointer(postings.counts, 0)
    for term_index in range(len(query.weights)):
        stored_term_id, weight = query.stored_term_ids[term_index], query.weights[term_index]
        prior_count = norms.mu * query.statistics[term_index]
        store(gains, 0, log(load(_GAIN_COUNTS, 0) / prior_count + 1) * weight)
        if dense.table_rows[stored_term_id] >= 0:
            _add_dense_gains(bounds, dense.counts[dense.table_rows[stored_term_id]], gains)
            continue
        for entry in range(postings.starts[stored_term_id], postings.starts[stored_term_id + 1]):
            tf = np.uint32(counts[entry])
            gain = gains[tf] if tf < _GAIN_TABLE_SIZE else np.float32(weight * np.log(1 + tf / prior_count))
            bounds[segment_rows[entry]] += gain


@force_inline
def _fill_bm25_bounds(bounds: np.ndarray, query: QueryTerms, segment: LexicalSegmentArrays, norms: LengthNorms) -> None:
    """Accumulate BM25 in float32, scaled up to cover rounding. A document without a query term gets 0.

    No summand is negative, so relative errors add: fewer than 8 roundings within a summand, and one addition for each
    term. Each is at most 2⁻²⁴, and the margin allows 2e-7 > 3·2⁻²⁴ for each.
    """
    for offset in range(0, len(bounds), LANES):
        store(bounds, offset, 0)
    postings, dense = segment.postings, segment.dense
    segment_rows, counts = get_pointer(postings.indices, 0), get_pointer(postings.counts, 0)
    margin = 1 + 2e-7 * (len(query.weights) + 8)
    for term_index in range(len(query.weights)):
        stored_term_id = query.stored_term_ids[term_index]
        weight = np.float32(query.weights[term_index] * query.statistics[term_index] * margin)
        if dense.table_rows[stored_term_id] >= 0:
            dense_counts = dense.counts[dense.table_rows[stored_term_id]]
            for offset in range(0, len(bounds), LANES):
                tf = load(dense_counts, offset)
                gain = tf * weight / (tf + load(norms.rounded, offset) + _MIN_POSITIVE)  # avoids 0 / 0 at k1 = 0
                store(bounds, offset, load(bounds, offset) + gain)
            continue
        for entry in range(postings.starts[stored_term_id], postings.starts[stored_term_id + 1]):
            segment_row, count = segment_rows[entry], np.float32(counts[entry])
            bounds[segment_row] += weight * count / (count + norms.rounded[segment_row])


@force_inline
def _gather_candidate_counts(
    stored_term_id: int,
    segment: LexicalSegmentArrays,
    candidates: np.ndarray,
    candidate_indices: np.ndarray,
    term_counts: np.ndarray,
) -> None:
    """Store the term's frequency in `candidates[i]` at `term_counts[i + 1]`.

    `candidate_indices` maps `candidates[i]` to i + 1 and other rows to 0, so `term_counts[0]` is a discard slot.
    """
    start, stop = segment.postings.starts[stored_term_id], segment.postings.starts[stored_term_id + 1]
    segment_rows, counts = get_pointer(segment.postings.indices, 0), get_pointer(segment.postings.counts, 0)
    if segment.dense.table_rows[stored_term_id] >= 0:
        dense_counts = segment.dense.counts[segment.dense.table_rows[stored_term_id]]
        for index in range(len(candidates)):
            term_counts[index + 1] = dense_counts[candidates[index]]
        return
    for index in range(len(candidates)):
        term_counts[index + 1] = 0
    if stop - start <= _POSTINGS_PER_BINARY_SEARCH * len(candidates):
        for entry in range(start, stop):
            term_counts[candidate_indices[segment_rows[entry]]] = counts[entry]
    else:
        # Branchless binary searches (Khuong and Morin, 2017), interleaved so that their cache misses overlap.
        # Until the last loop, `term_counts` stores the low end of each search's range.
        segment_rows, counts, size = get_pointer(segment_rows, start), get_pointer(counts, start), stop - start
        while size > 1:
            half = size >> 1
            for index in range(len(candidates)):
                low = np.int64(term_counts[index + 1])
                middle = low + half
                term_counts[index + 1] = select_branchless(segment_rows[middle] <= candidates[index], middle, low)
            size -= half
        for index in range(len(candidates)):
            posting = term_counts[index + 1]
            term_counts[index + 1] = counts[posting] * (segment_rows[posting] == candidates[index])


@internal_kernel
def _score_candidates(
    query: QueryTerms,
    norms: LengthNorms,
    segment: LexicalSegmentArrays,
    scratch: top_k.Scratch,
    start: int,
    stop: int,
    log_table: np.ndarray,
) -> None:
    """Score `scratch.candidates[start:stop]` term-at-a-time, at a cost that is independent of document length."""
    candidates, scores = scratch.candidates[start:stop], get_pointer(scratch.scores, start)
    candidate_indices, term_counts = scratch.candidate_indices, scratch.term_counts
    for index in range(len(candidates)):
        candidate_indices[candidates[index]], scores[index] = index + 1, 0
    for term_index in range(len(query.weights)):
        _gather_candidate_counts(query.stored_term_ids[term_index], segment, candidates, candidate_indices, term_counts)
        weight, statistic, counts = query.weights[term_index], query.statistics[term_index], get_pointer(term_counts, 1)
        if norms.mu == 0:
            for index in range(len(candidates)):
                count = counts[index]  # 1e-300 avoids 0 / 0 at k1 = 0.
                scores[index] += weight * statistic * count / (count + norms.exact[candidates[index]] + 1e-300)
            continue
        table_size = min(len(log_table), len(candidates) // 4)
        for count in range(table_size):
            log_table[count] = np.log(count + norms.mu * statistic)
        for index in range(len(candidates)):
            count = counts[index]
            log_count = log_table[count] if count < table_size else np.log(count + norms.mu * statistic)
            scores[index] += weight * (log_count - norms.exact[candidates[index]])
    for segment_row in candidates:
        candidate_indices[segment_row] = 0


@kernel
def search_lexical(
    batch: QueryBatch,
    scorer: LexicalScorer,
    mask: np.ndarray,
    scratch_handle: Handle[top_k.Scratch],
    results: top_k.BatchResults,
) -> None:
    """Merge each query's top k into `results`. BM25 returns only documents that contain a query term."""
    (norms, segment), scratch = scorer.value, scratch_handle.value
    k, log_table, identity = results.rows.shape[1], np.empty(2 * _GAIN_TABLE_SIZE), segment.postings.indices[:0]
    tiles = scratch.tiles
    top_k.list_all_tiles(tiles)
    for query_index in range(len(batch.ends)):
        query = get_batch_query(batch, query_index)
        min_bound = top_k.get_min_result_score(results, query_index)
        if norms.mu > 0:
            _fill_ql_bounds(scratch.bounds, query, segment, norms, scratch.sample)
        else:
            min_bound = max(min_bound, _MIN_POSITIVE)
            _fill_bm25_bounds(scratch.bounds, query, segment, norms)
        top_k.exclude_documents(scratch.bounds, tiles, len(norms.exact), segment.excluded, mask, segment.excluded[:0])
        candidate_count, threshold = np.int64(0), top_k.INITIAL_THRESHOLD
        while True:
            start = candidate_count
            candidate_count, threshold = top_k.select_candidates(scratch, tiles, start, threshold, k, min_bound, 1.0)
            if candidate_count == start:
                break
            _score_candidates(query, norms, segment, scratch, start, candidate_count, log_table)
        top_k.collect_top_k(scratch, candidate_count, identity, segment.row_order, results, query_index)


@kernel
def score_lexical(
    query: QueryTerms, scorer: LexicalScorer, scratch_handle: Handle[top_k.Scratch], rows: np.ndarray
) -> np.ndarray:
    """Return the scores of the distinct segment rows `rows`."""
    (norms, segment), scratch = scorer.value, scratch_handle.value
    for index, row in enumerate(rows):
        scratch.candidates[index] = row
    _score_candidates(query, norms, segment, scratch, np.int64(0), len(rows), np.empty(2 * _GAIN_TABLE_SIZE))
    return scratch.scores[: len(rows)].copy()
