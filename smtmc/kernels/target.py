"""The calling convention and the LLVM target, which the kernel compiler and the loader share."""

from functools import cache
from typing import Any

from llvmlite import binding as llvm

# `INTEGER_TYPE`, an array's type code and rank such as "i2", or a tuple of argument types.
type ArgumentType = str | tuple[ArgumentType, ...]
INTEGER_TYPE = "integer"
ENTRY_SYMBOL = "kernel_entry"


@cache
def get_host_cpu() -> tuple[str, str]:
    """Return the name and the feature string of the host CPU."""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def create_target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(*get_host_cpu(), opt=3, jit=True)
