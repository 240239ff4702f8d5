"""Sums of the quantized levels of a query's terms in one of the `bound_tables`, a tile at a time."""

from typing import Any, NamedTuple

import numpy as np

from topicsearch.jit.decorators import allocating_kernel, force_inline, internal_kernel
from topicsearch.jit.simd import (
    LANES,
    add_nibble_products,
    broadcast,
    get_pointer,
    load,
    load_repeated,
    prefetch,
    reduce_max_halves,
    split_halves,
    store,
)
from topicsearch.retrieval.execution.top_k import (
    TILE_SIZE,
)
from topicsearch.retrieval.model_store.bound_tables import (
    QUAD_SIZE,
    SCALE_OFFSET,
    SCALE_PROBABILITY,
    SCALE_STEP,
    SCALE_WEIGHT,
)
from topicsearch.retrieval.rankers.topic.bound_rescaling import add_rescaled_rows

# Rounding the steps up loosens a bound in proportion to the number of terms that share a 16-bit sum.
_TERMS_PER_SUM = 24
_MAX_STEP_SUM = 0xFFFF // 15  # in units. A level is at most 15.


class TableRows(NamedTuple):
    """The terms of a query that have a row in one table."""

    levels: np.ndarray
    offsets: np.ndarray  # of each term's row in `levels`
    scales: np.ndarray
    steps: np.ndarray  # These two are the result of `_quantize_steps`.
    units: np.ndarray
    offset_sum: np.float32  # Σ weight·offset


@force_inline
def _quantize_steps(term_scales: np.ndarray, steps: np.ndarray, units: np.ndarray) -> None:
    """Write each term's weight·step to `steps`, rounded up to whole `units`, of which each sum has its own."""
    for group in range(len(units)):
        indices, step_sum = range(group * _TERMS_PER_SUM, min((group + 1) * _TERMS_PER_SUM, len(steps))), 0.0
        for index in indices:
            step_sum += np.float64(term_scales[index, SCALE_WEIGHT]) * term_scales[index, SCALE_STEP]
        units[group] = step_sum / (_MAX_STEP_SUM - _TERMS_PER_SUM - 1) + 1e-30
        for index in indices:
            step = np.float64(term_scales[index, SCALE_WEIGHT]) * term_scales[index, SCALE_STEP]
            steps[index] = np.ceil(step / units[group])


@force_inline
def _sum_levels(words: Any, row_offsets: np.ndarray, steps: np.ndarray, group: int) -> tuple[Any, Any, Any, Any]:
    """Return Σ step·level over a group of terms, for one tile. As 16-bit integers, the sums fit in AVX2's registers."""
    s0 = s1 = s2 = s3 = broadcast(0)
    for index in range(group * _TERMS_PER_SUM, min((group + 1) * _TERMS_PER_SUM, len(steps))):
        offset, step = row_offsets[np.uint64(index)], steps[np.uint64(index)]
        prefetch(words, offset + 16 * LANES)
        s0 = add_nibble_products(s0, words, offset, 0, step)
        s1 = add_nibble_products(s1, words, offset, 1, step)
        s2 = add_nibble_products(s2, words, offset, 2, step)
        s3 = add_nibble_products(s3, words, offset, 3, step)
    return s0, s1, s2, s3


