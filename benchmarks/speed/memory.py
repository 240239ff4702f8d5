"""Compare the memory estimate of `fit` with its measured peak, on copies of the given indexes.

The peak is the growth of resident memory, excluding mapped files, sampled every 5 ms. Linux only.
"""

import argparse
import multiprocessing
import shutil
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
from tabulate import tabulate

from topicsearch.indexing.index import open_index
from topicsearch.topicmodels.ensemble import select_sampled_rows
from topicsearch.topicmodels.settings import FitSettings
from topicsearch.workflows.fitting.fit import fit
from topicsearch.workflows.fitting.memory import MemoryEstimate

THREADS = 2
ONE_CHAIN = {"num_topics": 200, "chains": 1, "sweeps": 10}
FITS = {
    "ensemble": {"sweeps": 15},
    "many-topics": ONE_CHAIN | {"num_topics": 2000},
    "pilots": ONE_CHAIN | {"sweeps": 41},
    "mean": ONE_CHAIN | {"m_step": "mean"},
    "mode": ONE_CHAIN | {"m_step": "mode", "schedule": "paper"},
    **{model: ONE_CHAIN | {"model": model} for model in ("dcm", "gd-dcmlda")},
}


def get_private_memory() -> int:
    usage = psutil.Process().memory_info()
    return usage.rss - usage.shared


def measure_fit_memory(path: Path, settings: dict) -> tuple[float, float]:
    """Return the estimated and the measured peak of one fit, in MB."""
    index = open_index(path)
    fit_settings = FitSettings(**settings).resolve_defaults(int(index.lengths.sum()))
    expected = MemoryEstimate.from_index(index, select_sampled_rows(index.lengths), fit_settings, THREADS).compute_peak(
        THREADS
    )
    samples, stop_event = [get_private_memory()], threading.Event()

    def sample_memory() -> None:
        while not stop_event.wait(0.005):
            samples.append(get_private_memory())

    threading.Thread(target=sample_memory, daemon=True).start()
    fit(path, threads=THREADS, **settings)
    stop_event.set()
    return expected / 1e6, (max(samples) - samples[0]) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    parser.add_argument("--fits", nargs="+", choices=FITS, default=list(FITS))
    args, rows = parser.parse_args(), []
    for index in args.indexes:
        for name in args.fits:
            spawn = multiprocessing.get_context("spawn")
            with tempfile.TemporaryDirectory() as temp_directory, ProcessPoolExecutor(1, spawn) as pool:
                copy = shutil.copytree(index, Path(temp_directory, "index"))
                expected, measured = pool.submit(measure_fit_memory, copy, FITS[name]).result()
            rows.append([index.name, name, expected, measured, expected / measured])
    headers = ["Index", "Fit", "Estimated, MB", "Measured, MB", "Ratio"]
    print(tabulate(rows, headers, "github", floatfmt=("", "", ",.0f", ",.0f", ".2f")))


if __name__ == "__main__":
    main()
