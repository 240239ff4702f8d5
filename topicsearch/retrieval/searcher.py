"""`Searcher`, the search entry point of the command line, Python and HTTP."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from itertools import batched, chain
from typing import Any, Unpack, overload

import numpy as np

from topicsearch.errors import InputError, QuerySyntaxError
from topicsearch.indexing.index import Index, resolve_index
from topicsearch.readers.queries import MAX_QUERY_CHARACTERS
from topicsearch.retrieval import rankers
from topicsearch.retrieval.context import SearchContext
from topicsearch.retrieval.customization.adjustments import (
    ADJUSTMENT_KEYWORDS,
    ScoringOptions,
    SearchSettings,
    pop_adjustments,
)
from topicsearch.retrieval.customization.explanation import add_adjustments
from topicsearch.retrieval.customization.prior import read_field_prior
from topicsearch.retrieval.customization.weighted_query import QueryInput, format_weighted_query, plan_weighted_query
from topicsearch.retrieval.docid_lookup import DocumentIds, find_row, find_rows
from topicsearch.retrieval.examples import Examples, resolve_examples
from topicsearch.retrieval.filtering.conditions import FilterSpec, parse_filter
from topicsearch.retrieval.filtering.masks import compute_filter_mask
from topicsearch.retrieval.filtering.selection import get_value_columns
from topicsearch.retrieval.filtering.sorting import parse_sort
from topicsearch.retrieval.hits import Hits
from topicsearch.retrieval.model_store.model import Model
from topicsearch.retrieval.operators.lexicon import Lexicon
from topicsearch.retrieval.operators.match_set import MatchSet
from topicsearch.retrieval.operators.matcher import Matcher
from topicsearch.retrieval.operators.planner import plan_query
from topicsearch.retrieval.operators.synonyms import SynonymSource, load_synonyms
from topicsearch.retrieval.parameters import (
    DEFAULT_MODEL,
    PARAMETERS,
    RANKERS,
    RankingParameters,
    resolve_ranking,
)
from topicsearch.retrieval.passages.matchers import DocumentMatcher, PassageMatcher
from topicsearch.retrieval.presentation.explanation import Explanation, explain_hits
from topicsearch.retrieval.presentation.snippets import Snippet, extract_snippets
from topicsearch.retrieval.presentation.surface_forms import SurfaceForms
from topicsearch.retrieval.query import Query
from topicsearch.retrieval.rankers.base import Ranker
from topicsearch.retrieval.search_steps import SearchOptions, score_documents, search_queries
from topicsearch.util.threads import resolve_thread_count
from topicsearch.util.validation import validate_integer, validate_keywords

_MAX_BATCH_SIZE = 64
_COMMON_KEYWORDS = dict.fromkeys(
    [*PARAMETERS, *ADJUSTMENT_KEYWORDS, "hits", "operators", "synonyms", "filter", "sort", "offset"]
)
_SEARCH_KEYWORDS = _COMMON_KEYWORDS | dict.fromkeys(["query", "like", "unlike", "facet", "facet_limit", "passages"])
_BATCH_KEYWORDS = _COMMON_KEYWORDS | dict.fromkeys(["threads", "facet", "facet_limit", "passages"])
_SCORE_KEYWORDS = dict.fromkeys(
    [*PARAMETERS, "prior", "prior_weight", "like", "unlike", "operators", "synonyms", "filter"]
)

type _QueryItem = tuple[object, QueryInput]  # (query id, query)


class Searcher:
    """A thread-safe searcher over the index as it was when the searcher was created.

    Parameters
    ----------
    index : str, path-like or Index
        The index directory.
    name : str, default "default"
        The topic model's name.
    as_opened : bool, default False
        If `index` is an open `Index`, search that snapshot even if its directory has since changed.
    """

    def __init__(self, index: str | os.PathLike[str], name: str = DEFAULT_MODEL, *, as_opened: bool = False) -> None:
        self.index = index if as_opened and isinstance(index, Index) else resolve_index(index)
        self._context = context = SearchContext(self.index, name)
        self._get_ranker = cache(lambda ranker: rankers.load_ranker(ranker)(context))
        self._surface_forms = SurfaceForms(self.index)
        self._lexicon, self._matcher = (
            Lexicon(self.index),
            (DocumentMatcher if self.index.passage_size else Matcher)(self.index),
        )
        self._passage_matcher = PassageMatcher(self.index)
        self._get_field_prior = lru_cache(4)(partial(read_field_prior, self.index))

    @property
    def model(self) -> Model:
        """The topic model, opened on first use."""
        return self._context.model

    @property
    def default_ranker(self) -> str:
        """The ranker of a search that names none, which depends on the model."""
        return self._context.default_ranker

    @property
    def rankers(self) -> tuple[str, ...]:
        """The rankers that the model supports. One from index format 1 lacks "topic-plus" until it is refitted."""
        return RANKERS[RANKERS.index(self.default_ranker) :]

    def search(
        self,
        query: QueryInput = "",
        hits: int = 10,
        *,
        like: DocumentIds | None = None,
        unlike: DocumentIds | None = None,
        operators: bool = False,
        synonyms: SynonymSource | None = None,
        filter: FilterSpec | None = None,
        sort: str | None = None,
        offset: int = 0,
        facet: str | Iterable[str] | None = None,
        facet_limit: int | None = None,
        passages: bool = False,
        **settings: Unpack[SearchSettings],
    ) -> Hits:
        """Return the top documents for a query, with ties in order of docid.

        Parameters
        ----------
        query : str or mapping, default ""
            The query text, or {word or term id: weight}. If it is empty, `filter`, `sort` or `facet` lists documents,
            with the score 0.
        hits : int, default 10
            The maximum number of hits for a query.
        like, unlike : str or iterable of str, optional
            The docids of relevant and of non-relevant documents, for relevance feedback. `like` works with or without
            `query`. Both are excluded from the hits.
        operators : bool, default False
            Whether `query` has phrases, +, -, AND, OR, NOT, parentheses, prefixes and field clauses, or is plain text.
        synonyms : str or path-like, optional
            A synonym file in Solr's format.
        filter : mapping, optional
            By field, a value, a list of alternative values, or bounds such as {"gte": 2000, "lt": 2010}. A hit must
            pass every field, by any item if the record has a list.
        sort : str, optional
            "FIELD" or "FIELD:desc", to order the matching documents by that field instead of by score.
        offset : int, default 0
            The number of hits to skip.
        facet : str or iterable of str, optional
            Fields whose values are counted over the matching documents, for `Hits.facets`.
        facet_limit : int, optional
            The number of values to keep for each facet, the most frequent first. The default is all.
        passages : bool, default False
            On an index with `passage_size`, return passages, instead of each document once with its best passage.
        **settings
            ranker : {"topic-plus", "topic", "ql", "bm25"}, default `default_ranker`
                The scoring function. `k1` or `b` alone selects "bm25".
            mu : float, default 1000
                The Dirichlet prior μ. Except under "topic-plus", `feedback` and `like` derive its default from the mean
                document length.
            lambda_ : float, default 0.7
                The weight λ of the document language model, against the topic model.
            k1, b : float, default 0.9 and 0.4
                BM25's term frequency saturation and length normalisation.
            feedback, rm3 : bool, default False
                Expand the query from its top documents, by one of the two methods.
            fb_docs, fb_terms : int, default 20, or 10 with `rm3`
                The numbers of feedback documents and of expansion terms. Several documents in `like` give 50 terms,
                and `feedback` under "topic-plus" gives 40.
            original_query_weight : float, default 0.8
                The original query's weight in the expanded query. The default is 0.55 for `feedback` under
                "topic-plus", 0.7 with several documents in `like`, and 0.5 with `rm3`.
            prior : array of shape (document_count,) or str, optional
                A number to add to each document's score: by row, or from a number field as "FIELD" or "FIELD:log".
            prior_weight : float, default 1
                The factor of `prior`.
            rescore : callable, optional
                A function from a query's `Candidates` to their new scores.
            rescore_depth : int, default 1000
                The number of candidates for `rescore`, or `offset` + `hits` if that is more.

        Returns
        -------
        Hits

        Raises
        ------
        QuerySyntaxError
            With `operators`, if the query is malformed or over a limit. It is an `InputError` with a `position`.
        """
        validate_keywords(settings, _SEARCH_KEYWORDS)
        examples = None if like is None and unlike is None else resolve_examples(self.index, like, unlike)
        text = self._get_text(query)
        options = self._resolve_options(
            settings, examples, text, operators, synonyms, filter, hits, sort, offset, facet, facet_limit, passages
        )
        return search_queries(options, [self._build_query(query, text, options, examples)])[0]

    def score(
        self,
        query: QueryInput,
        docids: DocumentIds,
        *,
        like: DocumentIds | None = None,
        unlike: DocumentIds | None = None,
        operators: bool = False,
        synonyms: SynonymSource | None = None,
        filter: FilterSpec | None = None,
        **settings: Unpack[ScoringOptions],
    ) -> np.ndarray:
        """Return the scores that `search` gives to some documents, without ranking the collection.

        Parameters
        ----------
        query : str or mapping
            As for `search`.
        docids : iterable of str
            The documents. An unknown id raises `UnknownDocumentError`, an `InputError`.
        like, unlike, operators, synonyms, filter
            As for `search`. A document that they exclude scores −∞.
        **settings
            As for `search`, except `rescore`.

        Returns
        -------
        ndarray of float64, shape (len(docids),)
            In the order of `docids`. An empty document scores −∞, or 0 under BM25. A query without a known word
            scores 0.
        """
        validate_keywords(settings, _SCORE_KEYWORDS)
        examples = None if like is None and unlike is None else resolve_examples(self.index, like, unlike)
        text, rows = self._get_text(query), find_rows(self.index, docids)
        options = self._resolve_options(settings, examples, text, operators, synonyms, filter)
        return score_documents(options, self._build_query(query, text, options, examples), rows)

    def get_document(self, docid: str) -> dict[str, Any]:
        """Return a document's record, as `Hit.fields` does.

        Parameters
        ----------
        docid : str
            The document's id. An unknown one raises `UnknownDocumentError`, an `InputError`.

        Returns
        -------
        dict
            The fields, with typed values.
        """
        return self.index.get_fields(find_row(self.index, str(docid)))

    def explain(self, hits: Hits) -> list[Explanation]:
        """Split each hit's score into parts that sum to it.

        Parameters
        ----------
        hits : Hits
            A result of this searcher.

        Returns
        -------
        list of Explanation
        """
        ranker = self._get_ranker(hits.query.ranking.ranker)
        explanations = explain_hits(ranker, self._surface_forms, hits)
        return add_adjustments(ranker, hits, explanations) if hits.is_adjusted else explanations

    def get_snippets(self, hits: Hits) -> list[Snippet]:
        """Extract the part of each hit's text that has the most query words.

        Parameters
        ----------
        hits : Hits
            A result of this searcher.

        Returns
        -------
        list of Snippet
            Each has `text`, the offsets of its `matches`, and `highlight(before, after)`.
        """
        return extract_snippets(hits)

    def get_ranker(self, name: str) -> Ranker:
        """Return this searcher's instance of the ranker `name`."""
        return self._get_ranker(name)

    def get_topic_words(self, topic: int) -> list[str]:
        """Return the surface forms of the most probable terms of the topic with index `topic`."""
        return self._surface_forms.get_words(self.model.get_top_terms(topic))

    @overload
    def batch_search(  # type: ignore[overload-overlap]
        self,
        queries: Mapping[str, QueryInput],
        hits: int = 10,
        threads: int | None = None,
        *,
        operators: bool = False,
        synonyms: SynonymSource | None = None,
        filter: FilterSpec | None = None,
        sort: str | None = None,
        offset: int = 0,
        facet: str | Iterable[str] | None = None,
        facet_limit: int | None = None,
        passages: bool = False,
        **settings: Unpack[SearchSettings],
    ) -> dict[str, Hits]: ...
    @overload
    def batch_search(
        self,
        queries: Iterable[QueryInput],
        hits: int = 10,
        threads: int | None = None,
        *,
        operators: bool = False,
        synonyms: SynonymSource | None = None,
        filter: FilterSpec | None = None,
        sort: str | None = None,
        offset: int = 0,
        facet: str | Iterable[str] | None = None,
        facet_limit: int | None = None,
        passages: bool = False,
        **settings: Unpack[SearchSettings],
    ) -> list[Hits]: ...
    def batch_search(
        self,
        queries: Iterable[QueryInput],
        hits: int = 10,
        threads: int | None = None,
        *,
        operators: bool = False,
        synonyms: SynonymSource | None = None,
        filter: FilterSpec | None = None,
        sort: str | None = None,
        offset: int = 0,
        facet: str | Iterable[str] | None = None,
        facet_limit: int | None = None,
        passages: bool = False,
        **settings: Unpack[SearchSettings],
    ) -> dict[str, Hits] | list[Hits]:
        """Search for many queries in parallel.

        Parameters
        ----------
        queries : mapping of str to str, or iterable of str
            The queries, as for `search`, with or without ids.
        hits : int, default 10
            The maximum number of hits for a query.
        threads : int, optional
            The thread count; by default, one for each core.
        operators, synonyms, filter, sort, offset, facet, facet_limit, passages
            As for `search`.
        **settings
            As for `search`.

        Returns
        -------
        dict of str to Hits, or list of Hits
            A dict if `queries` is a mapping.
        """
        if isinstance(queries, str):
            raise InputError("`queries` must be a list or a dict, not str; use `search` for one query")
        validate_keywords(settings, _BATCH_KEYWORDS)
        options = self._resolve_options(
            settings, None, "", operators, synonyms, filter, hits, sort, offset, facet, facet_limit, passages
        )
        items = list(queries.items() if isinstance(queries, Mapping) else enumerate(queries))
        with ThreadPoolExecutor(thread_count := resolve_thread_count(threads)) as pool:
            map_batches = pool.map if thread_count > 1 else map
            batch_results = map_batches(partial(self._search_batch, options), self._split_batches(items))
            results = list(chain.from_iterable(batch_results))
        return dict(zip(queries, results, strict=True)) if isinstance(queries, Mapping) else results

    def prepare_search(self, hits: int, **options: Any) -> RankingParameters:
        """Validate the arguments of a search, open the model if they need it, and return the resolved parameters."""
        if options.get("passages"):
            raise InputError("`passages` applies only to `search` and `batch_search`: a run lists each document once")
        self.batch_search([], hits, 1, **options)
        return self._resolve_ranking({key: options[key] for key in options.keys() & PARAMETERS}, False, True)

    def _resolve_ranking(self, settings: Mapping[str, Any], has_like: bool, has_query: bool) -> RankingParameters:
        try:
            return _build_cached_ranking(has_like, has_query, self._context.default_ranker, **settings)
        except TypeError:  # A value is unhashable.
            return _build_cached_ranking.__wrapped__(has_like, has_query, self._context.default_ranker, **settings)

    def _resolve_options(
        self,
        settings: Any,
        examples: Examples | None,
        text: str,
        operators: bool,
        synonyms: SynonymSource | None,
        filter: FilterSpec | None,
        hits: int = 1,
        sort: str | None = None,
        offset: int = 0,
        facet: str | Iterable[str] | None = None,
        facet_limit: int | None = None,
        passages: bool = False,
    ) -> SearchOptions:
        adjustments = None
        if settings and not ADJUSTMENT_KEYWORDS.keys().isdisjoint(settings):
            adjustments = pop_adjustments(self.index, settings, self._get_field_prior)
            if adjustments and sort is not None:
                raise InputError("`prior` and `rescore` have no effect with `sort`")
        has_like = examples is not None and len(examples.like_rows) > 0
        ranking = self._resolve_ranking(settings, has_like, not has_like or bool(text.strip()))
        if examples and (ranking.feedback or ranking.rm3):
            raise InputError("`unlike` is explicit feedback, so it does not combine with `feedback` or `rm3`")
        if type(hits) is not int or type(offset) is not int or hits < 1 or offset < 0:
            validate_integer("hits", hits, 1)
            validate_integer("offset", offset, 0)
        if operators not in (True, False):
            raise InputError(f"`operators` must be True or False, not {operators!r}")
        if passages not in (True, False):
            raise InputError(f"`passages` must be True or False, not {passages!r}")
        if passages and not self.index.passage_size:
            raise InputError("`passages` needs an index of passages; build one with `index(passage_size=N)`")
        facet_fields = [] if facet is None else _parse_facet_fields(facet)
        if facet_limit is not None:
            validate_integer("facet_limit", facet_limit, 1)
        parsed_filter, parsed_sort = parse_filter(filter), None if sort is None else parse_sort(sort)
        if parsed_sort:
            list(get_value_columns(self.index, parsed_sort.field, "sort by"))  # Validates the field.
        return SearchOptions(
            self._get_ranker(ranking.ranker),
            ranking,
            int(offset) + int(hits),
            int(offset),
            operators,
            None if synonyms is None else self._lexicon.get_synonym_map(load_synonyms(synonyms)),
            compute_filter_mask(self.index, parsed_filter) if parsed_filter else None,
            parsed_sort,
            facet_fields,
            facet_limit,
            adjustments,
            passages,
        )

    def _get_text(self, query: QueryInput) -> str:
        """Validate `query`, and return its text."""
        if not isinstance(query, str):
            if not isinstance(query, Mapping):
                raise InputError(f"the query must be a str or a dict of weights, not {type(query).__name__}")
            query = format_weighted_query(self.index, query)
        if len(query) > MAX_QUERY_CHARACTERS:
            raise InputError(f"the query has {len(query):,} characters; the limit is {MAX_QUERY_CHARACTERS:,}")
        return query

    def _build_query(
        self, source: QueryInput, text: str, options: SearchOptions, examples: Examples | None = None
    ) -> Query:
        plan = None
        if not isinstance(source, str):
            if options.operators:
                raise InputError("`operators` needs query text, not a dict of weights")
            plan = plan_weighted_query(self._lexicon, source, options.synonyms)
            sequence, weights = tuple(plan.sequence), plan.weights
        elif options.operators or options.synonyms:
            plan = plan_query(self._lexicon, text, options.operators, options.synonyms)
            sequence, weights = tuple(plan.sequence), plan.weights
        else:  # Plain text needs a plan only for `total` and for reports, so it is made on demand.
            sequence, weights = tuple(map(self._lexicon.find_term_id, self.index.analyze(text))), {}
            for term_id in sequence:
                weights[term_id] = weights.get(term_id, 0) + 1
            weights.pop(-1, None)
        matcher = self._passage_matcher if options.passages else self._matcher
        matches = MatchSet(self._lexicon, matcher, text, plan, options.filter_mask, examples, weights)
        ranking = options.ranking
        # BM25 returns only matches, but a prefix or a synonym has terms that other documents have too.
        is_lexical = ranking.ranker == "bm25" and not (ranking.feedback or ranking.rm3 or matches.has_like)
        mask = None if matches.is_required else matches.mask if is_lexical and plan else matches.allowed_mask
        query = Query(
            text,
            ranking,
            np.fromiter(weights, np.int64),
            np.fromiter(weights.values(), np.float64),
            sequence=sequence,
            mask=mask,
            rows=matches.candidate_rows if matches.is_required else None,
            matches=matches,
            rows_are_candidates=bool(matches.deferred_phrases),
        )
        return options.ranker.prepare_query(query)

    def _split_batches(self, items: list[_QueryItem]) -> Iterator[tuple[_QueryItem, ...]]:
        """Yield batches of `items`. Lucene analyzes their words here, so that no worker thread attaches to the JVM."""
        for batch in batched(items, min(len(items) // 16 + 1, _MAX_BATCH_SIZE), strict=False):
            self.index.load_analysis([self._get_text(query) for _, query in batch])
            yield batch

    def _search_batch(self, options: SearchOptions, batch: tuple[_QueryItem, ...]) -> list[Hits]:
        queries = []
        for query_id, query in batch:
            text = query if isinstance(query, str) else self._get_text(query)
            try:
                queries.append(self._build_query(query, text, options))
            except QuerySyntaxError as error:
                raise QuerySyntaxError(error.reason, error.offset, query_id) from None
        results = search_queries(options, queries)
        for hits in results:
            if options.operators or options.sort or options.facet_fields or hits.query.is_constrained:
                hits.query = hits.query._replace(mask=None, rows=None)
                hits.matches.release_arrays()
        return results


@lru_cache(64, typed=True)
def _build_cached_ranking(
    has_like: bool, has_query: bool, default_ranker: str, /, **settings: Any
) -> RankingParameters:
    return resolve_ranking(settings, has_like=has_like, has_query=has_query, default_ranker=default_ranker)


def _parse_facet_fields(facet: str | Iterable[str]) -> list[str]:
    fields = list(facet) if isinstance(facet, Iterable) and not isinstance(facet, str) else [facet]
    if not all(isinstance(field, str) for field in fields):
        raise InputError(f"`facet` must be a field name or a list of them, not {facet!r}")
    return list(dict.fromkeys(fields))
