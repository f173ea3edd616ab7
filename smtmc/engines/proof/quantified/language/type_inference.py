"""Guesses the type of each variable from its values in instances of different sizes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from smtmc.engines.proof.quantified.language.spec_instance import INTEGERS, NATURALS, Sort, SpecInstance
from smtmc.engines.proof.quantified.language.state_types import (
    FunctionType,
    LiteralValue,
    RecordType,
    SequenceType,
    SetType,
    ValueType,
    Variant,
    list_values,
)
from smtmc.engines.proof.quantified.tuning import TUNING
from smtmc.model.errors import LimitError
from smtmc.model.order import is_record
from smtmc.model.values import BOOLEAN, Bool, Fn, ModelValue, State, Value, get_entries

# A set of values for each instance.
type Observations = list[frozenset[Value]]


def _select_values(observations: Observations, is_selected: Callable[[Value], object]) -> Observations:
    return [frozenset(filter(is_selected, values)) for values in observations]


def _collect_parts(observations: Observations, get_parts: Callable[[Value], Iterable[Value]]) -> Observations:
    return [frozenset(part for value in values for part in get_parts(value)) for values in observations]


def _merge_observations(observations: Iterable[frozenset[Value]]) -> frozenset[Value]:
    return frozenset().union(*observations)


def _get_keys(function: Value) -> frozenset[Value]:
    return frozenset(key for key, _ in get_entries(function))


def _get_field(key: Value, record: Value) -> list[Value]:
    return [record[key - 1 if type(record) is tuple else key]]


class TypeInference:
    """`constant_sets` has the value, in each of `instances`, of each set that the spec can name."""

    def __init__(self, instances: Sequence[SpecInstance]) -> None:
        self._instances, self._order = instances, instances[0].model.order
        self._has_order = instances[0].is_defined("<")
        constants = [entry for entry in instances[0].signatures if entry.is_constant and not entry.arity]
        texts = [constant.name for constant in constants]
        for name in [constant.name for constant in constants if constant.is_declared and self._has_order]:
            if type(instances[0].evaluate_constant(name)) is int:
                texts += f"(1..{name})", f"(0..{name} - 1)", f"(0..{name})"
        values: dict[str, list[Value]] = {
            text: [instance.evaluate_constant(text) for instance in instances] for text in texts
        }
        self.constant_sets: dict[str, Observations] = {
            text: sets
            for text, sets in values.items()
            if all(type(elements) is frozenset for elements in sets) and any(sets)
        }
        self._names = {
            column[0]: text
            for text, column in reversed(values.items())
            if type(column[0]) is ModelValue and len(set(column)) == 1
        }
        self.model_value_sorts = list(self._find_model_value_sorts())

    def _list_sets_of(self, element_type: type) -> list[tuple[str, Observations]]:
        return [
            (text, sets)
            for text, sets in self.constant_sets.items()
            if set(map(type, _merge_observations(sets))) == {element_type}
        ]

    def _find_model_value_sorts(self) -> Iterator[Sort]:
        """Yield disjoint sets of model values. A declared set that is in no other has precedence."""
        declared_names = {entry.name for entry in self._instances[0].signatures if entry.is_declared}
        candidates = [
            (text, elements)
            for text, sets in self._list_sets_of(ModelValue)
            if (elements := _merge_observations(sets)) - self._names.keys()
        ]
        covered_elements: frozenset[Value] = frozenset()
        for text, elements in sorted(
            candidates, key=lambda item: (item[0] not in declared_names, -len(item[1]))
        ):
            if covered_elements.isdisjoint(elements):
                covered_elements |= elements
                has_subset = any(other < elements for _, other in candidates)
                yield Sort(text, is_symmetric=not has_subset and elements.isdisjoint(self._names))

    def list_families(self, member_sort: Sort) -> list[Sort]:
        """Return the constant sets of subsets of `member_sort`."""
        return [
            Sort(text, member_sort=member_sort)
            for text, sets in self._list_sets_of(frozenset)
            if all(
                _merge_observations(family) <= set(instance.list_elements(member_sort))
                for family, instance in zip(sets, self._instances, strict=True)
            )
        ]

    def infer_variable_types(self, states: Sequence[Sequence[State]]) -> list[ValueType]:
        """Return a type for each variable, given some `states` of each instance."""
        return [
            self._infer_type([frozenset(state[variable.index] for state in column) for column in states])
            for variable in self._instances[0].model.variables
        ]

    def _infer_type(self, observations: Observations) -> ValueType:
        def select_kind(*value_types: type) -> Observations:
            return _select_values(observations, lambda value: type(value) in value_types)

        variants = [*self._infer_integers(select_kind(int))]
        scalars = _merge_observations(select_kind(ModelValue, str, Bool))
        for sort in self.model_value_sorts:
            if not scalars.isdisjoint(elements := _merge_observations(self.constant_sets[sort.text])):
                variants.append(sort)
                scalars -= elements
        variants += self._make_literals(scalars | BOOLEAN if scalars & BOOLEAN else scalars)
        if any(sets := select_kind(frozenset)):
            variants.append(self._infer_set(sets))
        if any(functions := select_kind(tuple, Fn)):
            variants += self._infer_functions(functions)
        return tuple(variants)

    def _make_literals(self, values: frozenset[Value]) -> Iterator[LiteralValue]:
        for value in self._order.sort_values(values):
            if type(value) is ModelValue and value not in self._names:
                raise LimitError(f"no constant of the spec names the model value {value}")
            yield LiteralValue(value, self._names.get(value) or self._order.format_value(value))

    def _infer_integers(self, observations: Observations) -> Iterable[Variant]:
        """Prefer a constant set that grows with the values, plus at most one value such as -1 for "none"."""
        if not (integers := _merge_observations(observations)):
            return ()
        candidates = []
        for index, (text, sets) in enumerate(self._list_sets_of(int)):
            pairs = sorted(zip(sets, observations, strict=True), key=lambda pair: len(pair[0]))
            other_values = _merge_observations(values - elements for elements, values in pairs)
            missing_count = sum(len(elements - values) for elements, values in pairs)
            elements, values = pairs[-1]
            is_growing = values != pairs[0][1] and not values.isdisjoint(sorted(elements)[-2:])
            is_growing |= any(len(elements & values) >= TUNING.base_size for elements, values in pairs)
            is_separate = other_values <= {min(_merge_observations(sets)) - 1}
            if is_separate and (is_growing or not missing_count):
                candidates.append((missing_count, len(other_values), index, text, other_values))
        if candidates:
            *_, text, other_values = min(candidates)
            return Sort(text, is_ordered=self._has_order), *self._make_literals(other_values)
        if len(integers) <= TUNING.max_integer_literals or not self._has_order:
            return self._make_literals(integers)
        if min(integers) < -1:
            return (INTEGERS,)
        return NATURALS, *self._make_literals(integers & {-1})

    def _infer_set(self, observations: Observations) -> SetType:
        element = self._infer_type(_collect_parts(observations, iter))
        families = self.list_families(element[0]) if len(element) == 1 and type(element[0]) is Sort else []
        for family in families:
            if all(map(frozenset.issubset, observations, self.constant_sets[family.text], strict=True)):
                return SetType(element, family)
        return SetType(element)

    def _infer_functions(self, observations: Observations) -> Iterable[Variant]:
        domains = _collect_parts(observations, lambda function: [_get_keys(function)])
        functions = _merge_observations(observations)
        domain_text = next(
            (
                text
                for text, sets in self.constant_sets.items()
                if all(observed <= {keys} for observed, keys in zip(domains, sets, strict=True))
            ),
            None,
        )
        are_tuples = all(type(function) is tuple for function in functions)
        has_one_length = are_tuples and len(set(map(len, functions))) == 1 and () not in functions
        # With a single instance, a pair has the domain 1..N if N = 2, but its items differ in type.
        if has_one_length and len({type(item) for function in functions for item in function}) > 1:
            domain_text = None
        if not domain_text and (has_one_length or all(map(is_record, functions))):
            return self._infer_records(observations)
        item = self._infer_type(
            _collect_parts(observations, lambda function: (item for _, item in get_entries(function)))
        )
        if are_tuples and not domain_text:
            return [SequenceType(item)]
        key = self._infer_type(list(map(_merge_observations, domains)))
        if all(
            observed <= {frozenset(list_values(key, instance))}
            for observed, instance in zip(domains, self._instances, strict=True)
        ):
            is_named = domain_text and not any(isinstance(variant, Sort) for variant in key)
            return [FunctionType(key, item, domain_text if is_named else None)]
        return [FunctionType(key, item, domain_text, is_partial=not domain_text)]

    def _infer_records(self, observations: Observations) -> Iterator[RecordType]:
        """Yield a variant for each set of fields and, if there are several, for each value of a tag field."""
        records = _merge_observations(observations)
        key_sets = set(map(_get_keys, records))
        tag_keys = [
            key
            for key in self._order.sort_values(frozenset.intersection(*key_sets))
            if len(key_sets) > 1
            and all(type(record[key]) is str or record[key] in self._names for record in records)
        ]

        def get_shape(record: Value) -> tuple[Value, ...]:
            return *(record[key] for key in tag_keys[:1]), _get_keys(record)

        for shape in self._order.sort_values(frozenset(map(get_shape, records))):
            members = [
                frozenset(record for record in values if get_shape(record) == shape)
                for values in observations
            ]
            keys = dict.fromkeys([*tag_keys[:1], *self._order.sort_values(shape[-1])])
            yield RecordType(
                tuple(
                    (key, self._infer_type(_collect_parts(members, partial(_get_field, key)))) for key in keys
                )
            )
