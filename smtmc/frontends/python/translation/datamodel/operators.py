"""Python's operators on symbolic values."""

import dataclasses
import operator
import sys
from collections.abc import Callable
from enum import Enum
from functools import partial
from types import MappingProxyType, NoneType
from typing import Any, NoReturn

from smtmc.frontends.python.modeling.codec import get_field_names, is_enum
from smtmc.frontends.python.modeling.sources import defines_method
from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import (
    Shape,
    UntranslatableError,
    get_equality_family,
    get_inner_shapes,
    get_kind_type,
    has_lexicographic_order,
    has_value_equality,
    is_generated,
    is_standard_subclass,
    join_shapes,
)
from smtmc.frontends.python.translation.core.symbolic import (
    MutableCell,
    ObjectValue,
    PythonValue,
    RecordValue,
    TermValue,
    TupleValue,
    UnknownException,
    get_exception_classes,
    get_python_type,
    get_tuple_items,
    is_concrete,
    list_alternatives,
    make_record,
    make_tuple,
)
from smtmc.frontends.python.translation.core.tuning import TUNING
from smtmc.frontends.python.translation.core.value_converter import is_term_backed
from smtmc.frontends.python.translation.datamodel.dispatch import (
    apply_operation,
    call_special_method,
    has_enum_members,
    split_enum_members,
)
from smtmc.frontends.python.translation.prelude import containers, dicts, sequences
from smtmc.model.terms import Op, Term

SET_TYPES = (frozenset, set)
BYTES = (bytes, bytearray)
OPERATOR_NAMES: dict[Callable[..., Any], str] = {
    operator.add: "+",
    operator.sub: "-",
    operator.mul: "*",
    operator.truediv: "/",
    operator.floordiv: "//",
    operator.mod: "%",
    operator.pow: "**",
    operator.lshift: "<<",
    operator.rshift: ">>",
    operator.and_: "&",
    operator.or_: "|",
    operator.xor: "^",
    operator.matmul: "@",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.neg: "unary-",
    operator.pos: "unary+",
    operator.invert: "unary~",
}


def fold_constants(
    execution: SymbolicExecution, function: Callable[..., Any], *args: Any, **keywords: Any
) -> PythonValue:
    """Evaluate the pure `function` on concrete arguments in CPython. An exception fails the path."""
    try:
        result = function(*args, **keywords)
    except Exception as error:
        raise_exception(execution, type(error))
    # Only a new container may be mutated. A shared one, as from `max(LISTS)`, is the same in a second call.
    if type(result) in (list, set, bytearray, dict) and result is not function(*args, **keywords):
        if type(result) is dict:
            return execution.create_cell(dict, tuple(result.items()))
        return wrap_collection(
            execution, type(result), frozenset(result) if type(result) is set else tuple(result)
        )
    return result


def raise_exception(execution: SymbolicExecution, exception: PythonValue) -> NoReturn:
    if execution.is_in_callback and any(
        issubclass(cls, StopIteration | UnknownException) for cls in get_exception_classes(exception)
    ):
        raise UntranslatableError("a possible StopIteration inside `map` or `filter`")
    execution.fail_path(exception)


def _apply_operator(
    execution: SymbolicExecution,
    function: Callable[..., Any],
    translate: Callable[..., PythonValue],
    *operands: PythonValue,
) -> PythonValue:
    """`translate` gets no `UnionValue`, no symbolic enum, and at least one symbolic operand."""

    def fold_or_translate(*operands: PythonValue) -> PythonValue:
        return (
            fold_constants(execution, function, *operands) if is_concrete(*operands) else translate(*operands)
        )

    return apply_operation(
        execution,
        OPERATOR_NAMES[function],
        partial(split_enum_members, execution, fold_or_translate),
        *operands,
        folds_constants=True,
    )


def unwrap_collection(execution: SymbolicExecution, value: PythonValue) -> PythonValue:
    """Return the content of the collection `value` as a tuple or frozenset. It may be a `UnionValue`."""
    cls = get_python_type(value)
    if isinstance(value, MutableCell) and cls is not dict:
        return execution.read_cell(value)
    if is_concrete(value) and cls in (list, bytes, bytearray, set):
        return frozenset(value) if cls is set else tuple(value)
    if cls is bytes:
        return execution.get_field(value, "items")
    if _is_named_tuple(cls):
        return make_tuple(execution.get_fields(value).values())
    return value


