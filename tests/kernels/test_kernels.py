"""Kernels run from cached object code, and only if its checksum is valid."""

import os
import subprocess
import sys

import numpy as np
import pytest

from smtmc.kernels import loading
from smtmc.kernels.kernel import Kernel


def find_readers():
    """Return the nodes that depend on node 1 in the graph 3 = 1 & 2, 4 = 3 & 2, 5 = 2 & ~2."""
    left, right = np.array([-1, -1, -1, 2, 6, 4]), np.array([-1, -1, -1, 4, 4, 5])
    marks = np.arange(6) == 1
    Kernel("scheduling", "mark_readers").bind_arguments(left, right)(marks)
    return np.flatnonzero(marks).tolist()


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_get_cache_directory", lambda: tmp_path / "cache")
    load_uncached, loaded_kernels = loading._load_kernel.__wrapped__, []

    def load_kernel(*key):
        # The list keeps alive the engine that owns the code.
        loaded_kernels.append(load_uncached(*key))
        return loaded_kernels[-1]

    monkeypatch.setattr(loading, "_load_kernel", load_kernel)
    return tmp_path / "cache"


def test_code_is_compiled_once_and_again_if_corrupt(cache_directory, monkeypatch):
    assert find_readers() == [1, 3, 4]
    (cache_file,) = cache_directory.iterdir()
    contents = cache_file.read_bytes()
    with monkeypatch.context() as patched:
        patched.setattr(loading, "compile_kernel", None)
        assert find_readers() == [1, 3, 4]
    cache_file.write_bytes(contents[: len(contents) // 2])
    assert find_readers() == [1, 3, 4]
    assert cache_file.stat().st_size > len(contents) // 2


def test_a_kernel_runs_if_the_cache_directory_cannot_be_created(cache_directory):
    cache_directory.write_text("not a directory")
    assert find_readers() == [1, 3, 4]


def test_a_native_search_does_not_import_numba_again(write_spec):
    spec = write_spec("VARIABLE x\nInit == x = 0\nNext == x' = 1 - x", "INIT Init NEXT Next")
    command = [sys.executable, "-X", "importtime", "-m", "smtmc", "bfs", str(spec), "--engine", "native"]
    _, second = (subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2))
    assert " llvmlite\n" in second.stderr
    assert " numba\n" not in second.stderr


def test_numba_settings_do_not_affect_kernels():
    script = """if True:
        import numba, os
        from smtmc.kernels.compilation import compile_kernel
        assert compile_kernel("scheduling", "mark_readers", ("l1", "l1", "?1"))
        assert numba.config.DISABLE_JIT and os.environ["NUMBA_BOUNDSCHECK"] == "1"
        """
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_BOUNDSCHECK": "1"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
