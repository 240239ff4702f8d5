"""Resuming, the memory plan, sampling in part, and Dask."""

import logging
import shutil
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import small_collection

import topicsearch as ts
from topicsearch.errors import InputError
from topicsearch.storage.writer import IndexWriter
from topicsearch.topicmodels import ensemble
from topicsearch.topicmodels.models import gdlda
from topicsearch.topicmodels.settings import FitSettings
from topicsearch.workflows import dask_cluster
from topicsearch.workflows.fitting import memory, segment_parts
from topicsearch.workflows.fitting.checkpoints import CheckpointStore

SMALL = {"num_topics": (4, 8), "chains": 2, "sweeps": 20}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    path = tmp_path_factory.mktemp("long_fits") / "index"
    return SimpleNamespace(path=path, queries=small_collection.build_fitted_index(path)[0])


@pytest.fixture
def directory(built, tmp_path):
    return shutil.copytree(built.path, tmp_path / "index")


@pytest.fixture
def sampled(monkeypatch):
    """The jobs of the GD-LDA chains that this process fits."""
    jobs, fit = [], gdlda.fit
    monkeypatch.setattr(gdlda, "fit", lambda job: jobs.append(job) or fit(job))
    return jobs


@pytest.fixture
def in_part(monkeypatch):
    monkeypatch.setattr(ensemble, "MAX_SAMPLED_TOKENS", 4000)
    monkeypatch.setattr(segment_parts, "_FOLD_IN_BATCH_SIZE", 16)


def read_stored_model(model):
    part = model.index.manifest.parts["models/default"]
    return part["files"], part["meta"]["chains"]


def list_checkpoints(directory):
    return sorted(directory.glob("resume/*/*.npz"))


def run_interrupted_fit(directory, after, **settings):
    save = CheckpointStore.save

    def save_then_stop(self, *chain):
        save(self, *chain)
        if len(list(self.directory.iterdir())) == after:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CheckpointStore, "save", save_then_stop)
        ts.fit(directory, **SMALL | settings)


@pytest.mark.parametrize("model", ["gdlda", "gd-dcmlda", "dcm"])
def test_resumed_fit_equals_uninterrupted_fit(directory, model, caplog):
    expected, manifest = (
        read_stored_model(ts.fit(directory, model=model, **SMALL)),
        (directory / "manifest.json").read_bytes(),
    )
    run_interrupted_fit(directory, 3, model=model)
    assert (directory / "manifest.json").read_bytes() == manifest
    with caplog.at_level(logging.INFO, "topicsearch"):
        assert read_stored_model(ts.fit(directory, model=model, **SMALL)) == expected
    assert "Reusing 3 of 4 chains" in caplog.text
    assert not (directory / "resume").exists()


def test_only_missing_and_damaged_chains_are_fitted_again(directory, sampled):
    expected = read_stored_model(ts.fit(directory, **SMALL))
    run_interrupted_fit(directory, 4)
    cut, changed, _, _ = list_checkpoints(directory)
    cut.write_bytes(cut.read_bytes()[:-100])
    content = bytearray(changed.read_bytes())
    content[1000] ^= 1
    changed.write_bytes(content)
    sampled.clear()
    assert read_stored_model(ts.fit(directory, **SMALL)) == expected
    assert len(sampled) == 2


@pytest.mark.parametrize("other", [{"seed": 1}, {"sweeps": 21}, {"gamma": 0.1}])
def test_chains_of_other_settings_are_removed_unused(directory, sampled, other):
    run_interrupted_fit(directory, 3)
    run_interrupted_fit(directory, 1, **other)
    assert len(list_checkpoints(directory)) == 1
    sampled.clear()
    ts.fit(directory, **SMALL)
    assert len(sampled) == 4


