"""Operators, paging, exports, reranking, fusion, compaction and their routes, each beside a peer or a baseline.

Needs TOPICSEARCH_COLLECTIONS. The inputs are those of `benchmarks.speed.wide`, and --work can be shared with it. A
baseline is the nearest call of ours that lacks the feature. Times are medians in milliseconds, on one thread; the two
sides take turns on each argument, after a warm-up pass.
"""

import argparse
import csv
import io
import random
import shutil
import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import tantivy

import topicsearch as ts
from benchmarks.common.server import SERVE, start_server
from benchmarks.common.timing import time_call
from benchmarks.speed.wide import (
    INPUTS,
    QUERY_COUNT,
    Row,
    prepare_input,
    print_rows,
    sample_queries,
    time_requests,
)

DEPTH, PAGE_OFFSET, PASSAGE_SIZE, PREFIX_LENGTH, SYNONYM_RULE_COUNT = 1000, 100, 100, 4, 1000
MAX_PASSAGE_INDEX_DOCUMENTS = 20_000


class Workload(NamedTuple):
    directory: Path  # has the index `ours`, and `scratch` for temporary files
    searcher: ts.Searcher
    texts: list[str]
    queries: list[str]
    docids: list[str]


def compare_calls(label: str, ours: Callable, peer_name: str, peer: Callable, arguments: Sequence) -> Row:
    for argument in arguments:
        ours(argument), peer(argument)
    timings = [(time_call(ours, argument), time_call(peer, argument)) for argument in arguments]
    our_seconds, peer_seconds = map(statistics.median, zip(*timings, strict=True))
    return label, our_seconds, peer_name, peer_seconds


def make_search_call(searcher: ts.Searcher, **options: Any) -> Callable[[str], object]:
    return lambda query: searcher.search(query, **options).docids


def build_tantivy_index(texts: list[str]) -> tantivy.Index:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("id", stored=True, tokenizer_name="raw")
    builder.add_text_field("contents", stored=True, tokenizer_name="en_stem")
    builder.add_integer_field("part", stored=True, fast=True)
    index = tantivy.Index(builder.build())
    writer = index.writer(1_000_000_000, 1)
    for number, text in enumerate(texts):
        writer.add_document(tantivy.Document(id=f"d{number}", contents=text, part=number % 10))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    return index


def time_beside_tantivy(workload: Workload) -> Iterator[Row]:
    _, searcher, texts, queries, docids = workload
    index, make_call = build_tantivy_index(texts), partial(make_search_call, searcher, ranker="bm25")
    peer, stopwords = index.searcher(), set(searcher.index.analysis.stopwords)
    queries = [" ".join(word for word in query.lower().split() if word not in stopwords) or query for query in queries]

    def search_peer(query: str, **options: Any) -> object:
        return peer.search(index.parse_query(query, ["contents"]), 10, count=False, **options).hits

    def search_peer_prefix(query: str) -> object:
        return peer.search(tantivy.Query.regex_query(index.schema, "contents", f"{query[:-1]}.*"), 10).hits

    def get_peer_document(docid: str) -> object:
        ((_, address),) = peer.search(tantivy.Query.term_query(index.schema, "id", docid), 1, count=False).hits
        return peer.doc(address).to_dict()

    prefixes = [f"{word[:PREFIX_LENGTH].lower()}*" for word in sample_queries(texts, 1)]
    scattered_docids = [f"d{number}" for number in random.Random(0).sample(range(len(texts)), min(len(texts), 2000))]
    for label, ours, theirs, arguments in [
        ("get_document, again", searcher.get_document, get_peer_document, docids),  # tantivy caches their blocks.
        ("get_document", searcher.get_document, get_peer_document, scattered_docids),
        ("sort, bm25", make_call(sort="part:desc"), partial(search_peer, order_by_field="part"), queries),
        ("offset, bm25", make_call(offset=PAGE_OFFSET), partial(search_peer, offset=PAGE_OFFSET), queries),
        ("prefix, bm25", make_call(operators=True), search_peer_prefix, prefixes),
    ]:
        yield compare_calls(label, ours, "tantivy", theirs, arguments)


def write_synonyms(workload: Workload) -> Path:
    """Write rules of three distinct random words, and one for the longest word of each query."""
    vocabulary = sorted({word for text in workload.texts[:20_000] for word in text.lower().split() if word.isalpha()})
    words = random.Random(0).sample(vocabulary, 3 * SYNONYM_RULE_COUNT)
    words[:QUERY_COUNT] = [max(query.split(), key=len) for query in workload.queries]
    path = workload.directory / "scratch" / "synonyms.txt"
    path.write_text("".join(f"{', '.join(words[n::SYNONYM_RULE_COUNT])}\n" for n in range(SYNONYM_RULE_COUNT)), "utf-8")
    return path


