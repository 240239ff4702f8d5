"""Time one GD-LDA chain to the log-likelihood that other LDA samplers reach, on the same tokens, K and threads.

Needs TOPICSEARCH_COLLECTIONS. A peer runs 100 sweeps from our initial priors, and refits its own at the same interval
as our M-steps; only its training is timed. Ours runs chains of more and more sweeps, and is timed from the count matrix
to the first M-step whose log p(w, z) per token reaches the peer's. "Whole chain" adds the sweeps that average θ and φ.
MALLET and pyrmallet also refit a symmetric γ, on which the likelihood depends, so our chain takes their final value.
pyrmallet has one thread, and runs once.

To hold both sides to AVX2, set NUMBA_CPU_NAME=haswell, NUMBA_CPU_FEATURES=+avx2,+fma and TOMOTOPY_ISA=avx2.
For a short run: --collections acm-cr --documents 5000 --threads 2
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tomotopy
from pyrmallet import _rust_mallet  # its documented low-level API
from scipy import sparse
from tabulate import tabulate

from benchmarks.common.commands import run_command
from benchmarks.common.corpora import CORPORA, load_counts
from topicsearch.topicmodels import defaults
from topicsearch.topicmodels.ensemble import select_sampled_terms
from topicsearch.topicmodels.settings import FitSettings
from topicsearch.topicmodels.training.chain_runner import fit_ensemble

PEER_SWEEPS, PEER_OPTIMIZE_INTERVAL = 100, 30
OUR_SWEEPS = (40, 60, 90, 130, 200, 300)
TARGETS = {("tomotopy", 50): 3, ("tomotopy", 500): 8, ("pyrmallet", 500): 3, ("mallet", 500): 3}


class PeerResult(NamedTuple):
    seconds: float
    log_likelihood: float
    gamma: float


def list_document_tokens(counts: sparse.csr_array) -> list[list[str]]:
    names = np.arange(counts.shape[1]).astype(str).astype(object)
    spans = (slice(first, stop) for first, stop in pairwise(counts.indptr) if stop > first)
    return [names[np.repeat(counts.indices[span], counts.data[span])].tolist() for span in spans]


def train_tomotopy(
    counts: sparse.csr_array, topic_count: int, threads: int, sweeps: int
) -> tuple[float, tomotopy.LDAModel]:
    """Return the seconds of training alone, and the model."""
    alpha = defaults.STARTING_CONCENTRATION / topic_count
    model = tomotopy.LDAModel(k=topic_count, alpha=alpha, eta=defaults.GAMMA, seed=0)
    model.optim_interval = PEER_OPTIMIZE_INTERVAL
    for words in list_document_tokens(counts):
        model.add_doc(words)
    with warnings.catch_warnings(action="ignore"):  # that its threads change its result
        model.train(0, workers=threads)
        start = time.perf_counter()
        model.train(sweeps, workers=threads)
    return time.perf_counter() - start, model


def time_tomotopy(counts: sparse.csr_array, topic_count: int, threads: int) -> PeerResult:
    seconds, model = train_tomotopy(counts, topic_count, threads, PEER_SWEEPS)
    return PeerResult(seconds, model.ll_per_word, defaults.GAMMA)


def time_pyrmallet(counts: sparse.csr_array, topic_count: int, threads: int) -> PeerResult:
    corpus = _rust_mallet.Corpus.from_strings(list(map(" ".join, list_document_tokens(counts))), token_regex=r"\S+")
    assert corpus.total_tokens == counts.sum()
    start = time.perf_counter()
    model = _rust_mallet.train(
        corpus,
        num_topics=topic_count,
        iterations=PEER_SWEEPS,
        burn_in=0,
        optimize_interval=PEER_OPTIMIZE_INTERVAL,
        num_samples=1,
        sample_interval=1,
        alpha_sum=defaults.STARTING_CONCENTRATION,
        beta=defaults.GAMMA,
    )
    return PeerResult(time.perf_counter() - start, model.log_likelihood(corpus) / counts.sum(), model.beta)


def time_mallet(executable: Path, counts: sparse.csr_array, topic_count: int, threads: int) -> PeerResult:
    """Time MALLET between its log lines for the initialised model and for the last sweep."""
    with tempfile.TemporaryDirectory() as directory:
        text, instances = Path(directory, "text"), Path(directory, "instances")
        text.write_text("".join(f"id label {' '.join(words)}\n" for words in list_document_tokens(counts)))
        run_command(
            executable,
            "import-file",
            "--input",
            text,
            "--output",
            instances,
            "--keep-sequence",
            "--token-regex",
            "[0-9]+",
        )
        options = {
            "input": instances,
            "num-topics": topic_count,
            "num-threads": threads,
            "num-iterations": PEER_SWEEPS,
            "optimize-burn-in": 0,
            "optimize-interval": PEER_OPTIMIZE_INTERVAL,
            "alpha": defaults.STARTING_CONCENTRATION,
            "beta": defaults.GAMMA,
            "show-topics-interval": 0,
            "random-seed": 1,
        }
        flags = [part for name, value in options.items() for part in (f"--{name}", str(value))]
        with subprocess.Popen([executable, "train-topics", *flags], stderr=subprocess.PIPE, text=True) as process:
            log = [(time.perf_counter(), line) for line in process.stderr or ()]

    def find_last(pattern: str) -> tuple[float, float]:
        matches = [(when, float(match[1])) for when, line in log if (match := re.search(pattern, line))]
        if not matches:
            raise RuntimeError("".join([f"MALLET logged no {pattern!r}:\n", *(line for _, line in log)]))
        return matches[-1]

    start, token_count = find_last(r"total tokens: (\d+)")
    assert token_count == counts.sum()
    end, log_likelihood = find_last(rf"<{PEER_SWEEPS}> LL/token: (\S+)")
    return PeerResult(end - start, log_likelihood, find_last(r"\[beta: ([\d.]+)\]")[1])


def time_chain(
    counts: sparse.csr_array, settings: FitSettings, threads: int
) -> tuple[list[tuple[float, float]], float]:
    """Return the (seconds, log-likelihood) of each M-step, and the seconds of the whole chain."""
    start, m_steps = time.perf_counter(), []

    def record_m_step(share: float, log_likelihood: float | None) -> None:
        if log_likelihood is not None:
            m_steps.append((time.perf_counter() - start, log_likelihood))

    fit_ensemble(counts, settings, threads, record_m_step)
    return m_steps, time.perf_counter() - start


def compare_with_peer(counts: sparse.csr_array, topic_count: int, threads: int, peer: PeerResult) -> list:
    """Return our sweeps, seconds to the peer's likelihood, speed-up, and seconds for the whole chain."""
    for sweeps in OUR_SWEEPS:
        settings = FitSettings(num_topics=topic_count, chains=1, sweeps=sweeps, gamma=peer.gamma)
        m_steps, chain_seconds = time_chain(counts, settings, threads)
        for seconds, log_likelihood in m_steps:
            if log_likelihood >= peer.log_likelihood:
                return [sweeps, seconds, peer.seconds / seconds, chain_seconds]
    return [f"not reached in {OUR_SWEEPS[-1]}", None, None, chain_seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--collections", nargs="+", choices=CORPORA, default=["acm-cr", "nips"])
    parser.add_argument("--documents", type=int, help="use a random subset of this size")
    parser.add_argument("--num-topics", nargs="+", type=int, default=[50, 500])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--peers", nargs="*", choices=["tomotopy", "pyrmallet"], default=["tomotopy", "pyrmallet"])
    parser.add_argument("--mallet", type=Path, help="also time MALLET, given its `mallet` executable")
    parser.add_argument("--work", type=Path, help="a directory that keeps the indexes between runs")
    args, rows = parser.parse_args(), []
    peers: dict[str, Callable[..., PeerResult]] = {"tomotopy": time_tomotopy, "pyrmallet": time_pyrmallet}
    peers = {name: peers[name] for name in args.peers}
    if args.mallet:
        peers["mallet"] = partial(time_mallet, args.mallet)
    for name in args.collections:
        with tempfile.TemporaryDirectory() as directory:
            counts = load_counts(args.work or Path(directory), name)
            counts = counts[np.sort(np.random.default_rng(0).permutation(counts.shape[0])[: args.documents])]
        counts = counts[:, select_sampled_terms(counts)]
        for topic_count in args.num_topics:
            time_chain(counts, FitSettings(num_topics=topic_count, chains=1, sweeps=1), 1)  # loads the kernels
            for peer_name, time_peer in peers.items():
                peer = None
                for threads in args.threads:
                    if peer is None or time_peer is not time_pyrmallet:
                        peer = time_peer(counts, topic_count, threads)
                    ours = compare_with_peer(counts, topic_count, threads, peer)
                    target = TARGETS.get((peer_name, topic_count))
                    rows.append([name, topic_count, threads, peer_name, *peer[:2], *ours, target])
                    print(*rows[-1], file=sys.stderr)
    headers = ["Corpus", "K", "Threads", "Peer", "Its seconds", "Its log p"]
    headers += ["Our sweeps", "Our seconds", "Ratio", "Whole chain", "Target ratio"]
    print(tabulate(rows, headers, "github", floatfmt=("", "", "", "", ".1f", ".3f", "", ".1f", ".1f", ".1f", "")))


if __name__ == "__main__":
    main()