def wrap_collection(execution: SymbolicExecution, cls: type, content: PythonValue) -> PythonValue:
    """Return a collection of type `cls` from `content`, which is a tuple or frozenset."""
    if cls is bytes:
        return make_record(bytes, {"items": content})
    return execution.create_cell(cls, content) if cls in (list, set, bytearray) else content


def is_library_model(cls: type) -> bool:
    """Return whether `cls` stands in for a class of the standard library."""
    return cls.__module__ == containers.__name__


def is_sequence(value: PythonValue) -> bool:
    cls = get_python_type(value)
    return cls in (tuple, list, *BYTES) or _is_named_tuple(cls)


def _is_named_tuple(cls: type) -> bool:
    return get_field_names(cls) is not None and is_standard_subclass(cls, tuple)


def is_integer(value: PythonValue) -> bool:
    return is_standard_subclass(type(value), int) or get_python_type(value) in (int, bool)


def convert_to_integer(execution: SymbolicExecution, value: PythonValue) -> Term:
    if is_concrete(value):
        return execution.factory.make_constant(int(value))
    return (
        execution.factory.make_ite(value.term, execution.convert_to_term(1), execution.convert_to_term(0))
        if value.kind is bool
        else value.term
    )


def get_item_shape(execution: SymbolicExecution, collection: PythonValue) -> Shape:
    return join_shapes(
        shape for kind in execution.infer_shape(collection) for shape in get_inner_shapes(kind)
    )


def get_mapping_function(execution: SymbolicExecution, mapping: PythonValue) -> Term:
    """Return the core function from the keys of the frozendict `mapping` to its values."""
    match execution.convert_to_term(mapping):
        case Op("record", (_, _, function)):
            return function
        case term:
            return execution.factory.make_op("apply", term, "items")


def translate_length(execution: SymbolicExecution, value: PythonValue) -> PythonValue:
    def get_content_length(content: PythonValue) -> PythonValue:
        if isinstance(content, TupleValue):
            return len(content.items)
        if is_concrete(content):
            return fold_constants(execution, len, content)
        if isinstance(content, ObjectValue):
            return _call_length_method(execution, content)
        if isinstance(content, MutableCell):
            return execution.dispatch_on_types(get_content_length, execution.read_cell(content))
        if get_python_type(content) is frozendict:
            keys = execution.factory.make_op("domain", get_mapping_function(execution, content))
            return execution.wrap_integer(execution.factory.make_op("cardinality", keys))
        name = "cardinality" if get_python_type(content) is frozenset else "length"
        return execution.wrap_integer(execution.factory.make_op(name, content.term))

    return execution.dispatch_on_types(
        lambda alternative: execution.dispatch_on_types(
            get_content_length, unwrap_collection(execution, alternative)
        ),
        value,
    )


def translate_truth(execution: SymbolicExecution, value: PythonValue) -> Term:
    def get_truth(value: PythonValue) -> PythonValue:
        cls = get_python_type(value)
        if is_concrete(value):
            return fold_constants(execution, bool, value)
        if cls is bool:
            return value
        if cls in (int, str, frozenset):
            return execution.wrap_boolean(
                execution.factory.make_not(
                    execution.factory.make_op("same", value.term, execution.convert_to_term(cls()))
                )
            )
        if has_enum_members(value):
            return split_enum_members(execution, get_truth, value)
        if defines_method(cls, "__bool__") or defines_method(cls, "__len__"):
            return _call_truth_method(execution, value)
        if isinstance(value, MutableCell) or cls is frozendict or is_sequence(value):
            return execution.dispatch_on_types(get_truth, translate_length(execution, value))
        return True

    translate = partial(execution.dispatch_on_types, get_truth)
    return execution.convert_to_term(
        apply_operation(execution, "bool", translate, value, folds_constants=True)
    )


