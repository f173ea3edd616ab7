"""Translation of Python expressions."""

import ast
import builtins
import operator
from collections.abc import Callable
from functools import partial
from itertools import groupby
from types import LazyImportType

from smtmc.frontends.python.translation.calls import translate_attribute
from smtmc.frontends.python.translation.comprehensions import build_comprehension, create_generator
from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    UNBOUND,
    UNTRACKED,
    FunctionScope,
    PythonValue,
    UnionValue,
    UnknownException,
    get_tuple_items,
    is_concrete,
    list_alternatives,
    make_tuple,
)
from smtmc.frontends.python.translation.datamodel import formatting, mappings, streams
from smtmc.frontends.python.translation.datamodel.dispatch import apply_operation
from smtmc.frontends.python.translation.datamodel.objects import SuperValue
from smtmc.frontends.python.translation.datamodel.operators import (
    translate_binary,
    translate_comparison,
    translate_concatenation,
    translate_equality,
    translate_identity,
    translate_truth,
    translate_unary,
)
from smtmc.frontends.python.translation.datamodel.subscripts import (
    translate_slice,
    translate_subscript,
)
from smtmc.frontends.python.translation.prelude import dicts
from smtmc.frontends.python.translation.statements import (
    AST_OPERATORS,
    assign_target,
    create_closure,
    is_private,
    locate_error,
    mangle_attribute,
)
from smtmc.model.terms import Term

_ORDERING_OPERATORS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_COMPARISON_TRANSLATORS: dict[type, Callable[[SymbolicExecution, PythonValue, PythonValue], Term]] = {
    ast.Eq: translate_equality,
    ast.Is: translate_identity,
    ast.In: streams.translate_containment,
}
_NEGATED_COMPARISONS: dict[type, type] = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}
_UNSUPPORTED_DESCRIPTIONS: dict[type, str] = {
    ast.TemplateStr: "a t-string",
    **dict.fromkeys((ast.Yield, ast.YieldFrom), "a use of the value of `yield`"),
    ast.Await: "`await`",
    ast.DictComp: "a dict comprehension with `**`",
}


def translate_expression(execution: SymbolicExecution, node: ast.expr) -> PythonValue:
    execution.charge_work()
    try:
        return _translate_node(execution, node)
    except UntranslatableError as error:
        locate_error(execution, error, node)
        raise


def _translate_node(execution: SymbolicExecution, node: ast.expr) -> PythonValue:
    translate = execution.translate_expression
    match node:
        case ast.Constant(constant):
            return constant
        case ast.Name(name):
            if is_private(name):
                raise UntranslatableError(f"the private name {name}, which may be mangled")
            return _look_up_name(execution, name)
        case ast.Attribute(owner, name):
            return translate_attribute(execution, translate(owner), mangle_attribute(execution, name))
        case ast.Call():
            return _translate_call_node(execution, node)
        case ast.BoolOp(kind, operands):
            return _translate_boolean_operator(execution, isinstance(kind, ast.And), operands)
        case ast.Compare(left):
            return _translate_comparison_chain(
                execution, translate(left), list(zip(node.ops, node.comparators, strict=True))
            )
        case ast.UnaryOp(ast.Not(), operand):
            return execution.wrap_boolean(execution.factory.make_not(execution.translate_condition(operand)))
        case ast.UnaryOp(kind, operand):
            return translate_unary(execution, AST_OPERATORS[type(kind)], translate(operand))
        case ast.BinOp(left, kind, right):
            return translate_binary(execution, AST_OPERATORS[type(kind)], translate(left), translate(right))
        case ast.IfExp(condition, then, otherwise):
            return execution.execute_branch(
                execution.translate_condition(condition),
                partial(translate, then),
                partial(translate, otherwise),
            )
        case ast.Subscript(container, ast.Slice(start, stop, step)):
            return translate_slice(
                execution, translate(container), *[part and translate(part) for part in (start, stop, step)]
            )
        case ast.Subscript(container, index):
            return translate_subscript(execution, translate(container), translate(index))
        case ast.Tuple(items):
            return _translate_tuple_display(execution, items)
        case ast.List(items):
            return execution.create_cell(list, _translate_tuple_display(execution, items))
        case ast.Set(items):
            return _translate_set_display(execution, items)
        case ast.Dict(keys, items):
            return _translate_dict_display(execution, keys, items)
        case ast.GeneratorExp(item, clauses):
            return create_generator(execution, item, clauses, translate(clauses[0].iter))
        case ast.ListComp(item, clauses) | ast.SetComp(item, clauses):
            return build_comprehension(
                execution, list if isinstance(node, ast.ListComp) else set, item, clauses
            )
        case ast.DictComp(key, ast.expr() as item, clauses):
            return build_comprehension(
                execution, dict, ast.copy_location(ast.Tuple([key, item]), node), clauses
            )
        case ast.JoinedStr(parts):
            texts = list(map(translate, parts))
            return "".join(texts) if is_concrete(*texts) else formatting.create_text(execution)
        case ast.FormattedValue(value_node, conversion, spec_node):
            value, spec = translate(value_node), translate(spec_node) if spec_node else ""
            if not is_concrete(spec):
                raise UntranslatableError("a format specification that depends on the state")
            return formatting.format_value(execution, value, conversion, spec)
        case ast.Lambda():
            return create_closure(execution, node)
        case ast.NamedExpr(target, value_node) if target.id in execution.scope.local_names:
            assign_target(execution, target, result := translate(value_node))
            return result
    raise UntranslatableError(_UNSUPPORTED_DESCRIPTIONS.get(type(node), "this expression"))


