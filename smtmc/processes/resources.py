"""The memory and cores that a run may use: the host's, within the limits of this process's cgroups."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
lazy import mmap
lazy import resource

lazy import psutil

from smtmc.model.errors import LimitError
from smtmc.processes.tuning import TUNING

_PROCESS_DIRECTORY = Path("/proc/self")


class _MemoryFiles(NamedTuple):
    limit: str
    usage: str
    # The keys of `memory.stat` that count reclaimable page cache, which excludes tmpfs.
    page_cache_keys: tuple[str, ...]


_MEMORY_FILES_V2 = _MemoryFiles("memory.max", "memory.current", ("active_file", "inactive_file"))
_MEMORY_FILES_V1 = _MemoryFiles(
    "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
)


def get_core_count() -> int:
    """Return the number of cores in the affinity mask, or the CPU quota rounded up if that is lower."""
    return min([os.process_cpu_count() or 1, *_read_cpu_quotas()])


def get_available_memory(max_memory: int | None) -> int:
    """Return the bytes that this process may still allocate, with its total within `max_memory`."""
    available = min(
        [psutil.virtual_memory().available - TUNING.reserved_memory_bytes, *_read_available_memory()]
    )
    if max_memory:
        available = min(available, max_memory - psutil.Process().memory_info().rss)
    return max(0, int(available))


def measure_process_tree_memory() -> int:
    """Return the resident bytes of this process and its descendants. A shared page counts in each."""
    total_bytes, root = 0, psutil.Process()
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):  # The process may have exited.
            total_bytes += process.memory_info().rss
    return total_bytes


def map_memory(size: int) -> mmap.mmap:
    """Return `size` zeroed bytes of virtual memory, whose pages are committed on first access."""
    try:
        memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError:
        raise LimitError(f"out of memory: cannot map {size:,} bytes; use smaller constants") from None
    if hasattr(mmap, "MADV_DONTFORK"):
        # Otherwise a fork would reserve the whole mapping again, and could fail.
        memory.madvise(mmap.MADV_DONTFORK)
    if hasattr(mmap, "MADV_HUGEPAGE") and size > 1 << 21:
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


def cap_to_address_space(max_bytes: int) -> int:
    """Cap `max_bytes` at half the free address space, since `ulimit -v` counts uncommitted pages too."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return max_bytes
    return min(max_bytes, max(0, limit - psutil.Process().memory_info().vms) // 2)


def _read_cpu_quotas() -> Iterator[int]:
    for directory in _find_cgroup_directories("cpu"):
        for file_names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            # No limit is "max" in cgroup v2, and -1 in v1.
            with suppress(OSError, ValueError):
                quota, period = map(
                    int, " ".join((directory / name).read_text() for name in file_names).split()
                )
                if quota > 0:
                    yield math.ceil(quota / period)


def _read_available_memory() -> Iterator[float]:
    """Yield the bytes left under each memory limit, less a reserve."""
    for directory in _find_cgroup_directories("memory"):
        statistics: dict[str, int] = {}
        with suppress(OSError, ValueError):
            lines = (directory / "memory.stat").read_text().splitlines()
            statistics = {key: int(value) for key, value in map(str.split, lines)}
        for files in (_MEMORY_FILES_V2, _MEMORY_FILES_V1):
            with suppress(OSError, ValueError):
                limit, usage = (int((directory / name).read_text()) for name in (files.limit, files.usage))
                # In v1, this includes the ancestors that are not mounted in the container.
                limit = min(limit, statistics.get("hierarchical_memory_limit", limit))
                page_cache = sum(statistics.get(key, 0) for key in files.page_cache_keys)
                max_reserve = limit * TUNING.max_reserved_memory_fraction
                yield (limit - max(0, usage - page_cache) - min(TUNING.reserved_memory_bytes, max_reserve))


def _find_cgroup_directories(controller: str) -> Iterator[Path]:
    """Yield the directories of this process's cgroups for `controller`, and of their mounted ancestors."""
    try:
        memberships, mounts = (
            os.fsdecode((_PROCESS_DIRECTORY / name).read_bytes()) for name in ("cgroup", "mountinfo")
        )
    except OSError:
        return
    # By controller. The hierarchy of v2 has the empty name.
    cgroup_paths = {
        name: Path(path)
        for names, path in re.findall(r"^\d+:([^:]*):(.*)", memberships, re.MULTILINE)
        for name in names.split(",")
    }
    mount_pattern = r"^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$"
    for root, mount_point, file_system, options in re.findall(mount_pattern, mounts, re.MULTILINE):
        if file_system == "cgroup" and controller not in options.split(","):
            continue
        path = cgroup_paths.get(controller if file_system == "cgroup" else "")
        if path and path.is_relative_to(root := _unescape_path(root)):
            relative_path = path.relative_to(root)
            if ".." not in relative_path.parts:
                yield from (
                    _unescape_path(mount_point) / part for part in (relative_path, *relative_path.parents)
                )


def _unescape_path(field: str) -> Path:
    """`mountinfo` writes whitespace and backslashes in octal."""
    return Path(re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field))
