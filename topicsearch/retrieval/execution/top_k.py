"""Exact top-k from upper bounds: score documents by descending bound until no bound reaches the k-th score.

This is the stopping rule of the threshold algorithm (Fagin, Lotem and Naor, 2003), applied to batches. A ranker fills
`Scratch.bounds`, alternates `select_candidates` with scoring the new candidates, and ends with `collect_top_k`.
A `document` is an index into the bounds: a segment row for the lexical rankers, and a model row for the topic ranker.

Invariants:

- Only the bounds in `tiles`, an ascending list of tile numbers, are read. No other tile has a competitive document.
- Each bound is at least the document's score, rounding included, until the document is excluded or selected.
- Selecting a document sets its bound to `EXCLUDED_BOUND`, so no document is scored twice.
- After `select_candidates`, every remaining bound is below the returned threshold.
"""

from typing import Any, NamedTuple

import numpy as np

from topicsearch.jit.decorators import allocating_kernel, force_inline, internal_kernel
from topicsearch.jit.simd import (
    LANES,
    allocate_aligned,
    compare_less,
    count_bits,
    count_trailing_zeros,
    get_pointer,
    load,
    maximum,
    minimum,
    store,
)

_TILE_VECTORS = 8
TILE_SIZE = _TILE_VECTORS * LANES  # bounds are padded to a multiple of this
EXCLUDED_BOUND = np.float32(-np.inf)  # the bound of a document that must not be returned
INITIAL_THRESHOLD = np.float32(np.inf)
MIN_FINITE_BOUND = np.finfo(np.float32).min
_MAX_BOUNDS = np.array([EXCLUDED_BOUND, np.inf], np.float32)  # indexed by a mask value, which avoids a branch


