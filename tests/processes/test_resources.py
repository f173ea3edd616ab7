"""Memory and core limits come from the cgroups of the process."""

import os
from types import SimpleNamespace

import psutil
import pytest

from smtmc.processes import resources

MB = 1 << 20
HOST_MEMORY, HOST_CORES = 64_000 * MB, 64
V2_MOUNT = "30 25 0:26 {root} {directory} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1_MOUNTS = (
    "31 25 0:27 {root} {directory}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
    "32 25 0:28 {root} {directory}/memory rw - cgroup cgroup rw,memory\n"
    "33 25 0:29 / {directory}/unified rw - cgroup2 cgroup2 rw\n"
)


@pytest.fixture
def get_limits(tmp_path, monkeypatch):
    """Write the files of a cgroup hierarchy, and return the core count and the megabytes for states."""
    monkeypatch.setattr(resources, "_PROCESS_DIRECTORY", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: HOST_CORES)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=HOST_MEMORY))

    def get_limits(membership, mounts, files, root="/"):
        if membership:
            (tmp_path / "cgroup").write_text(membership)
            (tmp_path / "mountinfo").write_text(mounts.format(root=root, directory=f"{tmp_path}/a\\040mount"))
        for name, content in files.items():
            path = tmp_path / "a mount" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{content}\n")
        return resources.get_core_count(), resources.get_available_memory(None) // MB

    return get_limits


def test_host_limits_apply_without_cgroups(get_limits):
    assert get_limits(None, None, {}) == (64, 64_000 - 256)


def test_host_limits_apply_in_an_unlimited_cgroup(get_limits):
    files = {"cpu.max": "max 100000", "memory.max": "max", "memory.current": MB}
    assert get_limits("0::/\n", V2_MOUNT, files) == (64, 64_000 - 256)
    files = {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100_000}
    files |= {"memory/memory.limit_in_bytes": 2**63 - 4096, "memory/memory.usage_in_bytes": MB}
    assert get_limits("2:cpu,cpuacct:/\n1:memory:/\n", V1_MOUNTS, files) == (64, 64_000 - 256)


def test_page_cache_counts_as_available_but_tmpfs_does_not(get_limits):
    statistics = f"file {900 * MB}\nshmem {100 * MB}\nactive_file {300 * MB}\ninactive_file {500 * MB}"
    files = {"memory.max": 2000 * MB, "memory.current": 1500 * MB, "memory.stat": statistics}
    assert get_limits("0::/\n", V2_MOUNT, files | {"cpu.max": "150000 100000"}) == (2, 2000 - 700 - 256)


def test_lowest_ancestor_limit_applies(get_limits):
    files = {
        "pod/cpu.max": "300000 100000",
        "pod/memory.max": 4000 * MB,
        "pod/memory.current": 3000 * MB,
        "pod/job/cpu.max": "800000 100000",
        "pod/job/memory.max": 2000 * MB,
        "pod/job/memory.current": 100 * MB,
        "sibling/cpu.max": "100000 100000",
    }
    assert get_limits("0::/pod/job\n", V2_MOUNT, files) == (3, 1000 - 256)


def test_v1_cgroup_mounted_as_the_root_is_found(get_limits):
    files = {
        "cpu/cpu.cfs_quota_us": 50_000,
        "cpu/cpu.cfs_period_us": 100_000,
        "memory/memory.limit_in_bytes": 8000 * MB,
        "memory/memory.usage_in_bytes": 1000 * MB,
        "memory/memory.stat": f"hierarchical_memory_limit {3000 * MB}\ntotal_inactive_file {400 * MB}",
    }
    membership = "2:cpu,cpuacct:/docker/1\n1:memory:/docker/1\n0::/\n"
    assert get_limits(membership, V1_MOUNTS, files, root="/docker/1") == (1, 3000 - 600 - 256)


def test_small_container_has_memory_for_states(get_limits):
    assert get_limits("0::/\n", V2_MOUNT, {"memory.max": 256 * MB, "memory.current": 50 * MB}) == (64, 142)
