"""Loads a kernel's object code from the disk cache, and compiles it on a cache miss."""

import ctypes
import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from llvmlite import binding as llvm
lazy from platformdirs import user_cache_path

from smtmc.kernels.target import ENTRY_SYMBOL, ArgumentType, create_target_machine, get_host_cpu
from smtmc.model.errors import UsageError
from smtmc.model.phases import log_phase
from smtmc.processes import files
lazy from smtmc.kernels.compilation import compile_kernel

_SOURCE_DIRECTORY = Path(__file__).parent
_lock = threading.Lock()


def load_entry_point(
    module: str, name: str, argument_types: tuple[ArgumentType, ...]
) -> Callable[[int], int]:
    """Return the kernel as a function of the address of its arguments, flattened to 64-bit words."""
    with _lock:
        return _load_kernel(module, name, argument_types)[0]


@cache
def _load_kernel(
    module: str, name: str, argument_types: tuple[ArgumentType, ...]
) -> tuple[Callable[[int], int], object]:
    """Return the entry point and the execution engine that owns its memory."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), create_target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(_load_object_code(module, name, argument_types)))
    engine.finalize_object()
    function_type = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
    return function_type(engine.get_function_address(ENTRY_SYMBOL)), engine


def is_cached(module: str, name: str, argument_types: tuple[ArgumentType, ...]) -> bool:
    return _get_cache_path(module, name, argument_types).exists()


def _get_cache_path(module: str, name: str, argument_types: tuple[ArgumentType, ...]) -> Path:
    cache_key = repr((_hash_sources(), module, name, argument_types, get_host_cpu(), llvm.llvm_version_info))
    return _get_cache_directory() / f"{name}-{hashlib.sha256(cache_key.encode()).hexdigest()[:24]}.o"


def _load_object_code(module: str, name: str, argument_types: tuple[ArgumentType, ...]) -> bytes:
    path = _get_cache_path(module, name, argument_types)
    with suppress(OSError):
        cached_bytes = path.read_bytes()
        # The first 32 bytes are a checksum: corrupt code could crash or give wrong results.
        if hashlib.sha256(cached_bytes[32:]).digest() == cached_bytes[:32]:
            return cached_bytes[32:]
    with log_phase(f"compilation of the kernel {module}.{name}"):
        code = compile_kernel(module, name, argument_types)
    with suppress(OSError, UsageError):
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_file(path, hashlib.sha256(code).digest() + code)
    return code


@cache
def _hash_sources() -> bytes:
    """Return a digest of this directory, which has all the source code of every kernel."""
    return hashlib.sha256(
        b"".join(path.read_bytes() for path in sorted(_SOURCE_DIRECTORY.rglob("*.py")))
    ).digest()


def _get_cache_directory() -> Path:
    if os.access(_SOURCE_DIRECTORY, os.W_OK):
        return _SOURCE_DIRECTORY / "__pycache__"
    return user_cache_path("smtmc")
