"""Score bounds at any μ and λ, from the tables that are stored for the defaults.

Let a, b, c be the `coefficients` of the stored tables, and a', b', c' the requested ones. With scale = c' / c and
shift_d = b'_d − scale·b_d, the stored probability p(w|d) gives

    q = scale·p(w|d) + shift_d·p(w|C) = scale·a_d·tf + b'_d·p(w|C) + c'·Σ_k θ_dk φ_kw

If tf = 0, q is the requested probability. Otherwise the requested probability exceeds q by a factor of at most
max(a'_d / (scale·a_d), 1), and at most 1 + tf·a'_d / (b'_d·p(w|C)), which `add_posting_gains` applies.
"""

from typing import NamedTuple

import numpy as np

from topicsearch.indexing.segments.reader import SparseCounts
from topicsearch.jit.decorators import internal_kernel
from topicsearch.jit.simd import LANES, get_pointer, load, load_nibbles, load_repeated, prefetch, store
from topicsearch.jit.vector_math import exp_upper_bound, log_upper_bound
from topicsearch.retrieval.execution.top_k import TILE_SIZE, pad_to_tile
from topicsearch.retrieval.model_store.bound_tables import (
    QUAD_SIZE,
    SCALE_OFFSET,
    SCALE_PROBABILITY,
    SCALE_STEP,
    SCALE_WEIGHT,
)
from topicsearch.retrieval.model_store.format import LENGTH
from topicsearch.retrieval.model_store.segment_layout import SegmentLayout
from topicsearch.retrieval.rankers.coefficients import SmoothingParameters, compute_coefficients

_EMPTY = np.zeros(0, np.float32)
_MIN_SCALE = 1e-6  # keeps log(scale) finite at λ = 1; a larger scale still gives an upper bound


class BoundRescaling(NamedTuple):
    """The conversion of one segment's stored bounds. An array is empty if it would have no effect."""

    scale: float
    shifts: np.ndarray  # by model row
    quad_shifts: np.ndarray  # the maximum shift in each quad
    max_gains: np.ndarray  # by segment row, max(log(a' / (scale·a)), 0)
    max_count_weight: float  # the largest a' / b'

    @classmethod
    def from_layout(cls, layout: SegmentLayout, requested: SmoothingParameters) -> BoundRescaling:
        if requested == (stored := layout.bound_tables.smoothing):
            return cls(1.0, _EMPTY, _EMPTY, _EMPTY, 0.0)
        lengths = layout.documents.statistics[:, LENGTH].astype(np.float64)
        a, b, c = compute_coefficients(requested, lengths)
        stored_a, stored_b, stored_c = compute_coefficients(stored, lengths)
        scale = max(c / stored_c, _MIN_SCALE)
        shifts = (b - scale * stored_b).astype(np.float32)
        padded_count = QUAD_SIZE * pad_to_tile(pad_to_tile(len(shifts)) // QUAD_SIZE)
        shifts = np.pad(shifts, (0, padded_count - len(shifts)), mode="edge")
        gains = np.log(np.maximum(a / (scale * stored_a), 1)).astype(np.float32)[layout.model_rows]
        quad_shifts, max_count_weight = shifts.reshape(-1, QUAD_SIZE).max(axis=1), float((a / b.clip(1e-30)).max())
        return cls(scale, shifts, quad_shifts, gains if gains.any() else _EMPTY, max_count_weight)


@internal_kernel
def add_rescaled_rows(
    bounds: np.ndarray,
    coarser_bounds: np.ndarray,
    levels: np.ndarray,
    row_offsets: np.ndarray,
    term_scales: np.ndarray,
    shifts: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Do what `table_sums._add_rows` does, with each dequantized value replaced by an upper bound on log q.

    The `SCALE_OFFSET` column of `term_scales` must include log(scale). `probabilities` is a buffer for one tile.
    """
    for tile_start in range(0, len(bounds), TILE_SIZE):
        tile_levels = get_pointer(levels, tile_start // TILE_SIZE * LANES)
        sums, tile_shifts = get_pointer(bounds, tile_start), get_pointer(shifts, tile_start)
        for offset in range(0, TILE_SIZE, LANES):
            store(sums, offset, load_repeated(coarser_bounds, (tile_start + offset) // QUAD_SIZE))
        for index, row_offset in enumerate(row_offsets):
            prefetch(tile_levels, row_offset + 4 * LANES)
            step, low = term_scales[index, SCALE_STEP], term_scales[index, SCALE_OFFSET]
            collection_probability, weight = term_scales[index, SCALE_PROBABILITY], term_scales[index, SCALE_WEIGHT]
            # Loop fission: two short dependency chains pipeline better than one long one.
            for offset in range(0, TILE_SIZE, LANES):
                log_bounds = load_nibbles(tile_levels, row_offset, offset // LANES) * step + low
                shifted = exp_upper_bound(log_bounds) + load(tile_shifts, offset) * collection_probability
                store(probabilities, offset, shifted)
            for offset in range(0, TILE_SIZE, LANES):
                store(sums, offset, load(sums, offset) + log_upper_bound(load(probabilities, offset)) * weight)


@internal_kernel
def add_posting_gains(
    bounds: np.ndarray,
    stored_term_id: int,
    weight: float,
    prior_count: float,
    max_gains: np.ndarray,
    postings: SparseCounts,
    model_rows: np.ndarray,
) -> None:
    """Raise the bounds of the documents that contain the term, using log(1 + tf·x) ≤ tf·log(1 + x)."""
    gain_per_count = np.float32(np.log1p(1 / prior_count))
    for entry in range(postings.starts[stored_term_id], postings.starts[stored_term_id + 1]):
        segment_row = postings.indices[entry]
        gain = min(max_gains[segment_row], gain_per_count * np.float32(postings.counts[entry]))
        bounds[model_rows[segment_row]] += np.float32(weight) * gain