class Scratch(NamedTuple):
    """One thread's buffers. All segments share their memory, which keeps it in the processor's cache."""

    bounds: np.ndarray  # float32, by document, padded to whole tiles
    tiles: np.ndarray  # a buffer for the list of tiles
    tile_maxima: np.ndarray  # float32, for each listed tile the lane-wise maximum of its vectors of `bounds`
    sample: np.ndarray  # float32, the values from which a threshold is selected
    candidates: np.ndarray  # the selected documents, in order of selection
    scores: np.ndarray  # float64, parallel to `candidates`
    term_indices: np.ndarray  # by stored term id, 1 + the index in the query; all zero between searches
    candidate_indices: np.ndarray  # by document, 1 + the index in the batch being scored; all zero between batches
    term_counts: np.ndarray  # one term's frequency at each value of `candidate_indices`

    @classmethod
    def allocate(cls, document_count: int, term_count: int) -> Scratch:
        size = pad_to_tile(document_count)
        tiles, candidates, term_indices, candidate_indices, term_counts = (
            np.zeros(length, np.uint32) for length in (size // TILE_SIZE, size, term_count, size, size + 1)
        )
        bounds, maxima, sample = map(allocate_aligned, (size, size // _TILE_VECTORS, size))
        scores = np.zeros(size)
        return cls(bounds, tiles, maxima, sample, candidates, scores, term_indices, candidate_indices, term_counts)

    def truncate(self, document_count: int) -> Scratch:
        """Return views of these buffers for a segment of `document_count` rows, at most the number allocated."""
        size = pad_to_tile(document_count)
        return self._replace(bounds=self.bounds[:size], tiles=self.tiles[: size // TILE_SIZE])


class RowOrder(NamedTuple):
    """How one segment's rows appear in results."""

    live_rows: np.ndarray  # by segment row; empty for the identity
    id_ranks: np.ndarray  # by live row


class BatchResults(NamedTuple):
    """The top live rows of the segments searched so far.

    `rows` and `scores` have shape (query_count, k). Query i fills the first `hit_counts[i]` columns.
    """

    rows: np.ndarray
    scores: np.ndarray
    hit_counts: np.ndarray

    @classmethod
    def allocate(cls, query_count: int, k: int) -> BatchResults:
        return cls(np.empty((query_count, k), np.int64), np.empty((query_count, k)), np.zeros(query_count, np.int64))


def pad_to_tile(document_count: int) -> int:
    return -(-document_count // TILE_SIZE) * TILE_SIZE


@force_inline
def compute_rounding_margin(term_count: int, weight_sum: float) -> float:
    """Bound the float32 error of a weighted sum of `term_count` log probabilities, each above −64.

    A partial sum is below 64·weight_sum in magnitude, so rounding it loses at most 2⁻²⁴·64·weight_sum, which is less
    than 4e-6·weight_sum. There is one addition for each term; 8 more roundings cover the products and logarithms.
    """
    return 4e-6 * (term_count + 8) * weight_sum


@force_inline
def list_all_tiles(tiles: np.ndarray) -> None:
    for tile in range(len(tiles)):
        tiles[tile] = tile


@force_inline
def exclude_documents(
    bounds: np.ndarray,
    tiles: np.ndarray,
    document_count: int,
    excluded: np.ndarray,
    mask: np.ndarray,
    segment_rows: np.ndarray,
) -> None:
    """Exclude the padding, the documents listed in `excluded`, and those whose segment row is 0 in `mask`.

    An empty `mask` allows every row. `segment_rows` maps documents to segment rows, and is empty for the identity.
    """
    values, mask_values = get_pointer(bounds, 0), get_pointer(mask, 0)
    for document in range(document_count, len(bounds)):
        values[document] = EXCLUDED_BOUND
    for document in excluded:
        values[document] = EXCLUDED_BOUND
    for index in range(len(tiles) if len(mask) else 0):
        start = int(tiles[index]) * TILE_SIZE
        if not len(segment_rows) and start + TILE_SIZE <= len(mask):
            for offset in range(start, start + TILE_SIZE, LANES):
                store(values, offset, minimum(load(values, offset), (load(mask, offset) - 0.5) * np.inf))
            continue
        for document in range(start, min(start + TILE_SIZE, len(mask))):
            segment_row = np.int64(segment_rows[np.uint64(document)]) if len(segment_rows) else document
            values[document] = min(values[document], _MAX_BOUNDS[np.uint8(mask_values[segment_row])])


@force_inline
def count_at_least(values: np.ndarray, size: int, threshold: np.float32) -> int:
    below_count = 0
    for offset in range(0, size, LANES):
        below_count += count_bits(compare_less(load(values, offset), threshold))
    return size - below_count


@force_inline
def _decode_ordered_float(key: int) -> np.float32:
    """Map an int32 `key` to a float32 monotonically, so that bisection takes at most 32 steps."""
    return np.int32(key if key >= 0 else key ^ 0x7FFFFFFF).view(np.float32)


@internal_kernel
def _select_threshold(values: np.ndarray, size: int, target_count: int) -> np.float32:
    """Bisect for a threshold that at least `target_count` of `values[:size]` reach, with 1/32 of slack.

    `size` is a multiple of `LANES`. The initial keys decode to `MIN_FINITE_BOUND` and +∞.
    """
    low, high = -0x7F800000, 0x7F800000
    while high - low > 1:
        middle = (low + high) >> 1
        count = count_at_least(values, size, _decode_ordered_float(middle))
        if count < target_count:
            high = middle
        else:
            low = middle
            if count <= target_count + target_count // 32:
                break
    return _decode_ordered_float(low)


@force_inline
def _round_down(score: float) -> np.float32:
    """Converting to float32 raises a score by at most 2⁻²⁴ ≈ 6e-8 of its magnitude, which the margin of 1e-6 covers."""
    return np.float32(score - abs(score) * 1e-6)


@force_inline
def get_min_result_score(results: BatchResults, query_index: int) -> np.float32:
    """Return a lower bound on the score that a document needs to enter the query's `results`."""
    k = results.rows.shape[1]
    return _round_down(results.scores[query_index, k - 1]) if results.hit_counts[query_index] == k else MIN_FINITE_BOUND


@internal_kernel
def compute_min_competitive_score(scratch: Scratch, candidate_count: int, k: int) -> np.float32:
    """Return a lower bound on the k-th highest score of the candidates."""
    if candidate_count < k:
        return MIN_FINITE_BOUND
    sample, scores = get_pointer(scratch.sample, 0), get_pointer(scratch.scores, 0)
    size = -(-candidate_count // LANES) * LANES
    store(sample, size - LANES, EXCLUDED_BOUND)
    for index in range(candidate_count):
        sample[index] = scores[index]
    return _round_down(_select_threshold(scratch.sample, size, k))


@force_inline
def _compute_tile_maxima(bounds: np.ndarray, tile: int) -> Any:
    maxima = load(bounds, tile * TILE_SIZE)
    for vector_index in range(1, _TILE_VECTORS):
        maxima = maximum(maxima, load(bounds, tile * TILE_SIZE + vector_index * LANES))
    return maxima


@force_inline
def _fill_sample(scratch: Scratch, tiles: np.ndarray, size: int) -> None:
    """Write `size` strided maxima of the bounds to `scratch.sample`. The highest bounds rarely share one."""
    sample, cursor = scratch.sample, 0
    for offset in range(0, size, LANES):
        store(sample, offset, EXCLUDED_BOUND)
    if size <= len(tiles) * LANES:
        for start in range(0, len(tiles) * LANES, size):
            for offset in range(0, min(size, len(tiles) * LANES - start), LANES):
                store(sample, offset, maximum(load(sample, offset), load(scratch.tile_maxima, start + offset)))
        return
    for tile in tiles:
        for offset in range(tile * TILE_SIZE, (tile + 1) * TILE_SIZE, LANES):
            store(sample, cursor, maximum(load(sample, cursor), load(scratch.bounds, offset)))
            cursor = cursor + LANES if cursor + LANES < size else 0


@internal_kernel
def select_candidates(
    scratch: Scratch,
    tiles: np.ndarray,
    candidate_count: int,
    threshold: np.float32,
    k: int,
    min_bound: np.float32,
    candidates_per_hit: float,
) -> tuple[int, np.float32]:
    """Append the next batch of candidates, none with a bound under `min_bound`. An empty batch ends the search.

    Takes and returns `candidate_count` and `threshold`, which are initially 0 and `INITIAL_THRESHOLD`.
    The first batch has about `k * candidates_per_hit` documents.
    """
    bounds, tile_maxima, candidates = scratch.bounds, scratch.tile_maxima, get_pointer(scratch.candidates, 0)
    min_bound = max(min_bound, compute_min_competitive_score(scratch, candidate_count, k))
    if threshold <= min_bound:
        return candidate_count, threshold
    if not candidate_count:
        for tile_index, tile in enumerate(tiles):
            store(tile_maxima, tile_index * LANES, _compute_tile_maxima(bounds, tile))
    # Each batch raises `min_bound` for the next, but costs two passes over the tiles' maxima.
    first_batch_size, threshold = int(k * candidates_per_hit) + 8, min_bound
    target_count = min(3 * candidate_count, candidate_count // 4 + 96) if candidate_count else first_batch_size
    if target_count < len(tiles) * TILE_SIZE:
        sample_size = min(len(tiles) * TILE_SIZE, (target_count // LANES + 4) * LANES * 4)
        _fill_sample(scratch, tiles, sample_size)
        if count_at_least(scratch.sample, sample_size, min_bound) > target_count:
            threshold = _select_threshold(scratch.sample, sample_size, target_count)
    for tile_index, tile in enumerate(tiles):
        if compare_less(load(tile_maxima, tile_index * LANES), threshold) == (1 << LANES) - 1:
            continue
        for offset in range(tile * TILE_SIZE, (tile + 1) * TILE_SIZE, 4 * LANES):
            below_bits = 0
            for index in range(4):
                below_bits |= compare_less(load(bounds, offset + index * LANES), threshold) << index * LANES
            selected_bits = ~below_bits
            while selected_bits:
                document = np.uint32(offset + count_trailing_zeros(selected_bits))
                selected_bits &= selected_bits - 1
                candidates[candidate_count], bounds[document] = document, EXCLUDED_BOUND
                candidate_count += 1
        store(tile_maxima, tile_index * LANES, _compute_tile_maxima(bounds, tile))
    return candidate_count, threshold


@force_inline
def _sort_by_score(scores: np.ndarray, keys: np.ndarray) -> None:
    """Shellsort (Shell, 1959) by descending score, then ascending key. It is fast on nearly sorted input."""
    gap = 1
    while gap < len(scores) // 8:
        gap = 4 * gap + 1
    while gap:
        for index in range(gap, len(scores)):
            cursor, score, key = np.uint64(index), scores[np.uint64(index)], keys[np.uint64(index)]
            while cursor >= gap:
                previous = np.uint64(cursor - np.uint64(gap))
                if scores[previous] > score or (scores[previous] == score and keys[previous] < key):
                    break
                scores[cursor], keys[cursor], cursor = scores[previous], keys[previous], previous
            scores[cursor], keys[cursor] = score, key
        gap //= 4


@force_inline
def _merge_hits(
    scores: np.ndarray, keys: np.ndarray, id_ranks: np.ndarray, results: BatchResults, query_index: int
) -> None:
    """Merge sorted hits into the query's `results` in place, from the last rank to the first."""
    result_rows, result_scores = results.rows[query_index], results.scores[query_index]
    old, new = results.hit_counts[query_index] - 1, min(len(scores), len(result_rows)) - 1
    results.hit_counts[query_index] = min(len(result_rows), old + new + 2)
    while new >= 0:
        rank, row, score = old + new + 1, keys[new] & 0xFFFFFFFF, scores[new]
        if old >= 0 and (
            result_scores[old] < score or (result_scores[old] == score and id_ranks[result_rows[old]] > keys[new] >> 32)
        ):
            row, score, old = result_rows[old], result_scores[old], old - 1
        else:
            new -= 1
        if rank < len(result_rows):
            result_rows[rank], result_scores[rank] = row, score


@allocating_kernel
def collect_top_k(
    scratch: Scratch,
    candidate_count: int,
    segment_rows: np.ndarray,
    order: RowOrder,
    results: BatchResults,
    query_index: int,
) -> None:
    """Merge the top candidates into row `query_index` of `results`, with ties in order of docid.

    `segment_rows` maps documents to segment rows, and is empty for the identity. A sort key is one int64:

        bits 63 … 32: the docid's rank | bits 31 … 0: the live row
    """
    k, candidates = results.rows.shape[1], scratch.candidates
    min_score, size, low, high = compute_min_competitive_score(scratch, candidate_count, k), 0, np.inf, -np.inf
    min_score = max(min_score, get_min_result_score(results, query_index))
    for index in range(candidate_count):
        candidates[size], scratch.scores[size] = candidates[index], scratch.scores[index]
        size += scratch.scores[index] >= min_score
    for score in scratch.scores[:size]:
        low, high = min(low, score), max(high, score)

    # Presort by counting sort. Scores are densest near `low`, so the square root balances the buckets.
    buckets, starts = np.empty(size, np.uint32), np.zeros(4 * size + 2, np.uint32)
    for index in range(size):
        buckets[index] = 4 * size * (1 - np.sqrt((scratch.scores[index] - low) / (high - low + 1e-300)))
        starts[buckets[index] + 1] += 1
    for index in range(1, len(starts)):
        starts[index] += starts[index - 1]
    scores, keys = np.empty(size), np.empty(size, np.int64)
    for index, bucket in enumerate(buckets):
        segment_row = segment_rows[candidates[index]] if len(segment_rows) else candidates[index]
        row = order.live_rows[segment_row] if len(order.live_rows) else np.int64(segment_row)
        key = np.int64(order.id_ranks[row]) << 32 | row
        scores[starts[bucket]], keys[starts[bucket]] = scratch.scores[index], key
        starts[bucket] += 1
    _sort_by_score(scores, keys)
    _merge_hits(scores, keys, order.id_ranks, results, query_index)
