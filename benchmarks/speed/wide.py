"""The main commands, calls and HTTP routes, on two inputs that nothing was tuned on, beside a peer where one exists.

Needs TOPICSEARCH_COLLECTIONS and TOPICSEARCH_PYSERINI_PYTHON. `long` is AP's articles joined in tens, and `short` is
150,000 twelve-word pieces of the OHSUMED abstracts. Each has one chain of each default size.
Times are medians in milliseconds. `benchmarks.speed.features` has the remaining calls and routes.
"""

import argparse
import http.client
import itertools
import json
import os
import shutil
import statistics
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from tabulate import tabulate

import topicsearch as ts
from benchmarks.common.commands import TOPICSEARCH, get_pyserini_python, run_command
from benchmarks.common.corpora import CORPORA, get_collection_path
from benchmarks.common.pyserini import PYSERINI_INDEX
from benchmarks.common.server import HOST, SERVE, start_server
from benchmarks.common.timing import time_call, time_median_call
from benchmarks.speed import sampling
from benchmarks.speed.evaluation import IR_MEASURES
from benchmarks.speed.search import WARM_UP_SECONDS, Systems, Timer
from benchmarks.speed.serving import PYSERINI_SERVE
from topicsearch.readers.documents import read_documents
from topicsearch.topicmodels.ensemble import select_sampled_terms
from topicsearch.topicmodels.training.fold_in import fold_in

QUERY_COUNT, SWEEPS = 40, 100
Row = tuple[str, float, str, float | None]  # label, our seconds, the peer, and its seconds


def build_long_texts() -> list[str]:
    texts = [document.text for document in read_documents(get_collection_path(CORPORA["ap"][0]))]
    return [" ".join(texts[first : first + 10]) for first in range(0, len(texts), 10)]


def build_short_texts() -> list[str]:
    abstracts = read_documents(get_collection_path(CORPORA["ohsumed"][0]))
    words = [word for document in itertools.islice(abstracts, 20_000) for word in document.text.split()]
    return [" ".join(words[first : first + 12]) for first in range(0, 12 * 150_000, 12)]


def write_documents(path: Path, texts: list[str], prefix: str = "d") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    records = ({"id": f"{prefix}{n}", "contents": text, "part": n % 10} for n, text in enumerate(texts))
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def sample_queries(texts: list[str], words: int, seed: int = 0) -> list[str]:
    """Sample `QUERY_COUNT` spans of `words` consecutive words from `texts`."""
    tokens = [word for text in texts[:20_000] for word in text.split() if word.isalpha()]
    tokens = tokens if words > 1 else [word for word in tokens if len(word) > 6]
    starts = np.random.default_rng(seed).integers(len(tokens) - words, size=QUERY_COUNT)
    return [" ".join(tokens[start : start + words]) for start in starts]


def time_median_search(timer: Timer, warm_up: list[str], queries: list[str], hits: int) -> float:
    """Return the median seconds of `queries`, after at most `WARM_UP_SECONDS` of the queries `warm_up`."""
    deadline = time.perf_counter() + WARM_UP_SECONDS
    for batch in itertools.batched(warm_up, 10, strict=False):
        timer(list(batch), hits)
        if time.perf_counter() > deadline:
            break
    return statistics.median(timer(queries, hits))


def time_searches(systems: Systems, texts: list[str]) -> Iterator[Row]:
    qld, rm3 = ("Pyserini QLD", systems.make_pyserini_timer()), ("Pyserini RM3", systems.make_pyserini_timer(rm3=True))
    cases = [({}, 10, qld), ({}, 1000, qld), ({"mu": 300, "lambda_": 0.5}, 10, qld), ({"filter": {"part": 3}}, 10, qld)]
    cases += [({"ranker": ranker}, 10, ("bm25s", systems.make_bm25s_timer())) for ranker in ("bm25", "ql")]
    cases += [({"feedback": True}, 10, rm3), ({"ranker": "bm25", "rm3": True}, 10, rm3), ({"rm3": True}, 10, rm3)]
    searcher = systems.searcher
    for words in (1, 300):
        queries, others = sample_queries(texts, words), sample_queries(texts, words, 1) * (30 if words == 1 else 2)
        for settings, hits, (name, peer) in cases:
            timers, depth = (systems.make_topicsearch_timer(**settings), peer), min(hits, len(texts))
            ours, theirs = (time_median_search(timer, others, queries, depth) for timer in timers)
            yield f"search, {words} words, top {hits} {settings or ''}", ours, name, theirs
        yield (
            f"explain, {words} words",
            time_median_call(searcher.explain, list(map(searcher.search, queries))),
            "",
            None,
        )
    like = time_median_call(lambda docid: searcher.search(like=docid), systems.ids[:QUERY_COUNT])
    openings = [" ".join(text.split()[:300]) for text in texts[:QUERY_COUNT]]
    yield "search, like", like, "Pyserini QLD on its opening", statistics.median(qld[1](openings, 10))


