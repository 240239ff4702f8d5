"""The extremes of θ and of the documents' statistics over ranges of model rows: stored blocks, or whole tiles."""

from typing import Any, NamedTuple

import numpy as np

from topicsearch.jit.decorators import force_inline, internal_kernel
from topicsearch.jit.simd import (
    LANES,
    get_pointer,
    load,
    prefetch,
    store,
)
from topicsearch.retrieval.execution.top_k import (
    TILE_SIZE,
)
from topicsearch.retrieval.model_store.bound_tables import (
    BLOCK_SIZE,
    MAX_LENGTH,
    MAX_PHI_RESIDUAL,
    MAX_THETA_RESIDUAL,
    MIN_LENGTH,
)
from topicsearch.retrieval.model_store.format import BoundTables, TopicArrays
from topicsearch.retrieval.rankers.coefficients import (
    SmoothingParameters,
    compute_dirichlet_coefficient,
    compute_topic_coefficient,
)
from topicsearch.retrieval.rankers.topic import scoring
from topicsearch.util.csr import to_read_only


class RangeMaxima(NamedTuple):
    """The number of ranges, which is the last dimension of each array, is a multiple of `LANES`."""

    size_bits: int  # A range has 2 ** `size_bits` model rows.
    topic_maxima: np.ndarray  # as in `BoundTables`
    statistics: np.ndarray  # as `BoundTables.block_statistics`
    score_offsets: np.ndarray  # empty for blocks

    @classmethod
    def from_blocks(cls, tables: BoundTables) -> RangeMaxima:
        return cls(BLOCK_SIZE.bit_length() - 1, tables.topic_maxima, tables.block_statistics, tables.score_offsets[:0])

    @classmethod
    def from_tiles(cls, tables: BoundTables) -> RangeMaxima:
        blocks_per_tile = TILE_SIZE // BLOCK_SIZE
        statistics = _reduce_columns(np.maximum, tables.block_statistics, blocks_per_tile)
        statistics[MIN_LENGTH] = _reduce_columns(np.minimum, tables.block_statistics, blocks_per_tile)[MIN_LENGTH]
        offsets = np.zeros(statistics.shape[1], np.float32)
        offsets[: len(tables.score_offsets) // TILE_SIZE] = tables.score_offsets.reshape(-1, TILE_SIZE).max(axis=1)
        topic_maxima = _reduce_columns(np.maximum, tables.topic_maxima, blocks_per_tile)
        return cls(TILE_SIZE.bit_length() - 1, *map(to_read_only, (topic_maxima, statistics, offsets)))


def _reduce_columns(function: np.ufunc, values: np.ndarray, group_size: int) -> np.ndarray:
    """Reduce each `group_size` columns to one, and repeat the last as padding. NumPy reduces a short axis slowly."""
    reduced = function.reduce(np.ascontiguousarray(values.reshape(-1, group_size).T)).reshape(len(values), -1)
    return np.pad(reduced, ((0, 0), (0, -reduced.shape[1] % LANES)), mode="edge")


@force_inline
def get_length_row(smoothing: SmoothingParameters) -> int:
    """Return the row of `RangeMaxima.statistics` with the length at which a range's coefficients are largest."""
    return MAX_LENGTH if smoothing.inverse_urn_size * smoothing.mu > 1 else MIN_LENGTH


@internal_kernel
def fill_range_probabilities(
    stored_term_id: int,
    term_index: int,
    query_table: np.ndarray,
    topics: TopicArrays,
    topic_units: np.ndarray,
    ranges: RangeMaxima,
    offsets: np.ndarray,
    smoothing: SmoothingParameters,
    out: np.ndarray,
) -> None:
    """Write to `out` a range's upper bound on p(w|d) at tf = 0: the `scoring` formula at the range's extremes.

    Only the `LANES` ranges from each of `offsets` are written.
    """
    range_count, statistics, phi = len(out), ranges.statistics, topics.phi
    extra_rows: Any = get_pointer(scoring.get_extra_rows(query_table, term_index // LANES), term_index % LANES)
    prior_count, unsampled = extra_rows[scoring.PRIOR_ROW * LANES], extra_rows[scoring.UNSAMPLED_ROW * LANES]
    for offset in offsets:
        lengths = load(statistics, get_length_row(smoothing) * range_count + offset)
        theta_residuals = load(statistics, MAX_THETA_RESIDUAL * range_count + offset)
        phi_residuals = load(statistics, MAX_PHI_RESIDUAL * range_count + offset)
        bound = compute_dirichlet_coefficient(smoothing, lengths) * prior_count + unsampled
        bound = bound + theta_residuals * extra_rows[scoring.THETA_RESIDUAL_ROW * LANES]
        store(out, offset, bound + phi_residuals * extra_rows[scoring.PHI_RESIDUAL_ROW * LANES])
    if stored_term_id >= len(topics.term_background):
        return
    stop = phi.starts[stored_term_id + 1]
    for entry in range(phi.starts[stored_term_id], stop):
        topic, next_topic = phi.entries[entry] & phi.topic_mask, phi.entries[min(entry + 1, stop - 1)] & phi.topic_mask
        scale = np.float32(compute_topic_coefficient(smoothing) * phi.weights[entry] * topic_units[topic])
        maxima, next_maxima = (
            get_pointer(ranges.topic_maxima, topic * range_count),
            get_pointer(ranges.topic_maxima, next_topic * range_count),
        )
        for offset in offsets:
            prefetch(next_maxima, offset)
            store(out, offset, load(out, offset) + load(maxima, offset) * scale)