@internal_kernel
def select_tiles(coarse: TableRows, fine: TableRows, min_sums: np.ndarray, tiles: np.ndarray) -> int:
    """List in `tiles` those whose largest coarse and fine sums together reach `min_sums`, and return their number.

    It overwrites `min_sums`. A tile of coarse levels covers four tiles of rows, two nibbles of its words for each.
    """
    for group, unit in enumerate(coarse.units):
        for tile in range(0, len(tiles), QUAD_SIZE):
            words = get_pointer(coarse.levels, tile // QUAD_SIZE * LANES)
            s0, s1, s2, s3 = _sum_levels(words, coarse.offsets, coarse.steps, group)
            (first, third), (second, fourth) = reduce_max_halves(s0, s1), reduce_max_halves(s2, s3)
            for index, level_sum in enumerate((first, second, third, fourth)):
                min_sums[np.uint64(tile + index)] -= level_sum * unit
    count = 0
    for tile in range(len(tiles)):
        bound = coarse.offset_sum + fine.offset_sum
        for group in range(len(fine.units)):
            s0, s1, s2, s3 = _sum_levels(get_pointer(fine.levels, tile * LANES), fine.offsets, fine.steps, group)
            low, high = reduce_max_halves(s0, s1, s2, s3)
            bound += max(low, high) * fine.units[group]
        tiles[np.uint64(count)] = tile
        count += bound >= min_sums[tile]
    return count


@internal_kernel
def _add_rows(
    bounds: np.ndarray,
    tiles: np.ndarray,
    coarser_bounds: np.ndarray,
    rows: TableRows,
    score_offsets: np.ndarray,
    weight_sum: float,
) -> None:
    """In `tiles`, set `bounds[i]` to at least `coarser_bounds[i // 4]` + Σ weight·(offset + step·level) over `rows`.

    Unless `score_offsets` is empty, add `weight_sum`·`score_offsets[i]`.
    """
    for tile_index in range(len(tiles)):
        tile_start = np.int64(tiles[tile_index]) * TILE_SIZE
        upcoming_start = np.int64(tiles[min(tile_index + 4, len(tiles) - 1)]) * TILE_SIZE
        words, tile = get_pointer(rows.levels, tile_start // 8), get_pointer(bounds, tile_start)
        initial = get_pointer(coarser_bounds, tile_start // QUAD_SIZE)
        for row in range(0, TILE_SIZE, LANES):
            sums = load_repeated(initial, row // QUAD_SIZE) + rows.offset_sum
            if len(score_offsets):
                prefetch(score_offsets, upcoming_start + row)
                sums = sums + load(score_offsets, tile_start + row) * weight_sum
            store(tile, row, sums)
        for group, unit in enumerate(rows.units):
            for nibble, sums in enumerate(_sum_levels(words, rows.offsets, rows.steps, group)):
                (low, high), row = split_halves(sums), nibble * LANES
                store(tile, row, load(tile, row) + low * unit)
                store(tile, row + TILE_SIZE // 2, load(tile, row + TILE_SIZE // 2) + high * unit)


@allocating_kernel
def find_rows(
    levels: np.ndarray, scales: np.ndarray, table_rows: np.ndarray, weights: np.ndarray, scale: float
) -> TableRows:
    """Return the query's terms that have a row in `levels`. `scale` is that of `BoundRescaling`."""
    offsets, row_count, offset_sum = np.empty(len(table_rows), np.int64), 0, np.float32(0)
    term_scales = np.empty((len(table_rows), SCALE_WEIGHT + 1), np.float32)
    for term_index, table_row in enumerate(table_rows):
        if 0 <= table_row < len(levels) and weights[term_index] > 0:
            offsets[row_count], term_scale = table_row * levels.shape[1], term_scales[row_count]
            term_scale[SCALE_OFFSET] = scales[table_row, SCALE_OFFSET] + np.log(scale)
            term_scale[SCALE_STEP], term_scale[SCALE_WEIGHT] = scales[table_row, SCALE_STEP], weights[term_index]
            term_scale[SCALE_PROBABILITY] = scales[table_row, SCALE_PROBABILITY]
            offset_sum += term_scale[SCALE_WEIGHT] * term_scale[SCALE_OFFSET]
            row_count += 1
    steps, units = np.empty(row_count, np.int64), np.empty(-(-row_count // _TERMS_PER_SUM), np.float32)
    _quantize_steps(term_scales, steps, units)
    return TableRows(levels, offsets[:row_count], term_scales, steps, units, offset_sum)


@allocating_kernel
def add_table(
    bounds: np.ndarray,
    tiles: np.ndarray,
    coarser_bounds: np.ndarray,
    rows: TableRows,
    shifts: np.ndarray,
    score_offsets: np.ndarray,
    weight_sum: float,
) -> None:
    """Do what `_add_rows` does, under the `shifts` of a `BoundRescaling`."""
    if not len(shifts):
        _add_rows(bounds, tiles, coarser_bounds, rows, score_offsets, weight_sum)
        return
    buffer = np.empty(TILE_SIZE, np.float32)
    add_rescaled_rows(bounds, coarser_bounds, rows.levels, rows.offsets, rows.scales, shifts, buffer)
    for offset in range(0, len(score_offsets), LANES):
        store(bounds, offset, load(bounds, offset) + load(score_offsets, offset) * weight_sum)