def time_fits(systems: Systems, texts: list[str]) -> Iterator[Row]:
    index = ts.open_index(shutil.copytree(systems.work_directory / "ours", systems.work_directory / "scratch" / "fits"))
    counts = index.counts[:, select_sampled_terms(index.counts)]
    fit = partial(ts.fit, index, name="timed", chains=1, threads=2)
    for topics in (5, 100, 1000):
        sweeps = SWEEPS if topics < 1000 else SWEEPS // 5
        fit(num_topics=topics, sweeps=3)  # loads the kernels
        ours = time_call(partial(fit, num_topics=topics, sweeps=sweeps))
        theirs, peer = sampling.train_tomotopy(counts, topics, 2, sweeps)
        yield f"fit, K = {topics}, {sweeps} sweeps", ours, "tomotopy", theirs
        model = ts.load_model(index, "timed")
        for size in (1, 50):
            folded = time_median_call(partial(fold_in, topics=model, model="gdlda"), [index.counts[:size]] * 3)
            batches = [
                [peer.make_doc(words) for words in sampling.list_document_tokens(counts[:size])] for _ in range(3)
            ]
            inferred = time_median_call(partial(peer.infer, iterations=40, tolerance=-1, workers=1), batches)
            yield f"fold in {size}, K = {topics}", folded, "tomotopy", inferred


def copy_index(source: Path, destination: Path) -> Path:
    """Copy and verify an index, so that the next command pays neither for the copy's writes nor for its checksums."""
    shutil.copytree(source, destination)
    os.sync()
    run_command(*TOPICSEARCH, "info", "--index", destination, "--verify")
    return destination


def build_index_command(systems: Systems, index: Path, source: Path) -> list:
    options = "--threads", 2, "--storeRaw", "--stopwords", systems.work_directory / "stopwords.txt"
    return [get_pyserini_python(), *PYSERINI_INDEX, *options, "--index", index, "--input", source]


def time_commands(systems: Systems, texts: list[str]) -> Iterator[Row]:
    work_directory, temp_directory, queries = (
        systems.work_directory,
        systems.work_directory / "scratch",
        sample_queries(texts, 8),
    )
    index = ["--index", copy_index(work_directory / "ours", temp_directory / "copy")]
    topics, qrels, run = temp_directory / "queries.tsv", temp_directory / "qrels", temp_directory / "run"
    topics.write_text("".join(f"{n}\t{query}\n" for n, query in enumerate(queries)))
    (temp_directory / "one.tsv").write_text(f"1\t{queries[0]}\n")
    results = systems.searcher.batch_search(queries, ranker="bm25")
    qrels.write_text("".join(f"{n} 0 {docid} 1\n" for n, hits in enumerate(results) for docid in hits.docids))
    judged, stopwords = (
        [*index, "--topics", topics, "--qrels", qrels],
        ["--stopwords", work_directory / "stopwords.txt"],
    )
    pyserini_search = [
        get_pyserini_python(),
        "-m",
        "pyserini.search.lucene",
        "--qld",
        "--index",
        work_directory / "plain",
        *stopwords,
        "--threads",
        2,
    ]
    pyserini_search += ["--output", temp_directory / "peer.run", "--topics"]
    measures = [*IR_MEASURES, qrels, run, "AP", "P@10", "nDCG@10", "Judged@10"]
    yield "import topicsearch", time_call(run_command, sys.executable, "-c", "import topicsearch"), "", None
    for words, name, peer in [
        (["--help"], "", None),
        (
            ["index", "--input", work_directory / "input", "--index", temp_directory / "index"],
            "Pyserini",
            build_index_command(systems, temp_directory / "peer", work_directory / "input"),
        ),
        (["search", *index, queries[0]], "Pyserini", [*pyserini_search, temp_directory / "one.tsv"]),
        (["run", *index, "--topics", topics, "--output", run], "Pyserini", [*pyserini_search, topics]),
        (["eval", "--qrels", qrels, run], "ir-measures", measures),
        (["experiment", *judged], "", None),
        (["tune", *judged], "", None),
        (["table3", *judged, "--sweeps", 22, "--pam-sweeps", 0], "", None),
        (["likelihood", *index, "--num-topics", 25, "--run-folds", 1], "", None),
        (["inspect", *index, "--html", temp_directory / "page.html"], "", None),
        (["prune", *index, "--output-name", "pruned"], "", None),
        (["info", *index, "--verify"], "", None),
    ]:
        yield (
            f"topicsearch {words[0]}",
            time_call(run_command, *TOPICSEARCH, *words),
            name,
            peer and time_call(run_command, *peer),
        )


