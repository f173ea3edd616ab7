"""Finds the type of each use of `Gen`, by passing the annotated type of its context down to it."""

from collections.abc import Iterable
from functools import cache

from smtmc.frontends.tla.apalache.annotations import TypeAnnotations
from smtmc.frontends.tla.parsing.syntax import (
    Binder,
    Constant,
    Declaration,
    Expression,
    Label,
    Let,
    Operator,
    Parameter,
    Primitive,
    Update,
    Use,
    get_origin,
)
from smtmc.model.errors import ParseError
from smtmc.model.value_types import UNKNOWN_TYPE, ValueType

_COMPARISONS = frozenset({"=", "#", ":=", "\\subseteq"})
_INTEGER_OPERATORS = frozenset({"+", "-", "*", "\\div", "%", "<", "<=", ">", ">=", "..", "-."})
# The operands of these have the type of the result.
_CLOSED_OPERATORS = frozenset({"\\cup", "\\cap", "\\", "\\o", "@@", "$case"})


def is_generator(node: Expression) -> bool:
    origin = get_origin(node.entity) if isinstance(node, Use) and node.entity else None
    return isinstance(origin, Primitive) and origin.name == "Gen"


def infer_generator_types(
    operators: Iterable[Operator], annotations: TypeAnnotations
) -> dict[Use, ValueType]:
    """Return the type of each use of `Gen` in `operators` that has exactly one."""
    propagation = _TypePropagation(annotations)
    for operator in operators:
        propagation.visit_operator(operator, UNKNOWN_TYPE)
    if propagation.errors and not all(propagation.generator_types.values()):
        raise propagation.errors[0]
    return {use: types.pop() for use, types in propagation.generator_types.items() if len(types) == 1}


class _TypePropagation:
    def __init__(self, annotations: TypeAnnotations) -> None:
        self._annotations = annotations
        self.generator_types: dict[Use, set[ValueType]] = {}
        # An invalid annotation matters only if some use is left without a type.
        self.errors: list[ParseError] = []
        self._find_annotation = cache(self._read_annotation)
        self._visited: set[tuple[Operator, ValueType]] = set()
        self._parameter_types: dict[Parameter, ValueType] = {}

    def _read_annotation(self, entity: Declaration | Operator) -> ValueType | None:
        try:
            return self._annotations.find_type(entity)
        except ParseError as error:
            self.errors.append(error)
            return None

    def _get_signature(self, entity: object) -> tuple[ValueType, ...]:
        """Return the annotated types of the parameters of `entity`, and then of its value."""
        if isinstance(entity, Parameter):
            return (self._parameter_types.get(entity, UNKNOWN_TYPE),)
        value_type = self._find_annotation(entity) if isinstance(entity, Declaration | Operator) else None
        return (
            value_type.parts
            if value_type and value_type.kind == "operator"
            else (value_type or UNKNOWN_TYPE,)
        )

    def _get_type(self, node: Expression) -> ValueType:
        match node:
            case Use(name="'", args=(operand,)):
                return self._get_type(operand)
            case Use(name="$apply", args=(function, key)):
                return _get_item_type(self._get_type(function), key)
            case Use(entity=entity) if entity:
                return self._get_signature(get_origin(entity))[-1]
        return UNKNOWN_TYPE

    def visit_operator(self, operator: Operator, expected: ValueType) -> None:
        if (operator, expected) not in self._visited and not (operator.is_recursive and expected.parts):
            self._visited.add((operator, expected))
            *parameter_types, result_type = self._get_signature(operator)
            self._parameter_types.update(zip(operator.params, parameter_types, strict=False))
            self._visit_node(operator.body, result_type if is_complete(result_type) else expected)

    def _visit_node(self, node: Expression, expected: ValueType) -> None:
        match node:
            case Use():
                if is_generator(node):
                    self.generator_types.setdefault(node, set()).update(filter(is_complete, [expected]))
                if (
                    node.entity
                    and isinstance(origin := get_origin(node.entity), Operator)
                    and origin.location
                ):
                    self.visit_operator(origin, expected)
                if any(not isinstance(arg, Constant) for arg in node.args):
                    operand_types = self._list_operand_types(node, expected)
                    for index, arg in enumerate(node.args):
                        self._visit_node(
                            arg, operand_types[index] if index < len(operand_types) else UNKNOWN_TYPE
                        )
            case Binder(kind=kind, bounds=bounds, body=body):
                for bound in bounds:
                    self._visit_node(bound.domain or Constant(None, 0), UNKNOWN_TYPE)
                is_item = kind == "function" or (kind == "map" and expected.kind == "Set")
                self._visit_node(body, _get_item_type(expected, None) if is_item else UNKNOWN_TYPE)
            case Update(function=function, keys=keys, new=new):
                self._visit_node(function, expected)
                item_type = expected if is_complete(expected) else self._get_type(function)
                for key in keys:
                    item_type = _get_item_type(item_type, key)
                self._visit_node(new, item_type)
            case Let(units=units, body=body):
                for unit in units:
                    if isinstance(unit, Operator):
                        self.visit_operator(unit, UNKNOWN_TYPE)
                self._visit_node(body, expected)
            case Label(body=body):
                self._visit_node(body, expected)

    def _list_operand_types(self, use: Use, expected: ValueType) -> list[ValueType]:
        name, args = use.name, use.args
        if name in _COMPARISONS:
            return list(map(self._get_type, reversed(args)))
        if name in _INTEGER_OPERATORS:
            return [ValueType("Int")] * len(args)
        if name in _CLOSED_OPERATORS:
            return [expected] * len(args)
        match name, args:
            case "\\in" | "\\notin", (element, elements):
                return [
                    _get_item_type(self._get_type(elements), None),
                    ValueType("Set", (self._get_type(element),)),
                ]
            case "$if" | "$arm", _:
                return [ValueType("Bool"), expected, expected]
            case "Append", _:
                return [expected, _get_item_type(expected, None)]
            case "$set" | "$tuple", _:
                return [_get_item_type(expected, Constant(None, index)) for index in range(1, len(args) + 1)]
            case "$record", (Constant(_, fields), *_):
                return [UNKNOWN_TYPE, *(_get_item_type(expected, Constant(None, field)) for field in fields)]
        return list(self._get_signature(use.entity and get_origin(use.entity))[:-1])


def is_complete(value_type: ValueType) -> bool:
    """Return whether `value_type` is a type of values that has no type variable."""
    return value_type.kind not in ("unknown", "operator") and all(map(is_complete, value_type.parts))


def _get_item_type(container: ValueType, key: Expression | None) -> ValueType:
    if container.kind in ("Set", "Seq", "function"):
        return container.parts[-1]
    if container.kind in ("tuple", "record") and isinstance(key, Constant):
        keys = container.labels or range(1, len(container.parts) + 1)
        return dict(zip(keys, container.parts, strict=True)).get(key.value, UNKNOWN_TYPE)
    return UNKNOWN_TYPE
