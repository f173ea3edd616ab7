"""Explains a failed trace validation: finds the first entry of a log that no step matches.

A log is a constant sequence that comes from a data file, and that Next reads at an index that depends on
the state.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import EvaluationError, SmtmcError
from smtmc.model.operators import apply_function, require_integer, require_sequence
from smtmc.model.order import abbreviate_text
from smtmc.model.terms import Call, Const, DataFile, Op, Term, walk_terms
from smtmc.model.values import State, Value

_MAX_ENTRY_CHARACTERS = 200


class LogAccess(NamedTuple):
    """The term `entries[key]`, where `entries` is computed from `file`."""

    entries: Term
    key: Term
    file: DataFile


def find_log_access(action: Term) -> LogAccess | None:
    """Return the first access to a log in `action`. Later ones may look ahead or back."""
    if not _find_data_file(action):
        return None
    for term in walk_terms(action):
        match term:
            case Op("apply", (entries, index)) if (
                not term.free_symbols
                and entries.dependencies.is_stateless
                and (not index.dependencies.is_stateless or "tlc_get" in index.dependencies.effects)
                and (file := _find_data_file(entries))
            ):
                return LogAccess(entries, index, file)
    return None


def _find_data_file(root: Term) -> DataFile | None:
    definitions = (term.definition for term in walk_terms(root) if isinstance(term, Call))
    return next((definition for definition in definitions if isinstance(definition, DataFile)), None)


def describe_unmatched_entry(evaluator: Evaluator, access: LogAccess, states: Iterable[State]) -> str | None:
    """Describe the furthest entry that one of `states` is waiting for, unless that is beyond the log."""
    effects, max_index = evaluator.effects, 0
    with effects.isolate_side_effects(), suppress(SmtmcError):
        for state in states:
            if access.key.dependencies.effects:
                effects.restore_search_position(state)
            with suppress(EvaluationError):
                max_index = max(max_index, require_integer(evaluator.evaluate_term(access.key, state, state)))
        # With `Log[line']`, the variable has the index of the last matched entry.
        max_index += bool(access.key.dependencies.primes)
        entries = require_sequence(evaluator.evaluate_term(access.entries))
        text = evaluator.model.order.format_value(apply_function(entries, max_index))
        position = _locate_entry(entries[:max_index], access.file)
        return f"no step matches {position}: {abbreviate_text(text, _MAX_ENTRY_CHARACTERS)}"
    return None


def _locate_entry(entries: tuple[Value, ...], file: DataFile) -> str:
    """Return the position in `file` of the last of `entries`, which the spec may have filtered or sorted."""
    records = file.body.value if isinstance(file.body, Const) and file.line_numbers else ()
    line_numbers = [
        number for number, record in zip(file.line_numbers, records, strict=True) if record == entries[-1]
    ]
    occurrence = entries.count(entries[-1]) - 1
    if occurrence < len(line_numbers):
        return f"line {line_numbers[occurrence]} of {file.file_name}"
    return f"entry {len(entries)} of the log"