def _call_truth_method(execution: SymbolicExecution, value: PythonValue) -> PythonValue:
    """`__bool__` must return a bool."""
    cls: Any = get_python_type(value)
    if defines_method(cls, "__bool__"):
        result = execution.translate_call(cls.__bool__, value)
        return execution.dispatch_on_types(
            lambda alternative: (
                alternative if get_python_type(alternative) is bool else execution.fail_path(TypeError)
            ),
            result,
        )
    return execution.wrap_boolean(translate_truth(execution, _call_length_method(execution, value)))


def _call_length_method(execution: SymbolicExecution, value: PythonValue) -> PythonValue:
    size = call_special_method(execution, "__len__", value)
    if not all(map(is_integer, list_alternatives(size))):
        raise UntranslatableError(
            f"{get_python_type(value).__name__}.__len__, which may return a non-integer"
        )
    execution.fail_if(translate_comparison(execution, operator.lt, size, 0), ValueError)
    execution.fail_if(translate_comparison(execution, operator.gt, size, sys.maxsize), OverflowError)
    return execution.translate_call(int, size)


def translate_equality(execution: SymbolicExecution, left: PythonValue, right: PythonValue) -> Term:
    def compare_operands(left: PythonValue, right: PythonValue) -> PythonValue:
        return execution.wrap_boolean(_compare_values(execution, left, right))

    return execution.convert_to_term(
        apply_operation(execution, "==", compare_operands, left, right, folds_constants=True)
    )


def _compare_values(execution: SymbolicExecution, left: PythonValue, right: PythonValue) -> Term:
    execution.charge_work()
    if is_concrete(left, right):
        is_equal = translate_truth(execution, fold_constants(execution, operator.eq, left, right))
        # This also compares the items of containers, for which Python tests identity first.
        if left is right and is_equal is not execution.factory.true:
            raise UntranslatableError("== on a value that differs from itself, such as NaN")
        return is_equal
    if is_term_backed(left) and is_term_backed(right):
        shapes = execution.infer_shape(left), execution.infer_shape(right)
        if execution.shapes.has_core_equality(join_shapes(shapes)):
            if {*map(get_kind_type, shapes[0])}.isdisjoint(map(get_kind_type, shapes[1])):
                return execution.factory.false
            return execution.factory.make_op(
                "same", execution.convert_to_term(left), execution.convert_to_term(right)
            )
    return execution.convert_to_term(
        execution.dispatch_on_types(
            lambda *pair: execution.wrap_boolean(_compare_components(execution, *pair)), left, right
        )
    )


def _compare_components(execution: SymbolicExecution, left: PythonValue, right: PythonValue) -> Term:
    factory, types = execution.factory, (get_python_type(left), get_python_type(right))
    if is_concrete(left, right):
        return translate_equality(execution, left, right)
    if is_integer(left) and is_integer(right) and not has_enum_members(left, right):
        return factory.make_op(
            "same", convert_to_integer(execution, left), convert_to_integer(execution, right)
        )
    if isinstance(left, ObjectValue) or isinstance(right, ObjectValue):
        return _compare_objects(execution, left, right)
    if {dict, frozendict}.issuperset(types):
        return translate_truth(execution, execution.translate_call(dicts.are_equal, left, right))
    if not all(map(has_value_equality, types)):
        raise UntranslatableError("== on a class that does not compare all its fields")
    if not all(
        is_term_backed(operand)
        or isinstance(operand, TupleValue | RecordValue | MutableCell | list | set | bytearray | dict)
        for operand in (left, right)
    ):
        raise UntranslatableError(f"== on {types[0].__name__} and {types[1].__name__}")
    if get_equality_family(types[0]) is not get_equality_family(types[1]) and set(types) not in (
        set(SET_TYPES),
        set(BYTES),
    ):
        return factory.false
    if has_enum_members(left, right) and (types[0] is not types[1]):
        return execution.convert_to_term(
            split_enum_members(
                execution,
                lambda *pair: execution.wrap_boolean(translate_equality(execution, *pair)),
                left,
                right,
            )
        )
    if isinstance(left, Enum) != isinstance(right, Enum) and str in types:
        return translate_equality(
            execution,
            *(str.__str__(operand) if isinstance(operand, Enum) else operand for operand in (left, right)),
        )
    contents = unwrap_collection(execution, left), unwrap_collection(execution, right)
    if contents[0] is not left or contents[1] is not right:
        return translate_equality(execution, *contents)
    components = get_tuple_items(left), get_tuple_items(right)
    if get_field_names(types[0]) is not None:
        components = tuple(execution.get_fields(left).values()), tuple(execution.get_fields(right).values())
    if components[0] is not None and components[1] is not None:
        if len(components[0]) != len(components[1]):
            return factory.false
        return factory.make_conjunction(
            [translate_equality(execution, *pair) for pair in zip(components[0], components[1], strict=True)]
        )
    require_core_equality(execution, execution.infer_shape(left), execution.infer_shape(right))
    return factory.make_op("same", execution.convert_to_term(left), execution.convert_to_term(right))


