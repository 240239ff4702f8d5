"""Index, fit and search 500,000 and 5,000,000 passages, which `scale_corpus` makes from the real collections.

Needs TOPICSEARCH_COLLECTIONS, TOPICSEARCH_PYSERINI_PYTHON, and 25 GB in DIR, which is yours to remove afterwards.
Indexing and fitting are whole commands with default settings, on two threads.

Targets: each command peaks under 4 GB and grows at most 2× in memory and 12× in time; search is at least 2× Pyserini's.
"""

import argparse
from pathlib import Path

import numpy as np
from tabulate import tabulate

import topicsearch as ts
from benchmarks.common.commands import TOPICSEARCH, call_in_subprocess, get_directory_size, measure_private_peak
from benchmarks.common.corpora import ACM_CR, get_collection_path
from benchmarks.common.pyserini import PyseriniWorker, build_pyserini_index
from benchmarks.common.timing import time_call
from benchmarks.speed.scale_corpus import write_corpus
from topicsearch.readers.queries import read_queries

SIZES = 500_000, 5_000_000
THREADS, QUERY_COUNT, HITS, PASS_COUNT = 2, 200, 10, 3

Metrics = dict[str, float]


def measure_subcommand(name: str, directory: Path, *arguments: object) -> Metrics:
    command = *TOPICSEARCH, name, "--index", directory / "ours", "--threads", THREADS, *arguments
    seconds, cpu_seconds, peak = measure_private_peak(*command)
    return {
        f"{name}, seconds": seconds,
        f"{name}, CPU seconds": cpu_seconds,
        f"{name}, peak private memory, MB": peak / 1e6,
        f"Disk after {name}, MB": get_directory_size(directory / "ours") / 1e6,
    }


def measure_index(directory: Path, size: int) -> Metrics:
    if not (corpus := directory / "json" / "corpus.jsonl").exists():
        corpus.parent.mkdir(parents=True, exist_ok=True)
        call_in_subprocess(write_corpus, corpus, size, directory.with_name(str(SIZES[0])) / "ours")
    metrics = measure_subcommand("index", directory, "--input", corpus, "--overwrite")
    index = ts.open_index(directory / "ours")
    counts = {"Million tokens": index.lengths.sum() / 1e6, "Thousand terms": len(index.vocabulary) / 1e3}
    return counts | {"Segments": len(index.segments)} | metrics


def measure_fit(directory: Path, size: int) -> Metrics:
    return measure_subcommand("fit", directory)


def measure_search(directory: Path, size: int) -> Metrics:
    """Time both systems on one thread, from query text to docids: the median pass, after a warm-up pass."""
    searcher, stopwords, metrics = ts.Searcher(directory / "ours"), directory / "stopwords.txt", {}
    stopwords.write_text("\n".join(searcher.index.analysis.stopwords), encoding="utf-8")
    if not (directory / "pyserini").exists():
        build_pyserini_index(directory / "json", directory / "pyserini", stopwords)
    worker = PyseriniWorker(stopwords)
    query_sets = {
        "NFCorpus's queries": read_queries(get_collection_path("nfcorpus/queries.jsonl")).values(),
        "Ten opening words": [" ".join(title.split()[:10]) for title in searcher.index.titles[:QUERY_COUNT]],
        "ACM-CR's paragraphs": list(ACM_CR.read_queries().values())[: QUERY_COUNT // 4],
    }
    for name, texts in query_sets.items():
        queries = list(texts)[:QUERY_COUNT]
        passes = []
        for _ in range(1 + PASS_COUNT):
            ours = [time_call(lambda text: searcher.search(text, HITS).docids, query) for query in queries]
            passes.append([np.mean(ours), np.mean(worker.time_searches(directory / "pyserini", queries, HITS))])
        our_ms, peer_ms = 1000 * np.median(passes[1:], axis=0)
        metrics[f"{name}, mean ms"], metrics[f"{name}, Pyserini's mean ms"] = our_ms, peer_ms
        metrics[f"{name}, speed over Pyserini's"] = peer_ms / our_ms
    worker.process.communicate()
    return metrics


STEPS = {"index": measure_index, "fit": measure_fit, "search": measure_search}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIR")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS), help="each needs those before it")
    args = parser.parse_args()
    for step in args.steps:
        small, large = (STEPS[step](args.directory / str(size), size) for size in SIZES)
        rows = [[name, small[name], large[name], large[name] / small[name]] for name in small]
        headers = ["Passages", *(f"{size:,}" for size in SIZES), "Growth"]
        print(tabulate(rows, headers, "github", floatfmt=",.1f"), flush=True)


if __name__ == "__main__":
    main()