@pytest.mark.parametrize(
    ("target", "value"),
    [("numba.__version__", "0.0"), (f"{CheckpointStore.__module__}.compute_kernel_hash", lambda: "other")],
)
def test_chains_from_other_compiled_code_are_removed_unused(directory, target, value, monkeypatch):
    index, settings = ts.open_index(directory), FitSettings(**SMALL)
    run_interrupted_fit(directory, 3)
    with IndexWriter(directory) as writer:
        settings = settings.resolve_defaults(int(index.lengths.sum()))
        CheckpointStore(writer, index, settings)
        assert len(list_checkpoints(directory)) == 3
        monkeypatch.setattr(target, value)
        CheckpointStore(writer, index, settings)
    assert list_checkpoints(directory) == []


def test_changing_the_documents_removes_the_chains_and_no_other_file(directory):
    run_interrupted_fit(directory, 3)
    (notes := directory / "resume" / "cv.txt").write_text("mine")
    ts.delete(directory, "d7")
    assert list(notes.parent.iterdir()) == [notes]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_signal_during_sampling_leaves_index_usable(directory, sampled, name, code):
    settings = {"num_topics": 8, "chains": 12, "sweeps": 100, "threads": 1}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
    with subprocess.Popen(
        [sys.executable, "-m", "topicsearch", "fit", "--index", directory, *flags],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background shell ignores it.
    ) as process:
        while len(list_checkpoints(directory)) < 2 and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(getattr(signal, name))
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == code
    resumed = read_stored_model(ts.fit(directory, **settings))
    assert len(sampled) < 12
    assert resumed == read_stored_model(ts.fit(directory, **settings))


def test_fit_too_large_for_memory_is_refused_before_it_starts(directory, sampled, cli, monkeypatch):
    monkeypatch.setattr(memory.proclimits, "get_memory_budget", lambda: SimpleNamespace(available=50_000_000))
    outcome = cli("fit", "--index", directory)
    assert (outcome.code, sampled) == (2, [])
    assert "only 0.05 GB is free" in outcome.err


def test_fewer_chains_run_at_once_when_that_is_enough(directory, monkeypatch):
    settings, index = {"num_topics": 2000, "chains": 2, "sweeps": 2, "threads": 2}, ts.open_index(directory)
    expected = read_stored_model(ts.fit(directory, **settings))
    estimate = memory.MemoryEstimate.from_index(
        index, np.arange(len(index.lengths)), FitSettings(num_topics=2000, chains=2), 2
    )
    assert estimate.compute_peak(1) < estimate.compute_peak(2)
    monkeypatch.setattr(memory, "get_available_memory", lambda: estimate.compute_peak(1))
    assert read_stored_model(ts.fit(directory, **settings)) == expected
    assert memory.choose_parallelism(estimate) == (1, 2)


def test_large_corpus_is_sampled_in_part_and_folded_in(directory, sampled, in_part):
    model = ts.fit(directory, threads=1, **SMALL | {"sweeps": 100})
    assert all(3950 < job.corpus.token_count <= 4000 for job in sampled)
    np.testing.assert_allclose([*model.theta.sum(axis=1), *model.phi.sum(axis=1)], 1, rtol=1e-4)
    subjects, theta = np.arange(240) % small_collection.SUBJECT_COUNT, np.sqrt(model.theta[:240])
    folded = np.setdiff1d(np.arange(240), ensemble.select_sampled_rows(model.index.lengths))
    centres = np.array([theta[subjects == subject].mean(axis=0) for subject in range(small_collection.SUBJECT_COUNT)])
    assert len(folded) > 60
    assert np.mean((theta @ centres.T).argmax(axis=1)[folded] == subjects[folded]) > 0.5  # Chance is 1 in 6.
    assert read_stored_model(ts.fit(directory, threads=2, **SMALL | {"sweeps": 100})) == read_stored_model(model)


@pytest.fixture(scope="module")
def dask():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit="4GB",
    ) as local:
        yield local


def test_run_through_dask_equals_the_local_one(built, dask, tmp_path, caplog):
    queries = built.queries | {"none": "unheard"}
    spread = ts.run(built.path, queries, tmp_path / "a", scheduler=dask.scheduler_address, mu=300)
    assert "Query none has no results" in caplog.text
    assert spread.read_bytes() == ts.run(built.path, queries, tmp_path / "b", mu=300).read_bytes()


