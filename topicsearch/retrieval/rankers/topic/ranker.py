"""The topic ranker: the LDA-based document model of Wei and Croft (2006), for any θ and φ.

score = Σ_w log(λ·(tf + μ·p(w|C)) / (N_d + μ) + (1 − λ)·Σ_k θ_dk φ_kw)
"""

from functools import cache, lru_cache
from typing import ClassVar

import numpy as np

from topicsearch.jit.handles import create_handle
from topicsearch.retrieval.context import SearchContext
from topicsearch.retrieval.execution.query_batch import QueryBatch, QueryTerms
from topicsearch.retrieval.execution.segment_searcher import CACHE_SIZE, SegmentSearcher
from topicsearch.retrieval.execution.top_k import BatchResults
from topicsearch.retrieval.query import Query
from topicsearch.retrieval.rankers.coefficients import SmoothingParameters
from topicsearch.retrieval.rankers.language_model import MU_GRID, LanguageModel
from topicsearch.retrieval.rankers.topic.bound_rescaling import BoundRescaling
from topicsearch.retrieval.rankers.topic.query_bounds import BoundSource
from topicsearch.retrieval.rankers.topic.range_maxima import RangeMaxima
from topicsearch.retrieval.rankers.topic.search import TopicScorer, TopicSegmentArrays, score_topics, search_topics


class TopicRanker(LanguageModel):
    tuning_grid: ClassVar = {"mu": MU_GRID, "lambda_": (0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1)}
    uses_model = True

    def __init__(self, context: SearchContext) -> None:
        super().__init__(context)
        self._model = context.model
        self.layouts = self._model.layouts
        self._get_excluded_rows = cache(self._find_excluded_rows)
        self._get_scorer = lru_cache(CACHE_SIZE * len(context.segments))(self._build_scorer)

    def search(
        self, segment: SegmentSearcher, batch: QueryBatch, query: Query, mask: np.ndarray, results: BatchResults
    ) -> None:
        search_topics(batch, self._get_scorer(segment, self.get_smoothing(query)), mask, segment.scratch, results)

    def score_segment_rows(
        self, segment: SegmentSearcher, terms: QueryTerms, query: Query, segment_rows: np.ndarray
    ) -> np.ndarray:
        return score_topics(terms, self._get_scorer(segment, self.get_smoothing(query)), segment.scratch, segment_rows)

    def get_smoothing(self, query: Query) -> SmoothingParameters:
        return SmoothingParameters(query.ranking.effective_mu, float(query.ranking.lambda_))

    def compute_topic_probabilities(self, term_ids: np.ndarray, rows: np.ndarray) -> np.ndarray:
        theta, phi = self.read_factors(term_ids, rows)
        return theta @ phi

    def read_factors(self, term_ids: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the dense θ of `rows` and φ of `term_ids` that the scores use."""
        phi = self._model.fitted_topics.read_sparse_phi(self.index.terms.to_stored(term_ids))
        unsampled_probabilities = self.get_term_statistics(term_ids) * (phi.background == 0)
        return self._model.read_theta(self.layouts, rows).toarray(), phi.toarray() + unsampled_probabilities

    def _find_excluded_rows(self, segment: SegmentSearcher) -> np.ndarray:
        model_rows = self.layouts[segment.segment_number].model_rows
        return np.sort(model_rows[segment.is_excluded])

    def _build_scorer(self, segment: SegmentSearcher, smoothing: SmoothingParameters) -> TopicScorer:
        documents, model_rows, tables = layout = self.layouts[segment.segment_number]
        rescaling, block_ranges = BoundRescaling.from_layout(layout, smoothing), RangeMaxima.from_blocks(tables)
        # The first segment has no minimum score to prune by.
        prunes_tiles = segment.segment_number and smoothing == tables.smoothing
        ranges = block_ranges, RangeMaxima.from_tiles(tables) if prunes_tiles else block_ranges
        source = BoundSource(smoothing, rescaling, self._model.topics, tables, *ranges, segment.postings, model_rows)
        return create_handle(TopicSegmentArrays(source, documents, segment.row_order, self._get_excluded_rows(segment)))
