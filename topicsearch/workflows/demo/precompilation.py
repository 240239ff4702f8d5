"""Fills the kernel cache from a second process. numba compiles under a global lock, so a thread would gain nothing."""

import gc
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from topicsearch.indexing.writing.migration import open_for_writing
from topicsearch.jit.kernel_cache import is_cache_empty
from topicsearch.retrieval.parameters import DEFAULT_MODEL
from topicsearch.retrieval.rankers.topic.search import search_topics
from topicsearch.storage.writer import IndexWriter
from topicsearch.topicmodels.chain import Chain
from topicsearch.topicmodels.ensemble import Ensemble
from topicsearch.topicmodels.settings import FitSettings
from topicsearch.topicmodels.sparse_distributions import SparseDistributions
from topicsearch.util.threads import resolve_thread_count
from topicsearch.workflows.index.build import build_index
from topicsearch.workflows.index.compaction import commit_model
from topicsearch.workflows.run import run


@contextmanager
def precompile_in_background(scratch_directory: Path) -> Iterator[Callable[[], object]]:
    """Compile the kernels that store and search a model on another core, unless they are cached.

    Yield a function that waits for the subprocess. If that fails, each kernel is compiled at its first call as usual.
    """
    if resolve_thread_count(None) == 1 or not is_cache_empty(search_topics):
        yield lambda: None
        return
    command = [sys.executable, "-P", "-m", __name__, str(scratch_directory)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment) as process:
        try:
            yield process.wait
        finally:
            process.kill()


def compile_kernels(scratch_directory: Path) -> None:
    """Search a minimal collection under a uniform model. The caller compiles the sampler meanwhile."""
    documents = [{"id": f"d{row}", "title": f"term{row}", "text": f"term{row % 5} term{row % 7}"} for row in range(40)]
    index = build_index(documents, scratch_directory / "index", threads=1)
    theta, phi = _create_uniform_rows(len(documents), 2), _create_uniform_rows(2, len(index.vocabulary))
    ensemble = Ensemble(theta, phi, [Chain(np.ones(1), np.ones(1), phi.background, 0.0)])
    with IndexWriter(index.path) as writer:
        model = commit_model(writer, open_for_writing(writer), DEFAULT_MODEL, ensemble, FitSettings().to_json(), 1, {})
    run(model.index, {"1": "term1 term2"}, scratch_directory / "run", threads=1)


def _create_uniform_rows(row_count: int, column_count: int) -> SparseDistributions:
    rows = np.full((row_count, column_count), 1 / column_count)
    return SparseDistributions.from_batches([(rows, rows > 0)], column_count)


if __name__ == "__main__":
    gc.disable()  # Collections take 6% of numba's compilation time.
    compile_kernels(Path(sys.argv[1]))