def translate_condition(execution: SymbolicExecution, node: ast.expr) -> Term:
    """Return the truth value of `node`. The operands of `and` and `or` need no common type here."""
    if not isinstance(node, ast.BoolOp):
        value = execution.translate_expression(node)
        try:
            return translate_truth(execution, value)
        except UntranslatableError as error:
            locate_error(execution, error, node)
            raise
    head, *rest = node.values
    is_and = isinstance(node.op, ast.And)
    first = translate_condition(execution, head)
    evaluates_tail = first if is_and else execution.factory.make_not(first)
    tail = ast.BoolOp(node.op, rest) if rest[1:] else rest[0]
    return execution.convert_to_term(
        execution.execute_branch(
            evaluates_tail,
            lambda: execution.wrap_boolean(translate_condition(execution, tail)),
            lambda: not is_and,
        )
    )


def _look_up_name(execution: SymbolicExecution, name: str) -> PythonValue:
    scope: FunctionScope | None = execution.scope
    while scope and name not in scope.local_names:
        scope = scope.parent
    if scope:
        value = execution.read_variable(scope, name)
        if isinstance(value, UnionValue) and any(
            alternative is UNBOUND or alternative is UNTRACKED for alternative in list_alternatives(value)
        ):
            return execution.dispatch_on_types(
                lambda alternative: (
                    execution.fail_path(UnboundLocalError if scope is execution.scope else UnknownException)
                    if alternative is UNBOUND
                    else _require_value(name, alternative)
                ),
                value,
            )
    else:
        function = execution.scope.function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            return cells[name].cell_contents
        value = function.__globals__.get(name, getattr(builtins, name, UNBOUND))
        if type(value) is LazyImportType:
            try:
                return value.resolve()
            except Exception:
                raise UntranslatableError(f"the name {name}, which cannot be imported") from None
    return _require_value(name, value)


def _require_value(name: str, value: PythonValue) -> PythonValue:
    if value is UNTRACKED:
        raise UntranslatableError(f"the variable {name}, whose value after a loop or a return is not tracked")
    if value is UNBOUND:
        raise UntranslatableError(f"the name {name}, which may be unbound here")
    return value


def _translate_call_node(execution: SymbolicExecution, node: ast.Call) -> PythonValue:
    function = execution.translate_expression(node.func)
    if function is super and not (node.args or node.keywords):
        return _translate_super(execution)
    match node.args:
        case [ast.GeneratorExp(item, clauses)] if not node.keywords and _exhausts_iterator(
            execution, function
        ):
            return _call_on_generator(execution, function, item, clauses)
        # CPython iterates over a sole starred argument only after it has evaluated the keywords.
        case [ast.Starred(iterable)]:
            args = execution.translate_expression(iterable)
        case _:
            args = _translate_tuple_display(execution, node.args)
    keywords: dict[str, PythonValue] = {}
    for keyword in node.keywords:
        value = execution.translate_expression(keyword.value)
        new_keywords = {keyword.arg: value} if keyword.arg else mappings.get_keywords(execution, value)
        if not keywords.keys().isdisjoint(new_keywords):
            raise UntranslatableError("a repeated keyword")
        keywords.update(new_keywords)

    def call_with_arguments(args: PythonValue) -> PythonValue:
        if (items := get_tuple_items(args)) is None:
            raise UntranslatableError("a number of arguments that depends on the state")
        return execution.translate_call(function, *items, **keywords)

    return execution.dispatch_on_types(call_with_arguments, streams.collect_tuple(execution, args))