def _compare_objects(execution: SymbolicExecution, left: PythonValue, right: PythonValue) -> Term:
    """Translate `==` where an operand is an object: by its fields for a dataclass, and else by identity."""
    types = get_python_type(left), get_python_type(right)
    for cls in types:
        has_custom_equality = defines_method(cls, "__eq__") and not is_generated(cls.__eq__)
        if has_custom_equality or defines_method(cls, "__ne__") or is_library_model(cls):
            raise UntranslatableError(f"== on a {cls.__name__}, which defines it")
    if left is right or types[0] is not types[1] or not defines_method(types[0], "__eq__"):
        return execution.convert_to_term(left is right)
    return _compare_fields(execution, left, right)


def _compare_fields(execution: SymbolicExecution, left: PythonValue, right: PythonValue) -> Term:
    owner: Any = next(base for base in get_python_type(left).__mro__ if "__eq__" in vars(base))
    names = tuple(field.name for field in dataclasses.fields(owner) if field.compare)

    def compare_from(index: int) -> PythonValue:
        if index == len(names):
            return True
        values = [execution.translate_attribute(operand, names[index]) for operand in (left, right)]
        return execution.execute_branch(
            translate_equality(execution, *values), partial(compare_from, index + 1), lambda: False
        )

    return execution.convert_to_term(compare_from(0))


def require_core_equality(execution: SymbolicExecution, *shapes: Shape) -> None:
    if not execution.shapes.has_core_equality(join_shapes(shapes)):
        raise UntranslatableError(
            "a collection of values that can be equal but have different types, such as True and 1"
        )


def translate_identity(execution: SymbolicExecution, left: PythonValue, right: PythonValue) -> Term:
    def compare_identity(left: PythonValue, right: PythonValue) -> PythonValue:
        types = get_python_type(left), get_python_type(right)
        if any(cls in (NoneType, bool) or is_enum(cls) for cls in types):
            return types[0] is types[1] and execution.wrap_boolean(
                execution.factory.make_op(
                    "same", execution.convert_to_term(left), execution.convert_to_term(right)
                )
            )
        return left is right

    return execution.convert_to_term(
        apply_operation(execution, "is", partial(execution.dispatch_on_types, compare_identity), left, right)
    )


