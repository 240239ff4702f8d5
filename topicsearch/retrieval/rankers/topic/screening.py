"""A second, tighter bound for long queries, whose first bounds can leave a large part of a segment to be scored.

The query is split into a *head*, the `LANES` terms whose bounds are loosest, and a *tail*. A candidate's exact score
for the head costs one group of the query table. If that plus its bound for the tail is too low, the rest is skipped.
"""

import numpy as np

from topicsearch.jit.decorators import internal_kernel, ir_inline
from topicsearch.jit.simd import LANES
from topicsearch.retrieval.execution.query_batch import QueryTerms
from topicsearch.retrieval.execution.top_k import Scratch
from topicsearch.retrieval.model_store.format import BoundTables
from topicsearch.retrieval.rankers.topic.query_bounds import get_table_row

MIN_GROUP_COUNT = 3  # With fewer groups, scoring the head saves too little.
ROWS_PER_CANDIDATE = 128  # Bounding the tail in this many rows costs about as much as scoring one candidate.
# The relative excess of a term's bound over its score, by the table that has the term.
_FINE_SLACK, _COARSE_SLACK, _BLOCK_SLACK = 1.0, 2.0, 4.0


@ir_inline
def split_query(query: QueryTerms, tables: BoundTables) -> tuple[QueryTerms, QueryTerms]:
    """Return the head of a query of over `LANES` terms, and the query with the head's weights set to 0."""
    slacks, tail_weights = np.empty(len(query.weights)), query.weights.copy()
    for index, stored_term_id in enumerate(query.stored_term_ids):
        table_row = get_table_row(tables, stored_term_id)
        slack = _BLOCK_SLACK if table_row < 0 else _FINE_SLACK if table_row < len(tables.fine_levels) else _COARSE_SLACK
        slacks[index] = slack * query.weights[index]
    head = QueryTerms(np.empty(LANES, np.int64), np.empty(LANES), np.empty(LANES))
    for lane in range(LANES):
        best = 0
        for index in range(len(slacks)):
            best = index if slacks[index] > slacks[best] else best
        head.stored_term_ids[lane], head.statistics[lane] = query.stored_term_ids[best], query.statistics[best]
        head.weights[lane], tail_weights[best], slacks[best] = query.weights[best], 0, -1
    return head, QueryTerms(query.stored_term_ids, tail_weights, query.statistics)


@internal_kernel
def partition_candidates(scratch: Scratch, start: int, stop: int, tail_bounds: np.ndarray, min_score: float) -> int:
    """Move the candidates that can reach `min_score` to the start of their range, and return the index after them.

    `scratch.scores[start:stop]` must have their scores for the head. Each becomes −∞.
    """
    for index in range(start, stop):
        candidate = scratch.candidates[index]
        scratch.candidates[index], scratch.candidates[start] = scratch.candidates[start], candidate
        start += scratch.scores[index] + tail_bounds[candidate] >= min_score
        scratch.scores[index] = -np.inf
    return start
