"""The order in which TLC compares variables: that of their names in the symbol table of the root module.

The table is a `java.util.Hashtable`. The order within a bucket depends on when the table grew, so each
name of the module counts, though only the variables are stored here.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from smtmc.frontends.tla.parsing.syntax import Entity, Imported, Instance
from smtmc.frontends.tla.resolution.resolver import ModuleInterface
from smtmc.model.terms import Variable

_BUILT_IN_NAME_COUNT = 72
_INITIAL_CAPACITY = 11
_LOAD_FACTOR = 0.75


def compute_variable_order(variables: Sequence[Variable], root: ModuleInterface) -> tuple[int, ...]:
    """Return the indices of `variables`, in the order of SANY's `getVariableDecls` for `root`."""
    variables_by_name = {variable.name: variable for variable in variables}
    table = _HashTable()
    table.reserve_names(_BUILT_IN_NAME_COUNT)
    for name, entity in root.names.items():
        table.reserve_names(_count_names(entity))
        if name in variables_by_name:
            table.insert_variable(variables_by_name[name])
    table.reserve_names(len(root.submodules))
    return tuple(variable.index for variable in reversed(table.list_variables()))


def _count_names(entity: Entity, has_instance_names: bool = True) -> int:
    """Return how many names `entity` adds: an instance I adds I!Op for each of its definitions."""
    match entity:
        case Imported():
            # An unnamed INSTANCE imports I!Op, but not the name I.
            return _count_names(entity.entity, has_instance_names and bool(entity.instance.name))
        case Instance():
            definitions = entity.definitions.values()
            return has_instance_names + sum(_count_names(item, has_instance_names) for item in definitions)
    return 1


class _HashTable:
    def __init__(self) -> None:
        self._capacity = _INITIAL_CAPACITY
        self._name_count = 0
        self._buckets: defaultdict[int, list[Variable]] = defaultdict(list)

    def reserve_names(self, count: int) -> None:
        """Count `count` more names, and rehash as often as their insertion would."""
        self._name_count += count
        while self._name_count > int(self._capacity * _LOAD_FACTOR):
            variables = self.list_variables()
            self._capacity = 2 * self._capacity + 1
            self._buckets.clear()
            for variable in variables:
                self.insert_variable(variable)

    def insert_variable(self, variable: Variable) -> None:
        hash_code = reduce(lambda code, character: 31 * code + ord(character), variable.name, 0)
        self._buckets[hash_code % 2**31 % self._capacity].insert(0, variable)

    def list_variables(self) -> list[Variable]:
        return [variable for _, bucket in sorted(self._buckets.items(), reverse=True) for variable in bucket]