def translate_comparison(
    execution: SymbolicExecution, function: Callable[[Any, Any], Any], left: PythonValue, right: PythonValue
) -> Term:
    """Translate `<`, `<=`, `>` or `>=`, which `function` selects."""
    is_strict, is_reversed = function in (operator.lt, operator.gt), function in (operator.gt, operator.ge)
    factory = execution.factory

    def compare_operands(left: PythonValue, right: PythonValue) -> PythonValue:
        low, high = (right, left) if is_reversed else (left, right)
        if is_integer(left) and is_integer(right):
            return execution.wrap_boolean(
                factory.make_op(
                    "lt" if is_strict else "le",
                    convert_to_integer(execution, low),
                    convert_to_integer(execution, high),
                )
            )
        if get_python_type(left) in SET_TYPES and get_python_type(right) in SET_TYPES:
            is_subset = factory.make_not(
                translate_truth(execution, translate_binary(execution, operator.sub, low, high))
            )
            return execution.wrap_boolean(
                factory.make_conjunction(
                    [is_subset, factory.make_not(translate_equality(execution, low, high))]
                )
                if is_strict
                else is_subset
            )
        types = get_python_type(left), get_python_type(right)
        if get_equality_family(types[0]) is not get_equality_family(types[1]):
            execution.fail_path(TypeError)
        if not all(map(has_lexicographic_order, types)):
            raise UntranslatableError(f"an ordering of {types[0].__name__}, which has no order=True")
        left_items, right_items = (
            get_tuple_items(operand)
            if get_python_type(operand) is tuple
            else tuple(execution.get_fields(operand).values())
            for operand in (left, right)
        )
        if left_items is None or right_items is None:
            raise UntranslatableError("an ordering of tuples whose length depends on the state")
        if not (left_items and right_items):
            return function(len(left_items), len(right_items))
        return execution.execute_branch(
            translate_equality(execution, left_items[0], right_items[0]),
            lambda: compare(make_tuple(left_items[1:]), make_tuple(right_items[1:])),
            lambda: compare(left_items[0], right_items[0]),
        )

    compare = partial(_apply_operator, execution, function, compare_operands)
    return translate_truth(execution, compare(left, right))


_SET_OPERATORS = {operator.or_: "union", operator.and_: "intersection", operator.sub: "difference"}
_TOTAL_INTEGER_OPERATORS = {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.and_: "bit_and",
    operator.or_: "bit_or",
    operator.xor: "bit_xor",
}


def translate_binary(
    execution: SymbolicExecution, function: Callable[[Any, Any], Any], left: PythonValue, right: PythonValue
) -> PythonValue:
    def apply_binary(left: PythonValue, right: PythonValue) -> PythonValue:
        left_type, right_type = get_python_type(left), get_python_type(right)
        if left_type is right_type is bool and function in (operator.and_, operator.or_, operator.xor):
            tests = [execution.convert_to_term(left), execution.convert_to_term(right)]
            if function is operator.xor:
                return execution.wrap_boolean(
                    execution.factory.make_not(execution.factory.make_op("same", *tests))
                )
            return execution.wrap_boolean(
                execution.factory.make_conjunction(tests)
                if function is operator.and_
                else execution.factory.make_disjunction(tests)
            )
        if is_integer(left) and is_integer(right):
            return execution.wrap_integer(_translate_arithmetic(execution, function, left, right))
        if MappingProxyType in (left_type, right_type):
            raise UntranslatableError("`|` on a mappingproxy")
        if left_type in (dict, frozendict):
            return execution.translate_call(dicts.merge, left, right)
        if function is operator.mul and is_integer(left):
            return apply_binary(right, left)
        if left_type in SET_TYPES:
            return wrap_collection(
                execution,
                left_type,
                _apply_set_operator(
                    execution,
                    function,
                    unwrap_collection(execution, left),
                    unwrap_collection(execution, right),
                ),
            )
        if left_type is str:
            return TermValue(
                execution.factory.make_op(
                    "concatenate", execution.convert_to_term(left), execution.convert_to_term(right)
                ),
                str,
            )
        if function is operator.add:
            return wrap_collection(
                execution,
                left_type,
                translate_concatenation(
                    execution, unwrap_collection(execution, left), unwrap_collection(execution, right)
                ),
            )
        if not is_concrete(right):
            repeated = execution.translate_call(sequences.repeat, unwrap_collection(execution, left), right)
            return wrap_collection(execution, left_type, repeated)
        content: PythonValue = ()
        for _ in range(right):
            execution.charge_work()
            content = translate_concatenation(execution, content, unwrap_collection(execution, left))
        return wrap_collection(execution, left_type, content)

    return _apply_operator(execution, function, apply_binary, left, right)


