"""The partitioned search: disk, checkpoints and a cluster, against the search in memory."""

import errno
import hashlib
import os
import pickle
import signal

import pytest

import smtmc
from smtmc.encoder import layout_refiner
from smtmc.encoder.tuning import EncoderTuning
from smtmc.engines.bfs.partitioned import checkpoint, row_file, search, shard, state_sets
from smtmc.engines.bfs.partitioned.cluster import ClusterShardGroup
from smtmc.engines.bfs.partitioned.tuning import PartitionTuning

# `log` gets new values late, which needs layout refinements.
DIALS = """
    CONSTANT Node
    VARIABLES dial, log
    Init == dial = [n \\in Node |-> 0] /\\ log = {}
    Turn(n) == dial[n] < 7 /\\ dial' = [dial EXCEPT ![n] = @ + 1] /\\ UNCHANGED log
    Note == \\E n \\in Node : (\\A m \\in Node : dial[m] > 5)
                            /\\ log' = log \\cup {dial[n]} /\\ UNCHANGED dial
    Next == Note \\/ \\E n \\in Node : Turn(n)
    Short == Cardinality(log) < 2
    Started == \\E n \\in Node : dial[n] = 2
    Ends == <>(log # {})
    Perms == Permutations(Node)
    OnlyDials == dial
    """
CONFIG = "INIT Init NEXT Next CONSTANT Node = {a, b, c} "
PYTHON_COUNTER = """
import os
from dataclasses import dataclass

import smtmc

FORBIDDEN_COUNT = int(os.environ["FORBIDDEN_COUNT"])

@dataclass(frozen=True)
class Counter:
    count: int = 0

machine = smtmc.Machine(Counter())

@machine.action
def increment(counter: Counter) -> Counter:
    return Counter((counter.count + 1) % 10)

@machine.invariant
def is_allowed(counter: Counter) -> bool:
    return counter.count != FORBIDDEN_COUNT
"""


def get_counts(result):
    return result.verdict, result.distinct, result.generated, result.depth


@pytest.fixture(autouse=True)
def small_chunks_and_no_sampling(monkeypatch):
    tuning = PartitionTuning(chunk_bytes=128, disk_partitions=3, max_checkpoint_time_fraction=1)
    for module in checkpoint, search, shard, state_sets:
        monkeypatch.setattr(module, "TUNING", tuning)
    monkeypatch.setattr(layout_refiner, "TUNING", EncoderTuning(validation_rounds=0, max_sampled_states=12))


@pytest.fixture
def small_memory(monkeypatch):
    """Move to disk after 100 states, and merge each partition in several slices."""
    add_successors, initialize = state_sets.MemoryStateSet.add_successors, state_sets.DiskStateSet.__init__

    def add_until_full(states, rows, thread):
        if len(states) > 100:
            raise state_sets.MemoryFullError("full")
        add_successors(states, rows, thread)

    def initialize_with_small_slices(states, storage):
        initialize(states, storage)
        states._slice_size = 8

    monkeypatch.setattr(state_sets.MemoryStateSet, "add_successors", add_until_full)
    monkeypatch.setattr(state_sets.DiskStateSet, "__init__", initialize_with_small_slices)


@pytest.mark.parametrize("config", ["", "SYMMETRY Perms", "VIEW OnlyDials"])
def test_search_on_disk_has_exact_counts(write_spec, tmp_path, small_memory, config):
    spec = write_spec(DIALS, CONFIG + "CHECK_DEADLOCK FALSE " + config)
    result = smtmc.bfs(spec, work_dir=tmp_path / "work", workers=2)
    assert get_counts(result) == get_counts(smtmc.bfs(spec, engine="reference"))
    assert result.verdict == "holds"


def test_resumed_search_has_a_shortest_trace_and_its_earlier_witness(write_spec, tmp_path, small_memory):
    spec, options = write_spec(DIALS, CONFIG + "INVARIANT Short"), {"reach": ["Started"], "keep_going": True}
    expected = smtmc.bfs(spec, engine="reference", **options)
    assert smtmc.bfs(spec, work_dir=tmp_path / "work", max_depth=9, **options).verdict == "unknown"
    result = smtmc.bfs(spec, work_dir=tmp_path / "work", **options)
    assert result.warnings == ("resumed from the checkpoint of 162 states, at depth 9",)
    assert get_counts(result) == get_counts(expected)
    assert [outcome.verdict for outcome in result.properties] == [
        outcome.verdict for outcome in expected.properties
    ]
    assert (len(result.trace.steps), result.replayed) == (len(expected.trace.steps), True)


@pytest.mark.parametrize("failure", ["kill", "full disk"])
def test_search_resumes_after_a_failure_in_any_write(write_spec, tmp_path, monkeypatch, failure):
    spec, append_rows, fsync = write_spec(DIALS, CONFIG), row_file.RowFile.append_rows, os.fsync
    remaining_count = 0

    def count_write(write, *arguments):
        nonlocal remaining_count
        write(*arguments)
        if not (remaining_count := remaining_count - 1):
            if failure == "kill":
                os._exit(1)
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(
        row_file.RowFile, "append_rows", lambda *arguments: count_write(append_rows, *arguments)
    )
    monkeypatch.setattr(os, "fsync", lambda descriptor: count_write(fsync, descriptor))
    for remaining_count in 22, 35, 40:  # noqa: B007 (the child process reads it)
        result = smtmc.bfs(spec, work_dir=tmp_path / "work", workers=1)
        assert result.verdict != "holds"
        assert failure == "kill" or (result.verdict == "unknown" and "No space left" in result.message)
    remaining_count = -1
    result = smtmc.bfs(spec, work_dir=tmp_path / "work")
    assert get_counts(result) == get_counts(smtmc.bfs(spec, engine="reference"))
    assert "resumed" in result.warnings[0] and len(list((tmp_path / "work").glob("smtmc-states-*"))) == 1


