"""The documents that a query allows, and those that it matches."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from topicsearch.retrieval.examples import Examples
from topicsearch.retrieval.filtering.masks import build_row_mask, contains_rows
from topicsearch.retrieval.operators.conditions import AllOf, Condition, HasSequence, HasTerm, is_positive, negate
from topicsearch.retrieval.operators.lexicon import Lexicon
from topicsearch.retrieval.operators.matcher import Matcher
from topicsearch.retrieval.operators.plan import QueryPlan
from topicsearch.retrieval.operators.planner import plan_query
from topicsearch.util.csr import to_read_only


class MatchSet:
    """A document is *allowed* if it passes the filter and meets the query's constraints.

    It *matches* if it is allowed and has one of the query's bare words. That last condition is dropped if the query
    requires something or has no bare word. Each set is computed on first use.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        matcher: Matcher,
        text: str,
        plan: QueryPlan | None,
        filter_mask: np.ndarray | None,
        examples: Examples | None,
        term_ids: Iterable[int],
    ) -> None:
        """Without a `plan`, `text` is plain, has the terms `term_ids`, and is planned on demand."""
        self._term_ids = term_ids
        self.lexicon, self.matcher, self.text, self._plan = lexicon, matcher, text, plan
        self._filter_mask, self.has_filter = filter_mask, filter_mask is not None
        self.examples = examples  # They never match.
        self.constraint = plan.constraint if plan else None
        self.is_required = self.constraint is not None and is_positive(self.constraint)
        # The phrases that every match must have. A ranking need only test them on its top candidates.
        self.deferred_phrases: list[Condition] = []
        self._candidate_constraint = self.constraint
        if isinstance(self.constraint, AllOf) and not matcher.index.passage_size:
            phrases = [operand for operand in self.constraint.operands if _is_text_phrase(operand)]
            if phrases and HasTerm in map(type, self.constraint.operands):
                others = [operand for operand in self.constraint.operands if not _is_text_phrase(operand)]
                self.deferred_phrases, self._candidate_constraint = [*phrases], AllOf(others)

    @property
    def has_like(self) -> bool:
        return self.examples is not None and len(self.examples.like_rows) > 0

    @property
    def plan(self) -> QueryPlan:
        if self._plan is None:
            self._plan = plan_query(self.lexicon, self.text, False, None)
        return self._plan

    @cached_property
    def allowed_mask(self) -> np.ndarray | None:
        """Whether each stored row is allowed, or None for all. If `is_required`, it has only the filter."""
        if self.constraint is None or self.is_required:
            return self._filter_mask
        mask = ~self.matcher.compute_mask(negate(self.constraint))
        return mask if self._filter_mask is None else mask & self._filter_mask

    @cached_property
    def rows(self) -> np.ndarray:
        """The matching live rows, in ascending order. If `is_required`, no other row is allowed."""
        if not self.is_required:
            return self.lexicon.index.rows.to_live(np.flatnonzero(self.mask))
        return self._select_phrase_rows(self.candidate_rows) if self.deferred_phrases else self.candidate_rows

    @cached_property
    def candidate_rows(self) -> np.ndarray:
        """If `is_required`, the ascending live rows that match apart from `deferred_phrases`."""
        assert self._candidate_constraint is not None
        index, stored_rows = self.lexicon.index, self.matcher.find_rows(self._candidate_constraint).astype(np.int64)
        if self._filter_mask is not None:
            stored_rows = stored_rows.compress(self._filter_mask.take(stored_rows))
        rows = index.rows.to_live(stored_rows)
        if len(index.deleted):
            rows = rows[rows >= 0]
        return rows if self.examples is None else rows[~np.isin(rows, self.examples.excluded_rows)]

    def verify_candidates(self, rows: np.ndarray) -> np.ndarray:
        """Return whether each of `rows`, which are distinct `candidate_rows` in any order, matches."""
        return contains_rows(self._select_phrase_rows(np.sort(rows)), rows)

    def _select_phrase_rows(self, rows: np.ndarray) -> np.ndarray:
        row_map = self.lexicon.index.rows
        stored_rows = to_read_only(row_map.to_stored(rows).astype(np.uint32))
        for phrase in self.deferred_phrases:
            stored_rows = self.matcher.find_rows(phrase, stored_rows)
        return row_map.to_live(stored_rows.astype(np.int64))

    @cached_property
    def mask(self) -> np.ndarray:
        """Whether each stored row is live and matches."""
        index = self.lexicon.index
        if self.is_required:
            return build_row_mask(index, self.rows)
        if self._plan is None and self.text.strip():  # Plain text needs no more of a plan than its terms.
            mask = self.matcher.compute_mask(HasTerm(list(self._term_ids)))
        elif self.plan.bare_words:
            mask = self.matcher.compute_mask(self.plan.bare_words)
        else:
            mask = np.ones(index.rows.stored_size, bool)
        if self.allowed_mask is not None:
            mask &= self.allowed_mask
        mask[index.deleted] = False
        if self.examples:
            mask[index.rows.to_stored(self.examples.excluded_rows)] = False
        return mask

    @cached_property
    def count(self) -> int:
        if self.matcher.index.passage_size:
            return self.matcher.count_matches(self.rows)
        return len(self.rows) if self.is_required else int(np.count_nonzero(self.mask))

    def release_arrays(self) -> None:
        """Forget the computed sets, so that the results of a batch take no memory in proportion to the index."""
        for name in ("allowed_mask", "candidate_rows", "rows", "mask"):
            vars(self).pop(name, None)


def _is_text_phrase(condition: Condition) -> bool:
    return isinstance(condition, HasSequence) and not condition.is_keyword
