"""Translation of `match` patterns and of sequence unpacking."""

import ast
from collections.abc import Callable, Sequence
from functools import partial

from smtmc.frontends.python.modeling.codec import get_field_names
from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    UNBOUND,
    ObjectValue,
    PythonValue,
    get_python_type,
    is_concrete,
    list_alternatives,
)
from smtmc.frontends.python.translation.datamodel.operators import (
    convert_to_integer,
    is_library_model,
    is_sequence,
    translate_equality,
    translate_identity,
    translate_length,
    unwrap_collection,
)
from smtmc.frontends.python.translation.datamodel.subscripts import translate_slice, translate_subscript
from smtmc.model.terms import Term

# A class pattern of one of these, or of a subclass, matches its one argument against the whole subject.
_SELF_MATCHING_TYPES = (int, float, str, bytes, bytearray, tuple, list, frozenset, set, dict, frozendict)


def unpack_sequence(
    execution: SymbolicExecution,
    items: PythonValue,
    count: int,
    star_indices: list[int],
    then: Callable[[list[PythonValue]], PythonValue],
    otherwise: Callable[[], PythonValue],
) -> PythonValue:
    """Call `then` on the `count` elements of the tuple `items`, or `otherwise` if the length is wrong.

    The element at the index in `star_indices`, if any, is a list.
    """

    def extract_elements(items: PythonValue) -> PythonValue:
        star_index = star_indices[0] if star_indices else count
        elements = [
            translate_subscript(execution, items, index if index < star_index else index - count)
            for index in range(count)
            if index != star_index
        ]
        if star_indices:
            elements.insert(
                star_index,
                execution.create_cell(
                    list, translate_slice(execution, items, star_index, star_index + 1 - count or None, None)
                ),
            )
        return then(elements)

    def branch_on_length(items: PythonValue) -> PythonValue:
        has_valid_length = execution.factory.make_op(
            "le" if star_indices else "same",
            count - len(star_indices),
            convert_to_integer(execution, translate_length(execution, items)),
        )
        return execution.execute_branch(has_valid_length, partial(extract_elements, items), otherwise)

    return execution.dispatch_on_types(branch_on_length, items)


def match_pattern(execution: SymbolicExecution, pattern: ast.pattern, subject: PythonValue) -> Term:
    """Return whether `subject` matches `pattern`. As in CPython, only a complete match binds names."""
    old_names, is_match = execution.scope.names, _translate_pattern(execution, pattern, subject)
    if execution.scope.names is not old_names:
        new_names = execution.scope.names
        execution.scope.names = old_names
        execution.execute_branch(is_match, lambda: setattr(execution.scope, "names", new_names), lambda: None)
    return is_match


def _translate_pattern(execution: SymbolicExecution, pattern: ast.pattern, subject: PythonValue) -> Term:
    match pattern:
        case ast.MatchValue(value):
            return translate_equality(execution, subject, execution.translate_expression(value))
        case ast.MatchSingleton(value):
            return translate_identity(execution, subject, value)
        case ast.MatchAs(subpattern, name):
            is_match = (
                _translate_pattern(execution, subpattern, subject) if subpattern else execution.factory.true
            )
            if name:
                execution.bind_name(name, subject)
            return is_match
        case ast.MatchStar(name):
            return _translate_pattern(execution, ast.MatchAs(None, name), subject)
        case ast.MatchOr([first, *others]):
            rest = ast.MatchOr(others) if others[1:] else others[0]
            is_match = _translate_pattern(execution, first, subject)
            return execution.convert_to_term(
                execution.execute_branch(
                    is_match,
                    lambda: True,
                    lambda: execution.wrap_boolean(_translate_pattern(execution, rest, subject)),
                )
            )
        case ast.MatchSequence(subpatterns):
            return execution.convert_to_term(
                execution.dispatch_on_types(partial(_match_sequence, execution, subpatterns), subject)
            )
        case ast.MatchClass():
            return execution.convert_to_term(
                execution.dispatch_on_types(partial(_match_class, execution, pattern), subject)
            )
    raise UntranslatableError("a mapping pattern")


def _match_patterns(
    execution: SymbolicExecution, patterns: Sequence[ast.pattern], subjects: Sequence[PythonValue]
) -> PythonValue:
    if not patterns:
        return True
    is_match = _translate_pattern(execution, patterns[0], subjects[0])
    return execution.execute_branch(
        is_match, lambda: _match_patterns(execution, patterns[1:], subjects[1:]), lambda: False
    )


def _match_sequence(
    execution: SymbolicExecution, patterns: list[ast.pattern], subject: PythonValue
) -> PythonValue:
    cls = get_python_type(subject)
    if is_library_model(cls):
        raise UntranslatableError(f"a sequence pattern on a {cls.__name__}")
    if cls in (str, bytes, bytearray) or not issubclass(cls, Sequence):
        return False
    if not is_sequence(subject):
        raise UntranslatableError(f"a sequence pattern on a {cls.__name__}")
    star_indices = [index for index, pattern in enumerate(patterns) if isinstance(pattern, ast.MatchStar)]
    return unpack_sequence(
        execution,
        unwrap_collection(execution, subject),
        len(patterns),
        star_indices,
        partial(_match_patterns, execution, patterns),
        lambda: False,
    )


def _match_class(execution: SymbolicExecution, pattern: ast.MatchClass, subject: PythonValue) -> PythonValue:
    cls = execution.translate_expression(pattern.cls)
    if not isinstance(cls, type):
        raise UntranslatableError("a class pattern whose name is not a class")
    if not execution.translate_call(isinstance, subject, cls):
        return False
    patterns = [*pattern.patterns, *pattern.kwd_patterns]
    if (
        len(pattern.patterns) == 1
        and issubclass(cls, _SELF_MATCHING_TYPES)
        and not hasattr(cls, "__match_args__")
    ):
        subjects = [subject, *_get_attributes(execution, subject, pattern.kwd_attrs)]
        return _match_patterns(execution, patterns, subjects)
    names = [*getattr(cls, "__match_args__", ())[: len(pattern.patterns)], *pattern.kwd_attrs]
    if len(set(names)) < len(patterns):
        execution.fail_path(TypeError)
    return _match_patterns(execution, patterns, _get_attributes(execution, subject, names))


def _get_attributes(
    execution: SymbolicExecution, subject: PythonValue, names: list[str]
) -> list[PythonValue]:
    """In a class pattern, an AttributeError is a mismatch and not an exception."""
    cls = get_python_type(subject)
    for name in names:
        if isinstance(subject, ObjectValue):
            content = subject.get_cell(name).content
            is_present = not any(alternative is UNBOUND for alternative in list_alternatives(content))
        else:
            is_present = name in (get_field_names(cls) or ()) or hasattr(
                subject if is_concrete(subject) else cls, name
            )
        if not is_present:
            raise UntranslatableError(f"a pattern with the attribute {name}, which {cls.__name__} lacks")
    return [execution.translate_attribute(subject, name) for name in names]
