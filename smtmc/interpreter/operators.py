"""Compiles the strict operators. Those without a handler call their definition in `model.operators`."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from smtmc.interpreter.program import Operand, Program
from smtmc.kernels.interpreter import layout
from smtmc.model import operators
from smtmc.model.order import Order
from smtmc.model.terms import Const, Op, unwrap_definitions
from smtmc.model.values import Value

_NO_OPERAND = None
# Each handler, with the fields that follow the operands.
_HANDLERS: dict[str, tuple[str, Sequence[int | None]]] = {
    "eq": ("test_equality", ()),
    "same": ("test_identity", ()),
    "add": ("compute_arithmetic", [layout.ADD]),
    "sub": ("compute_arithmetic", [layout.SUBTRACT]),
    "mul": ("compute_arithmetic", [layout.MULTIPLY]),
    "div": ("compute_arithmetic", [layout.DIVIDE]),
    "mod": ("compute_arithmetic", [layout.MODULO]),
    "lt": ("compute_arithmetic", [layout.LESS]),
    "le": ("compute_arithmetic", [layout.LESS_OR_EQUAL]),
    "is_integer": ("test_kind", [layout.INTEGER, False]),
    "is_set": ("test_kind", [layout.SET, False]),
    "is_function": ("test_kind", [layout.FUNCTION, False]),
    "is_sequence": ("test_kind", [layout.FUNCTION, True]),
    "in": ("test_membership", [True]),
    "contains": ("test_membership", [False]),
    "subseteq": ("test_subset", ()),
    "interval": ("build_interval", ()),
    "union": ("combine_sets", [layout.ONLY_LEFT | layout.ONLY_RIGHT | layout.COMMON]),
    "intersection": ("combine_sets", [layout.COMMON]),
    "difference": ("combine_sets", [layout.ONLY_LEFT]),
    "functions": ("build_function_set", ()),
    "flatten": ("flatten_sets", ()),
    "cardinality": ("count_elements", ()),
    "apply": ("apply_function", ()),
    "domain": ("get_function_domain", ()),
    "single": ("build_singleton", ()),
    "merge": ("merge_functions", ()),
    "sorted": ("list_elements", ()),
    "length": ("measure_sequence", ()),
    "concatenate": ("join_sequences", [False]),
    "append": ("join_sequences", [True]),
    "subsequence": ("slice_sequence", ()),
    "tail": ("slice_sequence", [_NO_OPERAND, _NO_OPERAND]),
}


def _return_if_valid(check: Callable[[Value], None], elements: Value) -> Value:
    check(elements)
    return elements


_check_kinds = partial(_return_if_valid, operators.check_kinds)
_check_contents = partial(_return_if_valid, operators.check_contents)


class OperatorCompiler:
    def __init__(self, program: Program, order: Order) -> None:
        self._program, self._order = program, order
        self._definitions = operators.build_operator_table(order)

    def compile_operator(self, term: Op, operands: Sequence[Operand]) -> Operand:
        """Return the node that applies the operator of `term` to `operands`, and checks the result."""
        node = self._compile_application(term, operands)
        node = self.add_kind_check(node) if term.checks_kinds else node
        return self._program.add_call(_check_contents, [node]) if term.checks_contents else node

    def add_kind_check(self, elements: Operand) -> Operand:
        return self._program.add_node("check_kinds", self._program.add_function(_check_kinds), elements)

    def _add_constructor(self, name: str, keys: Iterable[Value], operands: Sequence[Operand]) -> Operand:
        """Return a node for a function, or a set of functions, with one of `operands` for each of `keys`."""
        fields = dict(zip(keys, operands, strict=True))
        handler = "build_function" if name in ("tuple", "record") else "build_record_set"
        ordered_operands = [fields[key] for key in self._order.sort_values(frozenset(fields))]
        return self._program.add_list_node(
            handler, ordered_operands, self._program.values.encode_value(frozenset(fields))
        )

    def _compile_application(self, term: Op, operands: Sequence[Operand]) -> Operand:
        program, encode_value = self._program, self._program.values.encode_value
        match term.name, *map(unwrap_definitions, term.args):
            case "set", *_:
                return program.add_list_node("build_set", operands)
            case ("tuple" | "product") as name, *_:
                return self._add_constructor(name, range(1, len(operands) + 1), operands)
            case ("record" | "records") as name, Const(keys), *_:
                return self._add_constructor(name, keys, operands[1:])
            case "powerset", _:
                return program.add_node("build_powerset", *operands, program.get_constant(layout.MAX_LENGTH))
            case "apply", _, Const(key):
                return program.add_node("apply_to_constant", operands[0], encode_value(key), 0, 0)
            case name, *_ if name in _HANDLERS:
                handler, variant = _HANDLERS[name]
                fields_after = [program.add_register() if field is None else field for field in variant]
                definition = program.add_function(self._definitions[name])
                return program.add_node(handler, definition, *operands, *fields_after)
        return program.add_call(self._definitions[term.name], operands)