def _exhausts_iterator(execution: SymbolicExecution, function: PythonValue) -> bool:
    """`sum` and `bytes` may raise early, but only a handler could tell."""
    functions = (tuple, list) if execution.catching_scope else (tuple, list, sum, bytes, bytearray)
    return any(function is candidate for candidate in functions)


def _call_on_generator(
    execution: SymbolicExecution, function: PythonValue, element: ast.expr, clauses: list[ast.comprehension]
) -> PythonValue:
    """Treat the generator as a list comprehension if it has effects."""
    return build_comprehension(execution, list, element, clauses, partial(execution.translate_call, function))


def _translate_super(execution: SymbolicExecution) -> SuperValue:
    scope, code = execution.scope, execution.scope.function.__code__
    if scope.parent or not code.co_argcount or "__class__" not in code.co_freevars:
        raise UntranslatableError("`super()` outside an instance method")
    return SuperValue(_look_up_name(execution, "__class__"), _look_up_name(execution, code.co_varnames[0]))


def _translate_dict_display(
    execution: SymbolicExecution, keys: list[ast.expr | None], items: list[ast.expr]
) -> PythonValue:
    cell = execution.create_cell(dict, ())
    # CPython evaluates each run of explicit entries before it hashes their keys.
    for is_explicit, group in groupby(zip(keys, items, strict=True), lambda entry: entry[0] is not None):
        if is_explicit:
            for key, item in [
                [execution.translate_expression(part) for part in entry if part] for entry in group
            ]:
                cell.content = mappings.add_entry(execution, cell.content, key, item)
            continue
        for _, mapping in group:
            apply_operation(
                execution,
                "{**}",
                partial(execution.translate_call, dicts.update, cell),
                execution.translate_expression(mapping),
            )
    return cell


def _translate_tuple_display(execution: SymbolicExecution, nodes: list[ast.expr]) -> PythonValue:
    collection: PythonValue = ()
    for node in nodes:
        part = (
            streams.collect_tuple(execution, execution.translate_expression(node.value))
            if isinstance(node, ast.Starred)
            else make_tuple([execution.translate_expression(node)])
        )
        collection = translate_concatenation(execution, collection, part)
    return collection


def _translate_set_display(execution: SymbolicExecution, nodes: list[ast.expr]) -> PythonValue:
    collection: PythonValue = frozenset()
    for node in nodes:
        part = (
            execution.translate_expression(node.value)
            if isinstance(node, ast.Starred)
            else make_tuple([execution.translate_expression(node)])
        )
        collection = translate_binary(
            execution, operator.or_, collection, streams.collect_set(execution, part)
        )
    return execution.create_cell(set, collection)


def _translate_boolean_operator(
    execution: SymbolicExecution, is_and: bool, operands: list[ast.expr]
) -> PythonValue:
    first = execution.translate_expression(operands[0])
    if len(operands) == 1:
        return first
    condition = translate_truth(execution, first)
    is_boolean = getattr(first, "kind", None) is bool
    return execution.execute_branch(
        condition if is_and else execution.factory.make_not(condition),
        lambda: _translate_boolean_operator(execution, is_and, operands[1:]),
        lambda: not is_and if is_boolean else first,
    )


def _translate_comparison_chain(
    execution: SymbolicExecution, left: PythonValue, comparisons: list[tuple[ast.cmpop, ast.expr]]
) -> PythonValue:
    kind, right = type(comparisons[0][0]), execution.translate_expression(comparisons[0][1])
    if kind in _ORDERING_OPERATORS:
        condition = translate_comparison(execution, _ORDERING_OPERATORS[kind], left, right)
    else:
        condition = _COMPARISON_TRANSLATORS[_NEGATED_COMPARISONS.get(kind, kind)](execution, left, right)
        condition = execution.factory.make_not(condition) if kind in _NEGATED_COMPARISONS else condition
    if len(comparisons) == 1:
        return execution.wrap_boolean(condition)
    return execution.execute_branch(
        condition, lambda: _translate_comparison_chain(execution, right, comparisons[1:]), lambda: False
    )