def translate_concatenation(
    execution: SymbolicExecution, left: PythonValue, right: PythonValue
) -> PythonValue:
    def concatenate_tuples(left: PythonValue, right: PythonValue) -> PythonValue:
        left_items, right_items = get_tuple_items(left), get_tuple_items(right)
        if left_items is not None and right_items is not None:
            return make_tuple(left_items + right_items)
        shape = join_shapes([get_item_shape(execution, left), get_item_shape(execution, right)])
        if right_items is not None and len(right_items) == 1:
            return execution.wrap_collection_term(
                execution.factory.make_op(
                    "append", execution.convert_to_term(left), execution.convert_to_term(right_items[0])
                ),
                tuple,
                shape,
            )
        return execution.wrap_collection_term(
            execution.factory.make_op(
                "concatenate", execution.convert_to_term(left), execution.convert_to_term(right)
            ),
            tuple,
            shape,
        )

    return execution.dispatch_on_types(concatenate_tuples, left, right)


def _apply_set_operator(
    execution: SymbolicExecution, function: Callable[[Any, Any], Any], left: PythonValue, right: PythonValue
) -> PythonValue:
    # Which of two equal elements a result keeps, such as True and 1, depends on the method and the sizes.
    if is_concrete(left, right) and len(left | right) == len(
        {(element, repr(element)) for element in (*left, *right)}
    ):
        return function(left, right)
    shapes = get_item_shape(execution, left), get_item_shape(execution, right)
    require_core_equality(execution, *shapes)
    make_op, terms = (
        execution.factory.make_op,
        (execution.convert_to_term(left), execution.convert_to_term(right)),
    )
    if function is operator.xor:
        term = make_op("difference", make_op("union", *terms), make_op("intersection", *terms))
    else:
        term = make_op(_SET_OPERATORS[function], *terms)
    return execution.wrap_collection_term(
        term, frozenset, join_shapes(shapes) if function in (operator.or_, operator.xor) else shapes[0]
    )


def _translate_arithmetic(
    execution: SymbolicExecution,
    function: Callable[[Any, Any], Any],
    left_value: PythonValue,
    right_value: PythonValue,
) -> Term:
    make_op, left, right = (
        execution.factory.make_op,
        convert_to_integer(execution, left_value),
        convert_to_integer(execution, right_value),
    )
    if function in _TOTAL_INTEGER_OPERATORS:
        return make_op(_TOTAL_INTEGER_OPERATORS[function], left, right)
    if function in (operator.floordiv, operator.mod):
        execution.fail_if(make_op("same", right, 0), ZeroDivisionError)
        # The core's `div` and `mod` require a positive divisor, so a negative one negates both operands.
        name, is_positive = "div" if function is operator.floordiv else "mod", make_op("lt", 0, right)
        negated_result = make_op(name, make_op("sub", 0, left), make_op("sub", 0, right))
        return execution.factory.make_ite(
            is_positive,
            make_op(name, left, right),
            negated_result if name == "div" else make_op("sub", 0, negated_result),
        )
    if function in (operator.lshift, operator.rshift):
        execution.fail_if(make_op("lt", right, 0), ValueError)
        return make_op("mul" if function is operator.lshift else "div", left, make_op("pow", 2, right))
    if function is operator.pow and is_concrete(right_value) and 0 <= right_value <= TUNING.max_exponent:
        product = execution.convert_to_term(1)
        for _ in range(right_value):
            product = make_op("mul", left, product)
        return product
    if is_concrete(right_value) and right_value < 0:
        raise UntranslatableError("a negative exponent, which gives a float")
    execution.refuse_if(make_op("lt", right, 0), "an exponent is negative, so the power is a float")
    # The core leaves 0 ** 0 undefined.
    return execution.factory.make_ite(
        make_op("same", right, 0), execution.convert_to_term(1), make_op("pow", left, right)
    )


def translate_unary(
    execution: SymbolicExecution, function: Callable[[Any], Any], value: PythonValue
) -> PythonValue:
    """Translate `-`, `+` or `~`, which `function` selects."""

    def apply_unary(value: PythonValue) -> PythonValue:
        number = convert_to_integer(execution, value)
        return execution.wrap_integer(
            number if function is operator.pos else execution.factory.make_op("sub", function(0), number)
        )

    return _apply_operator(execution, function, apply_unary, value)
