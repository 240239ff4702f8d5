"""An upper bound on every document's score for one query, from the `bound_tables`.

The terms' bounds are summed at three resolutions, each broadcast into the next:

    blocks of 16 model rows    | b0                                            |   terms in neither table
    quads of 4 model rows      | q0        | q1        | q2        | q3        |   + terms in the coarse table
    model rows                 |d0|d1|d2|d3|d4|d5|d6|d7| …                     |   + terms in the fine table

As in Block-Max Pruning (Mallia, Suel and Tonellotto, 2024), all bounds are computed by SIMD before any document is
scored. Unlike in a lexical index, a document without the term also has a score that must be bounded.

Once earlier segments have given a short query a minimum score, few tiles can reach it. A term in neither table is then
bounded by tile instead of by block, and a tile's bounds are written only if the maxima of its parts reach that score.
If those tiles still have many candidates, they are bounded again by block.
"""

from typing import NamedTuple

import numpy as np

from topicsearch.indexing.segments.reader import SparseCounts
from topicsearch.jit.decorators import allocating_kernel, force_inline
from topicsearch.jit.simd import (
    LANES,
    get_pointer,
    load,
    load_repeated_pair,
    store,
)
from topicsearch.jit.vector_math import log
from topicsearch.retrieval.execution.query_batch import QueryTerms
from topicsearch.retrieval.execution.top_k import (
    MIN_FINITE_BOUND,
    TILE_SIZE,
    compute_rounding_margin,
    count_at_least,
    list_all_tiles,
)
from topicsearch.retrieval.model_store.bound_tables import (
    BLOCK_SIZE,
    QUAD_SIZE,
    SCALE_PROBABILITY,
)
from topicsearch.retrieval.model_store.format import BoundTables, TopicArrays
from topicsearch.retrieval.rankers.coefficients import (
    SmoothingParameters,
    compute_dirichlet_coefficient,
    compute_urn_coefficient,
)
from topicsearch.retrieval.rankers.topic.bound_rescaling import BoundRescaling, add_posting_gains
from topicsearch.retrieval.rankers.topic.range_maxima import RangeMaxima, fill_range_probabilities, get_length_row
from topicsearch.retrieval.rankers.topic.table_sums import add_table, find_rows, select_tiles

_LANE_BITS, _QUAD_BITS, _TILE_BITS = (size.bit_length() - 1 for size in (LANES, QUAD_SIZE, TILE_SIZE))
_MAX_PRUNING_TERMS = 16  # With more, bounds by tile are too loose.
_CANDIDATES_PER_REFINED_TILE = 4  # Bounding one term by block in a tile costs about as much as scoring half of these.


class BoundSource(NamedTuple):
    """What the bounds of one segment are computed from, at one `smoothing`."""

    smoothing: SmoothingParameters
    rescaling: BoundRescaling
    topics: TopicArrays
    tables: BoundTables
    block_ranges: RangeMaxima
    tile_ranges: RangeMaxima  # `block_ranges` again, if no tile may be pruned
    postings: SparseCounts
    model_rows: np.ndarray  # by segment row


@force_inline
def get_table_row(tables: BoundTables, stored_term_id: int) -> int:
    """Return the term's index into the fine rows followed by the coarse rows, or −1."""
    return tables.table_rows[stored_term_id] if stored_term_id < len(tables.table_rows) else -1


@allocating_kernel
def _list_groups(tiles: np.ndarray, group_bits: int, scale: int) -> np.ndarray:
    """Return the distinct numbers of the groups of 2 ** `group_bits` tiles that have any of `tiles`, times `scale`."""
    groups, count, previous = np.empty(len(tiles) + 1, np.uint32), 0, np.int64(-1)
    for tile in tiles:
        group = np.int64(tile) >> group_bits
        groups[np.uint64(count)] = group * scale
        count, previous = count + (group != previous), group
    return groups[:count]


@allocating_kernel
def fill_bounds(
    bounds: np.ndarray,
    tiles: np.ndarray,
    min_bound: np.float32,
    query: QueryTerms,
    query_table: np.ndarray,
    source: BoundSource,
) -> int:
    """List in `tiles` those that may reach `min_bound`, and return their number. Write their rows' `bounds`."""
    list_all_tiles(tiles)
    prunes_tiles = min_bound > MIN_FINITE_BOUND and len(query.weights) <= _MAX_PRUNING_TERMS
    prunes_tiles &= len(source.tile_ranges.score_offsets) > 0
    while True:
        tiles = tiles[: _fill_tiles(bounds, tiles, prunes_tiles, min_bound, query, query_table, source)]
        if not prunes_tiles or not _should_refine(bounds, tiles, min_bound, query, source.tables):
            return len(tiles)
        prunes_tiles = False


@force_inline
def _should_refine(
    bounds: np.ndarray, tiles: np.ndarray, min_bound: np.float32, query: QueryTerms, tables: BoundTables
) -> bool:
    """Return whether bounds by block could save more scoring than they cost."""
    range_term_count = candidate_count = 0
    for stored_term_id in query.stored_term_ids:
        range_term_count += get_table_row(tables, stored_term_id) < 0
    for tile in tiles[: len(tiles) if range_term_count else 0]:
        candidate_count += count_at_least(get_pointer(bounds, tile * TILE_SIZE), np.int64(TILE_SIZE), min_bound)
    return candidate_count > _CANDIDATES_PER_REFINED_TILE * range_term_count * len(tiles)


