"""An end-to-end demonstration on the installed NumPy and SciPy docstrings."""

import logging
import os
import shlex
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from topicsearch.eval.evaluation import Scores, evaluate
from topicsearch.eval.qrels import Qrels, read_qrels
from topicsearch.retrieval.hits import Hits
from topicsearch.retrieval.parameters import TOPIC_RANKERS
from topicsearch.retrieval.searcher import Searcher
from topicsearch.util.table_format import format_table
from topicsearch.workflows.demo.corpus import read_docstring_documents
from topicsearch.workflows.demo.precompilation import precompile_in_background
from topicsearch.workflows.fitting.fit import fit
from topicsearch.workflows.index.build import build_index
from topicsearch.workflows.runs.query_sources import load_queries

logger = logging.getLogger(__name__)

_HIT_COUNT = 10
_RUN_DEPTH = 1000
_MEASURES = ("MAP", "P@10", "DG")
_TITLE_WIDTH = 44


class ExampleHit(NamedTuple):
    """A hit of the example search, with its judgment and whether it contains a query term."""

    rank: int
    docid: str
    title: str
    relevant: bool
    has_query_term: bool


@dataclass(frozen=True)
class DemoResult:
    """The result of `demo`. Its `str` is the report.

    Attributes
    ----------
    document_count, chain_count : int
        The sizes of the index and of the ensemble.
    query : str
        The example search's query.
    hits : list of ExampleHit
        Its top hits.
    scores : dict of str to Scores
        Each ranker's scores on all queries.
    index : Path or None
        The index directory, unless it was temporary.
    """

    document_count: int
    chain_count: int
    query: str
    hits: list[ExampleHit]
    scores: dict[str, Scores]
    index: Path | None

    def __str__(self) -> str:
        summary = f"{self.document_count:,} NumPy and SciPy docstrings, {self.chain_count} GD-LDA chains."
        return "\n\n".join([summary, *self._format_search(), *self._format_comparison(), self._format_next_steps()])

    def _format_search(self) -> list[str]:
        rows = [
            (
                hit.rank,
                "yes" * hit.relevant,
                hit.docid + " *" * _is_relevant_without_query_term(hit),
                textwrap.shorten(hit.title, _TITLE_WIDTH, placeholder=" ..."),
            )
            for hit in self.hits
        ]
        footnote = "* Relevant, yet it shares no word with the query: keyword matching cannot find it."
        table = format_table(["rank", "relevant", "docid", "title"], rows)
        return [f"Search: {self.query}", table, *[footnote] * any(map(_is_relevant_without_query_term, self.hits))]

    def _format_comparison(self) -> list[str]:
        query_count = len(self.scores["bm25"].per_query[_MEASURES[0]])
        return [
            format_table(
                ["ranker", *_MEASURES], [[name, *row.values()] for name, row in self.scores.items()], digits=3
            ),
            f"An illustration, not evidence: {query_count} queries, with model-labelled and incomplete judgments.\n"
            "bm25 and ql (query likelihood) match words; topic blends ql with the model, and topic-plus,\n"
            "the default, adds phrases and similar documents. DG is nDCG@10.",
        ]

    def _format_next_steps(self) -> str:
        directory = shlex.quote(str(self.index or "demo-index"))
        steps = [
            *[f"topicsearch demo --index {directory}    # keep this index"] * (self.index is None),
            f'topicsearch search --index {directory} "smooth a noisy signal" --explain',
            f"topicsearch inspect --index {directory} --html topics.html",
            "topicsearch index --input YOUR_FILES --index mine && topicsearch fit --index mine",
        ]
        return "\n  ".join(["Try next:", *steps])


def demo(index: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> DemoResult:
    """Index NumPy's and SciPy's docstrings, fit the default model, and compare the rankers.

    Parameters
    ----------
    index : str or path-like, optional
        The directory in which to keep the index; by default, a temporary one.
    overwrite : bool, default False
        Whether to replace an existing index in `index`.

    Returns
    -------
    DemoResult
    """
    queries, qrels = load_queries(_find_data_file("demo-queries.tsv")), read_qrels(_find_data_file("demo-qrels.txt"))
    with (
        TemporaryDirectory(prefix="topicsearch-demo-", ignore_cleanup_errors=True) as temporary_directory,
        precompile_in_background(Path(temporary_directory, "precompilation")) as wait_for_kernels,
    ):
        directory = Path(temporary_directory, "index") if index is None else index
        logger.info("Reading the docstrings")
        unfitted_index = build_index(read_docstring_documents(), directory, overwrite=overwrite)
        # These rankers need no model. Running them first overlaps their compilation with the subprocess's.
        searcher = Searcher(unfitted_index)
        runs = {ranker: searcher.batch_search(queries, _RUN_DEPTH, ranker=ranker) for ranker in ("bm25", "ql")}
        model = fit(directory)
        wait_for_kernels()
        searcher = Searcher(model.index)
        for ranker in reversed(TOPIC_RANKERS):
            runs[ranker] = searcher.batch_search(queries, _RUN_DEPTH, ranker=ranker)
        query, hits = _select_example_search(searcher, queries, qrels)
        index_path = None if index is None else Path(index)
        return DemoResult(
            len(model.index.doc_ids), len(model.chains), query, hits, evaluate(qrels, runs, _MEASURES), index_path
        )


def _find_data_file(name: str) -> Path:
    """Return the path of qrels/`name`, which is inside the package in a wheel and beside it in a checkout."""
    return next(
        path for directory in Path(__file__).resolve().parents if (path := directory / "qrels" / name).is_file()
    )


def _select_example_search(
    searcher: Searcher, queries: Mapping[str, str], qrels: Qrels
) -> tuple[str, list[ExampleHit]]:
    """Return the query and hits with the best-ranked relevant hit that has no query term, else the first query's."""
    searches = [
        (queries[query_id], _build_example_hits(searcher, hits, qrels.get(query_id, {})))
        for query_id, hits in searcher.batch_search(queries, _HIT_COUNT).items()
    ]
    return min(
        searches,
        key=lambda search: next(
            (hit.rank for hit in search[1] if _is_relevant_without_query_term(hit)), _HIT_COUNT + 1
        ),
    )


def _build_example_hits(searcher: Searcher, hits: Hits, grades: Mapping[str, int]) -> list[ExampleHit]:
    match_counts = searcher.index.counts[hits.rows][:, hits.query.term_ids].sum(axis=1)
    return [
        ExampleHit(hit.rank, hit.docid, hit.title, grades.get(hit.docid, 0) > 0, bool(count))
        for hit, count in zip(hits, match_counts, strict=True)
    ]


def _is_relevant_without_query_term(hit: ExampleHit) -> bool:
    return hit.relevant and not hit.has_query_term