def time_changes(systems: Systems, texts: list[str]) -> Iterator[Row]:
    scratch, work_directory = systems.work_directory / "scratch", systems.work_directory
    write_documents(scratch / "new" / "new.jsonl", texts[:100], "new")
    index = ["--index", copy_index(work_directory / "ours", scratch / "changed")]
    peer_index = shutil.copytree(work_directory / "plain", scratch / "peer-changed")
    append = *build_index_command(systems, peer_index, scratch / "new"), "--append"
    added = time_call(run_command, *TOPICSEARCH, "add", *index, "--input", scratch / "new")
    yield "topicsearch add, 100", added, "Pyserini", time_call(run_command, *append)
    deleted = time_call(run_command, *TOPICSEARCH, "delete", *index, *systems.ids[:100])
    yield "topicsearch delete, 100", deleted, "", None


def time_requests(port: int, targets: list[str | tuple[str, dict]]) -> float:
    """Return the median time of `targets` (a GET path, or a POST path and body), after warming up on the first."""
    with closing(http.client.HTTPConnection(HOST, port)) as connection:

        def send_request(target: str | tuple[str, dict]) -> None:
            if isinstance(target, str):
                connection.request("GET", target)
            else:
                connection.request("POST", target[0], json.dumps(target[1]), {"Content-Type": "application/json"})
            response = connection.getresponse()
            if not response.read() or response.status != 200:
                raise SystemExit(f"{target} gave {response.status}")

        time_median_call(send_request, targets[:1] * 50)
        return time_median_call(send_request, targets)


def time_routes(systems: Systems, texts: list[str]) -> Iterator[Row]:
    config, ids = systems.work_directory / "scratch" / "pyserini.yaml", systems.ids[:QUERY_COUNT]
    config.write_text(json.dumps({"indexes": {"ours": str(systems.work_directory / "ours" / "lucene")}}))

    def build_search_targets(words: int, **extra: object) -> list[str]:
        return [f"/v1/ours/search?{urlencode({'query': query, **extra})}" for query in sample_queries(texts, words)]

    with (
        start_server(*SERVE, "--index", systems.work_directory / "ours") as (ours, _),
        start_server(get_pyserini_python(), *PYSERINI_SERVE, "--config", config, silent=True) as (peer, _),
    ):
        time_requests(peer, build_search_targets(8) * 50)  # Java compiles as it runs.
        shared = {"search, 1 word": build_search_targets(1), "search, 300 words": build_search_targets(300)}
        shared |= {
            "search, top 1000": build_search_targets(8, hits=1000),
            "doc": [f"/v1/ours/doc/{docid}" for docid in ids],
        }
        for name, targets in shared.items():
            yield f"HTTP {name}", time_requests(ours, targets), "Pyserini", time_requests(peer, targets)
        for name, targets in {
            "search, explain and snippets": build_search_targets(8, explain=True, snippets=True),
            "batch of 40": [("/v1/ours/batch", {"queries": sample_queries(texts, 8, seed)}) for seed in range(5)],
            "similar": [f"/v1/ours/similar/{docid}" for docid in ids],
            "topics": [f"/v1/ours/topics?query={query}" for query in sample_queries(texts, 1) if query.isascii()],
            "one topic": [f"/v1/ours/topics/{number}" for number in range(QUERY_COUNT)],
            "health": ["/health"] * QUERY_COUNT,
        }.items():
            yield f"HTTP {name}", time_requests(ours, targets), "", None


def print_rows(input_name: str, document_count: int, rows: Iterable[Row]) -> None:
    headers = [f"{input_name}, {document_count:,} documents", "Ours, ms", "Peer", "Its ms", "Ratio"]
    cells = [
        [label, 1000 * ours, peer, theirs and 1000 * theirs, theirs and theirs / ours]
        for label, ours, peer, theirs in rows
    ]
    print(tabulate(cells, headers, "github", floatfmt=("", ",.2f", "", ",.2f", ".2f")), end="\n\n", flush=True)


INPUTS = {"long": build_long_texts, "short": build_short_texts}
GROUPS = {
    "searches": time_searches,
    "fits": time_fits,
    "commands": time_commands,
    "changes": time_changes,
    "routes": time_routes,
}


def prepare_input(work: Path, name: str) -> tuple[Path, list[str]]:
    """Write the input `name` and an empty scratch directory under `work`. Return their directory, and the texts."""
    directory, texts = work.absolute() / name, INPUTS[name]()
    write_documents(directory / "input" / "documents.jsonl", texts)
    shutil.rmtree(directory / "scratch", ignore_errors=True)
    (directory / "scratch").mkdir()
    return directory, texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--groups", nargs="*", choices=GROUPS, default=list(GROUPS))
    args = parser.parse_args()
    for name in args.inputs:
        work_directory, texts = prepare_input(args.work, name)
        systems = Systems(work_directory, work_directory / "input", chains=1)
        for group in args.groups:
            print_rows(name, len(texts), GROUPS[group](systems, texts))
        systems.worker.process.communicate()


if __name__ == "__main__":
    main()