def flip_last_bit(path):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


def insert_code(path):
    body = path.read_bytes().split(b"\n")[1] + b"\n" + pickle.dumps(print)
    path.write_bytes(b"smtmc checkpoint 1 %s\n%s" % (hashlib.sha256(body).hexdigest().encode(), body))


def test_unusable_checkpoint_is_refused_and_kept(write_spec, tmp_path):
    spec, directory = write_spec(DIALS, CONFIG), tmp_path / "work"
    smtmc.bfs(spec, work_dir=directory, max_depth=4)
    manifest, (log,) = directory / "smtmc-checkpoint", directory.glob("smtmc-states-*")
    for path, change, expected_cause in [
        (manifest, flip_last_bit, "its checksum is wrong"),
        (manifest, lambda path: path.write_bytes(b""), "its checksum is wrong"),
        (manifest, lambda path: path.write_bytes(b"smtmc checkpoint 2 0\n"), "has format 2"),
        (manifest, insert_code, "it refers to builtins.print"),
        (log, flip_last_bit, f"the checksum of {log.name} is wrong"),
        (log, lambda path: path.write_bytes(b""), "is missing or truncated"),
        (spec, lambda path: path.write_text(path.read_text().replace("< 7", "< 6")), "differs in Spec.tla"),
    ]:
        original = path.read_bytes()
        change(path)
        contents = {path: path.read_bytes() for path in directory.iterdir()}
        result = smtmc.bfs(spec, work_dir=directory)
        assert result.kind == "usage" and expected_cause in result.message
        assert contents == {path: path.read_bytes() for path in directory.iterdir()}
        path.write_bytes(original)
    result = smtmc.check(spec, work_dir=directory, constants={"Node": "{a}"})
    assert result.kind == "usage" and "the constants" in result.message


def test_two_runs_cannot_share_a_directory(write_spec, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "TUNING", PartitionTuning(lock_timeout_seconds=0))
    first_run = checkpoint.WorkDirectory(tmp_path / "work", {})
    assert "another run is using" in smtmc.bfs(write_spec(DIALS, CONFIG), work_dir=first_run.path).message


@pytest.mark.parametrize(
    ("config", "options", "expected_message"),
    [
        ("PROPERTY Ends", {}, "the liveness of Ends"),
        ("VIEW OnlyDials INVARIANT Short", {}, "a VIEW that is not verified"),
        ("VIEW OnlyDials SYMMETRY Perms", {}, "both a SYMMETRY and a VIEW"),
        ("", {"coverage": True}, "--coverage"),
        ("", {"engine": "reference"}, "needs the native search"),
    ],
)
def test_unsupported_search_is_refused_before_it_starts(write_spec, config, options, expected_message):
    result = smtmc.bfs(write_spec(DIALS, CONFIG + config), cluster="tcp://127.0.0.1:0", **options)
    assert result.kind == "usage" and expected_message in result.message


def test_checkpoint_is_refused_if_a_python_model_reads_other_data(tmp_path, monkeypatch):
    spec, directory = tmp_path / "counter.py", tmp_path / "work"
    spec.write_text(PYTHON_COUNTER)
    monkeypatch.setenv("FORBIDDEN_COUNT", "99")
    smtmc.bfs(spec, work_dir=directory, max_depth=4)
    assert "resumed" in smtmc.bfs(spec, work_dir=directory).warnings[0]
    monkeypatch.setenv("FORBIDDEN_COUNT", "0")
    result = smtmc.bfs(spec, work_dir=directory)
    assert result.kind == "usage" and "differs in the translated model" in result.message


def test_memory_limit_names_the_work_directory(write_spec):
    assert "--work-dir" in smtmc.bfs(write_spec(DIALS, CONFIG), engine="native", max_memory=1).message


def test_cluster_survives_the_death_of_a_worker(write_spec, cluster, monkeypatch):
    (address, workers), expand_chunks, call_count = cluster, ClusterShardGroup.expand_chunks, 0

    def kill_worker_once(group, *arguments):
        nonlocal call_count
        if (call_count := call_count + 1) == 12:
            os.kill(workers[0].pid, signal.SIGKILL)
        return expand_chunks(group, *arguments)

    monkeypatch.setattr(ClusterShardGroup, "expand_chunks", kill_worker_once)
    spec = write_spec(DIALS, CONFIG + "INVARIANT Short")
    result, expected = smtmc.bfs(spec, cluster=address, timeout=120), smtmc.bfs(spec, engine="native")
    assert get_counts(result) == get_counts(expected) and len(result.trace.steps) == len(expected.trace.steps)
    assert "lost the worker" in result.warnings[0]
    workers[1].kill()
    workers[1].wait()
    assert smtmc.bfs(spec, cluster=address, timeout=120).verdict == "unknown"


def test_shard_with_missing_states_gives_no_pass(write_spec, tmp_path, monkeypatch):
    monkeypatch.setattr(shard.Shard, "count_states", lambda _: 0)
    result = smtmc.bfs(write_spec(DIALS, CONFIG), work_dir=tmp_path / "work")
    assert result.verdict == "unknown" and "the shards have 0 of 1 states" in result.message