@allocating_kernel
def _fill_tiles(
    bounds: np.ndarray,
    tiles: np.ndarray,
    prunes_tiles: bool,
    min_bound: np.float32,
    query: QueryTerms,
    query_table: np.ndarray,
    source: BoundSource,
) -> int:
    """Write the `bounds` of `tiles`. With `prunes_tiles`, those must be all tiles, and are first cut to a sublist.

    The margin has two parts. `compute_rounding_margin` covers the sum over terms. Each p(w|d) is also a float32 sum
    of up to topic_count non-negative products, with a relative error of up to topic_count·2⁻²⁴ in the bound and again
    in the scorer. Their logarithms thus differ by less than 2e-7·topic_count, since 2e-7 > 2·2⁻²⁴.
    """
    smoothing, rescaling, topics, tables, ranges, tile_ranges, postings, model_rows = source
    scale, shifts, quad_shifts, max_gains, max_count_weight = rescaling
    term_count, ranges = len(query.weights), tile_ranges if prunes_tiles else ranges
    offsets = _list_groups(tiles, ranges.size_bits + _LANE_BITS - _TILE_BITS, np.int64(LANES))
    table_rows, posting_count, weight_sum = np.empty(term_count, np.int64), 0, 0.0
    for term_index, stored_term_id in enumerate(query.stored_term_ids):
        table_rows[term_index] = get_table_row(tables, stored_term_id)
        document_frequency = postings.starts[stored_term_id + 1] - postings.starts[stored_term_id]
        posting_count += document_frequency * (table_rows[term_index] < 0)
        weight_sum += query.weights[term_index]
    margin = compute_rounding_margin(term_count, weight_sum) + 2e-7 * len(topics.topic_background) * weight_sum

    range_count = ranges.topic_maxima.shape[1]
    range_bounds, probabilities = np.zeros(range_count, np.float32), np.ones(range_count, np.float32)
    matching_rows, gains, match_count = np.empty(posting_count, np.int64), np.empty(posting_count, np.float32), 0
    for term_index, table_row in enumerate(table_rows):
        stored_term_id, weight = query.stored_term_ids[term_index], query.weights[term_index]
        if weight == 0:
            continue
        if table_row >= 0:
            # Updates may have raised p(w|C) since the table was built. p(w|d) grows by at most the same factor.
            growth = query.statistics[term_index] / tables.scales[table_row, SCALE_PROBABILITY]
            margin += weight * np.log(max(1.0, growth))
            continue
        fill_range_probabilities(
            stored_term_id,
            term_index,
            query_table,
            topics,
            tables.topic_units,
            ranges,
            offsets,
            smoothing,
            probabilities,
        )
        for offset in offsets:
            store(range_bounds, offset, load(range_bounds, offset) + log(load(probabilities, offset)) * weight)
        for entry in range(postings.starts[stored_term_id], postings.starts[stored_term_id + 1]):
            matching_rows[match_count] = model_rows[postings.indices[entry]]
            range_index = matching_rows[match_count] >> ranges.size_bits
            length = ranges.statistics[get_length_row(smoothing), range_index]
            coefficient = compute_dirichlet_coefficient(smoothing, length) + compute_urn_coefficient(smoothing)
            max_count = postings.counts[entry] * tables.max_count_ratio
            gains[match_count] = weight * np.log(1 + max_count * coefficient / probabilities[range_index])
            match_count += 1

    fine_count = len(tables.fine_levels)
    fine = find_rows(tables.fine_levels, tables.scales, table_rows, query.weights, scale)
    coarse = find_rows(tables.coarse_levels, tables.scales[fine_count:], table_rows - fine_count, query.weights, scale)
    if prunes_tiles:
        min_sums = probabilities
        for offset in offsets:
            known_part = load(range_bounds, offset) + load(ranges.score_offsets, offset) * weight_sum + margin
            store(min_sums, offset, min_bound - known_part)
        for match in range(match_count):
            min_sums[matching_rows[match] // TILE_SIZE] -= gains[match]
        tiles = tiles[: select_tiles(coarse, fine, min_sums, tiles)]

    quad_tiles = _list_groups(tiles, np.int64(_QUAD_BITS), np.int64(1))
    block_bounds = np.empty(tables.topic_maxima.shape[1], np.float32)
    quad_bounds = np.empty(len(block_bounds) * BLOCK_SIZE // QUAD_SIZE, np.float32)
    for quad_tile in quad_tiles:
        for block in range(quad_tile * 2 * LANES, (quad_tile + 1) * 2 * LANES, LANES):
            if prunes_tiles:
                store(block_bounds, block, load_repeated_pair(range_bounds, block * BLOCK_SIZE // TILE_SIZE) + margin)
            else:
                store(block_bounds, block, load(range_bounds, block) + margin)
    add_table(quad_bounds, quad_tiles, block_bounds, coarse, quad_shifts, tables.score_offsets[:0], weight_sum)
    add_table(bounds, tiles, quad_bounds, fine, shifts, tables.score_offsets, weight_sum)
    for match in range(match_count):
        bounds[matching_rows[match]] += gains[match]
    for term_index, table_row in enumerate(table_rows):
        if table_row >= 0 and len(max_gains) and query.weights[term_index] > 0:
            stored_term_id, weight = query.stored_term_ids[term_index], query.weights[term_index]
            prior_count = tables.scales[table_row, SCALE_PROBABILITY] / (max_count_weight * tables.max_count_ratio)
            add_posting_gains(bounds, stored_term_id, weight, prior_count, max_gains, postings, model_rows)
    return len(tiles)
