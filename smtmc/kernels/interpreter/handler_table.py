# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Links the handlers of a module into one object file, whose kernel returns their addresses."""

from importlib import import_module

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from smtmc.kernels.interpreter.layout import HANDLERS
from smtmc.kernels.interpreter.memory import compile_inline

_I64 = ir.IntType(64)


def _define_wrapper(context, module, handler):
    """Return a function with the C calling convention that inlines the Numba function `handler`."""
    (compiled,) = compile_inline(handler).overloads.values()
    context.add_linking_libs([compiled.library])
    wrapper = ir.Function(module, ir.FunctionType(_I64, [_I64, _I64]), handler.__name__)
    builder = ir.IRBuilder(wrapper.append_basic_block())
    callee = context.declare_function(module, compiled.fndesc)
    builder.ret(
        context.call_conv.call_function(builder, callee, types.int64, [types.int64] * 2, wrapper.args)[1]
    )
    return wrapper


def link_handlers(module_name):
    """Return a kernel that writes the address of each handler of the module to an array of words."""

    def generate_code(context, builder, signature, arguments):
        for index, name in enumerate(HANDLERS[module_name.rpartition(".")[2]]):
            wrapper = _define_wrapper(context, builder.module, getattr(import_module(module_name), name))
            entry = builder.inttoptr(builder.add(arguments[0], _I64(8 * index)), _I64.as_pointer())
            builder.store(builder.ptrtoint(wrapper, _I64), entry)
        return context.get_dummy_value()

    store_addresses = intrinsic(lambda typing_context, address: (types.void(address), generate_code))
    return lambda address: store_addresses(address)
