"""The topic rankers' search kernel: `query_bounds` fills the bounds, `top_k` selects, and `scoring` scores."""

from typing import NamedTuple

import numpy as np

from topicsearch.jit.decorators import internal_kernel, kernel
from topicsearch.jit.handles import Handle
from topicsearch.jit.prefetching import PREFETCH_DISTANCE
from topicsearch.jit.simd import LANES, load, reduce_sum, store
from topicsearch.jit.vector_math import split_log
from topicsearch.retrieval.execution import top_k
from topicsearch.retrieval.execution.query_batch import (
    QueryBatch,
    QueryTerms,
    clear_term_indices,
    get_batch_query,
    set_term_indices,
)
from topicsearch.retrieval.model_store.format import SCORE_OFFSET, DocumentArrays
from topicsearch.retrieval.rankers.coefficients import SmoothingParameters
from topicsearch.retrieval.rankers.topic import scoring, screening
from topicsearch.retrieval.rankers.topic.query_bounds import BoundSource, fill_bounds

_CANDIDATES_PER_HIT = 1.5


class TopicSegmentArrays(NamedTuple):
    """The arrays that the kernel reads for one segment under one model and smoothing."""

    source: BoundSource
    documents: DocumentArrays
    row_order: top_k.RowOrder
    excluded: np.ndarray  # the model rows of deleted and empty documents


type TopicScorer = Handle[TopicSegmentArrays]


@internal_kernel
def _score_candidates(
    documents: DocumentArrays,
    query: QueryTerms,
    query_table: np.ndarray,
    smoothing: SmoothingParameters,
    term_counts: np.ndarray,
    scratch: top_k.Scratch,
    start: int,
    stop: int,
) -> None:
    """Score `scratch.candidates[start:stop]` document-at-a-time, with two stages of software prefetching."""
    candidates, weight_sum = scratch.candidates, 0.0
    for weight in query.weights:
        weight_sum += weight
    set_term_indices(scratch.term_indices, query.stored_term_ids)
    for index in range(start, stop):
        near_row = candidates[min(index + PREFETCH_DISTANCE, stop - 1)]
        scoring.prefetch_document(documents, near_row, candidates[min(index + 2 * PREFETCH_DISTANCE, stop - 1)])
        scoring.match_term_counts(documents, candidates[index], query_table, scratch.term_indices, term_counts)
        score = weight_sum * documents.statistics[candidates[index], SCORE_OFFSET]
        for group in range(len(query_table)):
            exponents, remainders = split_log(
                scoring.compute_probabilities(documents, candidates[index], query_table, group, smoothing, term_counts)
            )
            weights = load(scoring.get_extra_rows(query_table, group), scoring.WEIGHT_ROW * LANES)
            score += np.log(2) * reduce_sum(exponents * weights) + reduce_sum(remainders * weights)
        scratch.scores[index] = score
    clear_term_indices(scratch.term_indices, query.stored_term_ids)


@kernel
def search_topics(
    batch: QueryBatch,
    scorer: TopicScorer,
    mask: np.ndarray,
    scratch_handle: Handle[top_k.Scratch],
    results: top_k.BatchResults,
) -> None:
    """Merge each query's top k into `results`."""
    (source, documents, row_order, excluded), scratch = scorer.value, scratch_handle.value
    topics, smoothing = source.topics, source.smoothing
    k, document_count = results.rows.shape[1], len(documents.segment_rows)
    for query_index in range(len(batch.ends)):
        query = get_batch_query(batch, query_index)
        query_table = scoring.build_query_table(query, topics, smoothing)
        min_bound = top_k.get_min_result_score(results, query_index)
        uses_bounds = k < document_count // 2 or min_bound > top_k.MIN_FINITE_BOUND
        tiles = scratch.tiles
        if uses_bounds:
            tiles = tiles[: fill_bounds(scratch.bounds, tiles, min_bound, query, query_table, source)]
        else:  # Bounds would prune too little, so select every document.
            top_k.list_all_tiles(tiles)
            for offset in range(0, len(scratch.bounds), LANES):
                store(scratch.bounds, offset, -top_k.MIN_FINITE_BOUND)
        top_k.exclude_documents(scratch.bounds, tiles, document_count, excluded, mask, documents.segment_rows)

        term_counts = np.zeros(len(query_table) * LANES + 1, np.uint32)
        can_screen = uses_bounds and len(query_table) >= screening.MIN_GROUP_COUNT
        head, head_table, tail_bounds = query, query_table, np.empty(0, np.float32)
        candidate_count, threshold = np.int64(0), top_k.INITIAL_THRESHOLD
        while True:
            start = candidate_count
            candidate_count, threshold = top_k.select_candidates(
                scratch, tiles, start, threshold, k, min_bound, _CANDIDATES_PER_HIT
            )
            if candidate_count == start:
                break
            stop = candidate_count
            if can_screen and start > 2 * k + document_count // screening.ROWS_PER_CANDIDATE:
                if not len(tail_bounds):
                    head, tail = screening.split_query(query, source.tables)
                    head_table = scoring.build_query_table(head, topics, smoothing)
                    tail_bounds = np.empty(len(scratch.bounds), np.float32)
                    fill_bounds(tail_bounds, scratch.tiles.copy(), top_k.MIN_FINITE_BOUND, tail, query_table, source)
                _score_candidates(documents, head, head_table, smoothing, term_counts, scratch, start, stop)
                min_score = max(min_bound, top_k.compute_min_competitive_score(scratch, start, k))
                margin = top_k.compute_rounding_margin(len(query.weights), sum(query.weights))
                stop = screening.partition_candidates(scratch, start, stop, tail_bounds, min_score - margin)
            _score_candidates(documents, query, query_table, smoothing, term_counts, scratch, start, stop)
        top_k.collect_top_k(scratch, candidate_count, documents.segment_rows, row_order, results, query_index)


@kernel
def score_topics(
    query: QueryTerms, scorer: TopicScorer, scratch_handle: Handle[top_k.Scratch], rows: np.ndarray
) -> np.ndarray:
    """Return the scores of the distinct segment rows `rows`."""
    (source, documents, _, _), scratch = scorer.value, scratch_handle.value
    query_table = scoring.build_query_table(query, source.topics, source.smoothing)
    for index, row in enumerate(rows):
        scratch.candidates[index] = source.model_rows[row]
    term_counts = np.zeros(len(query_table) * LANES + 1, np.uint32)
    _score_candidates(documents, query, query_table, source.smoothing, term_counts, scratch, np.int64(0), len(rows))
    return scratch.scores[: len(rows)].copy()