def time_search_options(workload: Workload) -> Iterator[Row]:
    directory, searcher, texts, queries, docids = workload
    make_call, search = partial(make_search_call, searcher), make_search_call(searcher)
    for label, options in {
        "sort": {"sort": "part:desc"},
        "offset": {"offset": PAGE_OFFSET},
        "synonyms": {"synonyms": write_synonyms(workload)},
    }.items():
        yield compare_calls(label, make_call(**options), "search", search, queries)
    search_prefix = make_call(operators=True)
    words = sample_queries(texts, 1)
    yield compare_calls("prefix", lambda word: search_prefix(f"{word[:PREFIX_LENGTH]}*"), "search", search, words)
    yield compare_calls("unlike", make_call(unlike=docids[:3]), "like", make_call(like=docids[:3]), queries)

    candidates = {query: searcher.search(query, DEPTH, ranker="ql").docids.tolist() for query in queries}
    deep_search = make_call(hits=DEPTH)
    yield compare_calls("score", lambda query: searcher.score(query, candidates[query]), "search", deep_search, queries)

    records = [{"id": number, "text": text} for number, text in enumerate(texts[:MAX_PASSAGE_INDEX_DOCUMENTS])]
    whole, split = (
        ts.Searcher(ts.build_index(records, directory / "scratch" / f"passages-{size}", passage_size=size))
        for size in (None, PASSAGE_SIZE)
    )
    for label, passages in ("best passages, bm25", False), ("passages, bm25", True):
        ours = make_search_call(split, ranker="bm25", passages=passages)
        yield compare_calls(label, ours, "search of whole documents", make_search_call(whole, ranker="bm25"), queries)


def time_exports(workload: Workload) -> Iterator[Row]:
    def write_fields(hits: Any) -> None:
        csv.writer(io.StringIO()).writerows(hit.fields.values() for hit in hits)

    results = workload.searcher.batch_search(workload.queries[:10], 100, 1)
    yield compare_calls("to_csv, 100 hits", lambda hits: hits.to_csv(), "csv.writer", write_fields, results)
    yield compare_calls("to_ris, 100 hits", lambda hits: hits.to_ris(), "csv.writer", write_fields, results)


def time_runs(workload: Workload) -> Iterator[Row]:
    import ranx

    index, scratch = workload.directory / "ours", workload.directory / "scratch"
    texts = [query for seed in range(2) for query in sample_queries(workload.texts, 8, seed)]
    queries = {str(number): text for number, text in enumerate(texts) if workload.searcher.search(text, ranker="bm25")}
    runs = [ts.run(index, queries, scratch / f"{ranker}.run", ranker=ranker, threads=1) for ranker in ("bm25", "ql")]
    outputs = [scratch / "output.run"] * 2

    def fuse_with_ranx(output: Path) -> None:
        fused = ranx.fuse([ranx.Run.from_file(str(run), "trec") for run in runs], norm=None, method="rrf")
        fused.save(str(output), "trec")

    rerank, run = partial(ts.rerank, index, queries, runs[0], threads=1), partial(ts.run, index, queries, threads=1)
    yield compare_calls(f"rerank, {len(queries)} queries", rerank, "run", run, outputs)
    yield compare_calls(f"fuse, {len(queries)} queries", partial(ts.fuse, runs), "ranx", fuse_with_ranx, outputs)


def time_compaction(workload: Workload) -> Iterator[Row]:
    scratch = workload.directory / "scratch"
    index = shutil.copytree(workload.directory / "ours", scratch / "compacted")
    ts.add(index, [{"id": f"new{number}", "contents": text} for number, text in enumerate(workload.texts[:10])])
    ts.delete(index, workload.docids)
    seconds = time_call(partial(ts.compact, index, threads=1))
    rebuild = partial(ts.build_index, workload.directory / "input", scratch / "rebuilt", threads=1)
    yield "compact, with a model", seconds, "index, without one", time_call(rebuild)


def time_routes(workload: Workload) -> Iterator[Row]:
    directory, _, _, queries, docids = workload

    def list_search_targets(template: str = "{}", **parameters: object) -> list[str]:
        return [f"/v1/ours/search?{urlencode({'query': template.format(query), **parameters})}" for query in queries]

    def list_page_targets(route: str, **body: object) -> list[tuple[str, dict]]:
        return [(f"/v1/page/{route}", {"query": query, **body}) for query in queries]

    cases = {
        "search, phrase": list_search_targets('"{}"', operators=True),
        "search, facet": list_search_targets(facet="part"),
        "search, sort": list_search_targets(sort="part:desc"),
        "search, offset": list_search_targets(offset=PAGE_OFFSET),
        "search, fields": list_search_targets(fields=True),
        "search, unlike": list_search_targets(unlike=docids[0]),
        "page/configuration": [("/v1/page/configuration", {})] * QUERY_COUNT,
        "page/results": list_page_targets("results"),
        "page/results, compare": list_page_targets("results", compare=True),
        "page/explanations": list_page_targets("explanations"),
        "page/document": [("/v1/page/document", {"docid": docid}) for docid in docids],
        "page/topic-list": list_page_targets("topic-list"),
        "page/topic": [("/v1/page/topic", {"topic": topic}) for topic in range(QUERY_COUNT)],
        "page/export, 100 hits": list_page_targets("export", format="csv", hits=100),
    }
    with start_server(*SERVE, "--index", directory / "ours") as (port, _):
        for label, targets in cases.items():
            baseline = time_requests(port, list_search_targets())
            yield f"HTTP {label}", time_requests(port, targets), "HTTP search", baseline


GROUPS = {
    "tantivy": time_beside_tantivy,
    "options": time_search_options,
    "exports": time_exports,
    "runs": time_runs,
    "compaction": time_compaction,
    "routes": time_routes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    args = parser.parse_args()
    for name in args.inputs:
        directory, texts = prepare_input(args.work, name)
        if not (directory / "ours").exists():
            ts.fit(ts.build_index(directory / "input", directory / "ours"), chains=1)
        docids = [f"d{number * len(texts) // QUERY_COUNT}" for number in range(QUERY_COUNT)]
        workload = Workload(directory, ts.Searcher(directory / "ours"), texts, sample_queries(texts, 8), docids)
        print_rows(name, len(texts), [row for group in args.groups for row in GROUPS[group](workload)])


if __name__ == "__main__":
    main()
