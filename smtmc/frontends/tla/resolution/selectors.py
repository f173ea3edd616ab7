"""Resolves subexpression names such as `Inv!2`, `Inv!(p)!1` and `Inv!label(p)`.

The selected subexpression becomes a new operator, whose parameters are those of the definition and the
variables that are bound along the path.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from smtmc.frontends.tla.parsing.source import format_count
from smtmc.frontends.tla.parsing.syntax import (
    Binder,
    Entity,
    Expression,
    Label,
    Let,
    Operator,
    Parameter,
    Unit,
    Update,
    Use,
)
from smtmc.model.errors import ParseError


def select_subexpression(definition: Operator, steps: Sequence[Use]) -> Operator:
    selection = _Selection(definition.body, list(definition.params))
    # Without arguments, a name denotes an operator, as in `Apply(Outer!Inner, 1)`.
    is_operator = not any(step.args for step in steps)
    for step in steps:
        previous_count = len(selection.params)
        selection.apply_selector(step)
        expected_count = len(selection.params) - previous_count
        if expected_count != len(step.args) and (step.args or not (is_operator or step is steps[-1])):
            raise ParseError(f"this selector takes {format_count(expected_count, 'argument')}", step.location)
    name = "!".join([definition.name, *[step.name or "@" for step in steps]])
    body = Let(definition.location, tuple(selection.units), selection.node)
    return Operator(definition.location, name, tuple(selection.params), body, is_nested=definition.is_nested)


@dataclass(eq=False, repr=False)
class _Selection:
    node: Expression
    params: list[Parameter]
    # The LET definitions that the node may use.
    units: list[Unit] = field(default_factory=list)

    def apply_selector(self, step: Use) -> None:
        if step.name == ":":
            return
        if step.name in ("", "@", "<<", ">>") or step.name.isdecimal():
            self._skip_labels()
            subexpression = self._select_body() if step.name in ("", "@") else self._select_operand(step.name)
        else:
            subexpression = self._select_label(step.name) or self._select_definition(step.name)
        if subexpression is None:
            raise ParseError(
                f"the selector !{step.name or '(...)'} names no part of this expression", step.location
            )
        self.node = subexpression

    def _skip_labels(self) -> None:
        while isinstance(self.node, Label):
            self.node = self.node.body

    def _select_body(self) -> Expression | None:
        if not isinstance(self.node, Binder):
            return None
        self.params += [param for bound in self.node.bounds for param in bound.params]
        return self.node.body

    def _select_operand(self, selector: str) -> Expression | None:
        operands = _list_operands(self.node)
        if isinstance(self.node, Let):
            self.units += self.node.units
        if selector == ">>":
            return operands[1] if len(operands) == 2 else None
        index = 1 if selector == "<<" else int(selector)
        return operands[index - 1] if 0 < index <= len(operands) else None

    def _select_label(self, name: str) -> Expression | None:
        start = self.node.body if isinstance(self.node, Label) and self.node.name != name else self.node
        for label, units in _iterate_labels(start, ()):
            if label.name == name:
                self.units += units
                self.params += [_require_parameter(param.entity, label) for param in label.params]
                return label.body
        return None

    def _select_definition(self, name: str) -> Expression | None:
        self._skip_labels()
        if isinstance(self.node, Let):
            self.units += self.node.units
            for unit in self.node.units:
                if isinstance(unit, Operator) and unit.name == name:
                    self.params += unit.params
                    return unit.body
        return None


def _require_parameter(entity: Entity | None, label: Label) -> Parameter:
    if not isinstance(entity, Parameter):
        raise ParseError(f"the parameters of the label {label.name} must be bound variables", label.location)
    return entity


def _list_operands(node: Expression) -> Sequence[Expression]:
    """Return the subexpressions of `node` that a numeric selector indexes."""
    match node:
        case Use(_, "/\\" | "\\/", (*leading_args, last)) if len(leading_args) > 1:
            return replace(node, args=tuple(leading_args)), last
        case Use(_, "$record" | "$records", (_, *values)):
            return values
        case Use():
            return node.args
        case Binder():
            return list(dict.fromkeys(bound.domain for bound in node.bounds if bound.domain))
        case Update(_, function, _, _, new):
            is_same_except = isinstance(function, Update) and function.location is node.location
            return [*(_list_operands(function) if is_same_except else [function]), new]
        case Let():
            return [node.body]
    return ()


def _iterate_labels(node: Expression, units: tuple[Unit, ...]) -> Iterator[tuple[Label, tuple[Unit, ...]]]:
    """Yield the outermost labels in `node`, each with the LET definitions that enclose it."""
    if isinstance(node, Label):
        yield node, units
        return
    inner_units = (*units, *node.units) if isinstance(node, Let) else units
    for child in [*_list_operands(node), *([node.body] if isinstance(node, Binder) else [])]:
        yield from _iterate_labels(child, inner_units)
