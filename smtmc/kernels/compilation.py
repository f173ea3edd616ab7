"""Compiles a kernel with Numba to object code that needs neither the Numba runtime nor Python's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import count
from typing import Any

import numba
import numpy as np
from llvmlite import binding as llvm
from numba import types

from smtmc.kernels.intrinsics import cast_pointer, compile_inline
from smtmc.kernels.target import ENTRY_SYMBOL, INTEGER_TYPE, ArgumentType, create_target_machine
from smtmc.model.errors import InternalError


@contextmanager
def _use_default_numba_settings() -> Iterator[None]:
    """Hide variables such as NUMBA_DISABLE_JIT, which are meant for the user's own code."""
    variables = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("NUMBA_")}
    try:
        numba.config.reload_config()
        yield
    finally:
        os.environ.update(variables)
        numba.config.reload_config()


@_use_default_numba_settings()
def compile_kernel(module: str, name: str, argument_types: tuple[ArgumentType, ...]) -> bytes:
    kernel = compile_inline(getattr(import_module(f"{__package__}.{module}"), name))
    scope: dict[str, Any] = {"kernel": kernel, "carray": numba.carray, "pointer": cast_pointer, "np": np}
    exec(f"def entry(words): return kernel{_generate_argument_source(argument_types, count())} or 0", scope)
    signature = types.int64(types.CPointer(types.int64))
    function = numba.cfunc(signature, error_model="numpy", forceinline=True)(scope["entry"])
    llvm_module = llvm.parse_assembly(function.inspect_llvm())
    for symbol in *llvm_module.functions, *llvm_module.global_variables:
        if symbol.name == function.native_name:
            symbol.name = ENTRY_SYMBOL
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    machine = create_target_machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(llvm_module, builder)
    undefined_symbols = [
        symbol.name
        for symbol in llvm_module.functions
        if symbol.is_declaration and not symbol.name.startswith("llvm.")
    ]
    if undefined_symbols:
        raise InternalError(f"the kernel {name} has undefined symbols: {', '.join(undefined_symbols)}")
    return machine.emit_object(llvm_module)  # type: ignore[no-any-return]


def _generate_argument_source(argument_type: ArgumentType, positions: Iterator[int]) -> str:
    """Return the source code that rebuilds an argument from the next `positions` of the array `words`."""
    if isinstance(argument_type, tuple):
        items = (_generate_argument_source(item_type, positions) for item_type in argument_type)
        return f"({''.join(f'{item}, ' for item in items)})"
    word = f"words[{next(positions)}]"
    if argument_type == INTEGER_TYPE:
        return word
    shape = _generate_argument_source((INTEGER_TYPE,) * int(argument_type[1]), positions)
    return f"carray(pointer(({word},)), {shape}, np.{np.dtype(argument_type[0]).name})"
