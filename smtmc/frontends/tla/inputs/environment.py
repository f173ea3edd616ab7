"""The environment variables that a spec may read through `IOEnv`."""

import os
from collections.abc import Iterable

from smtmc.model.errors import ConfigError, EvaluationError
from smtmc.model.order import Order
from smtmc.model.values import Value, make_boolean, make_function_value


class Environment:
    """The `visible` variables. Asking for any other that is set is an error, so none is silently ignored."""

    def __init__(self, visible: Iterable[tuple[str, str]], order: Order) -> None:
        self._record = make_function_value(dict(visible))
        self._hidden_names = frozenset(os.environ).difference(self._record)
        self._order = order

    def has_variable(self, name: Value) -> Value:
        self._require_visible(name)
        return make_boolean(name in self._record)

    def get_variable(self, name: Value) -> Value:
        self._require_visible(name)
        if name not in self._record:
            raise EvaluationError(f"the environment variable {self._order.format_value(name)} is not set")
        return self._record[name]

    def get_record(self) -> Value:
        """Return all visible variables. Any name that occurs in the spec counts as asked for."""
        for name in sorted(self._hidden_names):
            if self._order.get_rank(name) is not None:
                self._require_visible(name)
        return self._record

    def get_names(self) -> Value:
        return frozenset(self.get_record())

    def _require_visible(self, name: Value) -> None:
        if name in self._hidden_names:
            raise ConfigError(
                f"the environment variable {name} is set, but the spec may not read it; "
                f"allow it with --env {name}, or unset it"
            )