def test_fit_through_dask_equals_the_local_one_though_a_worker_is_lost(directory, dask, in_part, sampled, monkeypatch):
    settings, save, killed = SMALL | {"chains": 6, "sweeps": 300}, CheckpointStore.save, []
    ts.delete(directory, "d7")

    def save_and_kill(self, *chain):
        save(self, *chain)
        if not killed:
            busiest = max(dask.scheduler.workers.values(), key=lambda worker: len(worker.processing))
            killed.append(len(busiest.processing))
            psutil.Process(busiest.pid).kill()

    monkeypatch.setattr(CheckpointStore, "save", save_and_kill)
    spread = read_stored_model(ts.fit(directory, scheduler=dask.scheduler_address, **settings))
    assert killed[0] and not sampled
    assert spread == read_stored_model(ts.fit(directory, **settings))


def test_workers_must_have_the_same_code_and_see_the_same_index(directory, dask, monkeypatch):
    def run_queries(index):
        with dask_cluster.connect_cluster(dask.scheduler_address) as workers:
            read_docid = dask_cluster.bind_index(lambda index, row: index.doc_ids[row], index)
            return list(workers.map_ordered(read_docid, range(20)))

    old = ts.open_index(directory)
    assert run_queries(old) == old.doc_ids[:20]
    ts.fit(directory, **SMALL)
    with pytest.raises(InputError, match="changed while the workers"):
        run_queries(old)
    shutil.rmtree(directory)
    with pytest.raises(InputError, match="must see the index"):
        run_queries(old)
    monkeypatch.setattr(dask_cluster, "compute_source_hash", lambda: "other")
    with pytest.raises(InputError, match="another version"):
        run_queries(old)


def test_chain_too_large_for_a_worker_is_refused():
    estimate = memory.MemoryEstimate(
        preparing=1e9, resident=1e9, chains=[2e9, 1e9], storing=1, word_tables=[5e8, 2e8], threads=1
    )
    memory.check_cluster(estimate, [(1, 4e9)])
    with pytest.raises(InputError, match=r"a Dask worker would need about 5\.00 GB"):
        memory.check_cluster(estimate, [(2, 4e9)])
    with pytest.raises(InputError, match=r"a Dask worker would need about 4\.50 GB"):
        memory.check_cluster(estimate._replace(threads=4), [(1, 4e9)])


@pytest.mark.parametrize(
    ("free_bytes", "expected"), [(100, (1, 1)), (150, (1, 3)), (200, (2, 2)), (240, (2, 4)), (320, (2, 8))]
)
def test_parallelism_counts_each_threads_word_table(free_bytes, expected, monkeypatch):
    estimate = memory.MemoryEstimate(
        preparing=0, resident=0, chains=[100, 100], storing=0, word_tables=[20, 20], threads=8
    )
    monkeypatch.setattr(memory, "get_available_memory", lambda: free_bytes)
    assert memory.choose_parallelism(estimate) == expected


def test_stages_after_sampling_use_the_threads_that_fit_in_memory(directory, monkeypatch):
    estimate = memory.MemoryEstimate(0, 0, [1], storing=100, word_tables=[0], threads=8, storing_per_thread=20)
    monkeypatch.setattr(memory.MemoryEstimate, "from_index", lambda *arguments: estimate)
    monkeypatch.setattr(memory, "get_available_memory", lambda: 165)
    thread_counts, build_part = [], segment_parts.ModelBuilder.build_part

    def record_thread_count(*arguments):
        thread_counts.append(arguments[-1])
        return build_part(*arguments)

    monkeypatch.setattr(segment_parts.ModelBuilder, "build_part", record_thread_count)
    ts.fit(directory, threads=8, **SMALL)
    assert thread_counts == [3]


def test_empty_address_starts_no_cluster(directory, cli):
    pytest.importorskip("distributed")
    outcome = cli("fit", "--index", directory, "--scheduler", "")
    assert (outcome.code, "cannot reach a Dask scheduler" in outcome.err) == (2, True)
