"""The tableau of a formula: a generalized Büchi automaton with transition-based acceptance."""

from functools import cache, reduce
from typing import NamedTuple

from smtmc.model.errors import LimitError
from smtmc.temporal.formula import TRUE_FORMULA, TemporalFormula, make_conjunction, make_disjunction
from smtmc.temporal.tuning import TUNING

_EMPTY_SET: frozenset[TemporalFormula] = frozenset()
# Maps (obligations after a step, eventualities that it postpones) to the guard of the step.
_Expansion = dict[tuple[frozenset[TemporalFormula], frozenset[TemporalFormula]], TemporalFormula]


class AutomatonEdge(NamedTuple):
    guard: TemporalFormula  # Not temporal.
    target: int
    postponed: frozenset[TemporalFormula]


def build_automaton(formula: TemporalFormula) -> list[list[AutomatonEdge]]:
    """Return the edges from each state. An accepting run starts in state 0 and postpones nothing forever."""

    @cache
    def expand_formula(subformula: TemporalFormula) -> _Expansion:
        if not subformula.is_temporal:
            return {(_EMPTY_SET, _EMPTY_SET): subformula}
        expansions, singleton = list(map(expand_formula, subformula.parts)), frozenset([subformula])
        if subformula.kind == "always":
            expansions.append({(singleton, _EMPTY_SET): TRUE_FORMULA})
        elif subformula.kind == "eventually":
            expansions.append({(singleton, singleton): TRUE_FORMULA})
        return reduce(
            _conjoin_expansions if subformula.kind in ("and", "always") else _disjoin_expansions, expansions
        )

    states = [frozenset(formula.list_operands("and"))]
    state_indices, edges, edge_count = {states[0]: 0}, list[list[AutomatonEdge]](), 0
    for obligations in states:
        edges.append([])
        for (next_obligations, postponed), guard in expand_formula(
            make_conjunction(sorted(obligations))
        ).items():
            if next_obligations not in state_indices:
                state_indices[next_obligations] = len(states)
                states.append(next_obligations)
            edges[-1].append(AutomatonEdge(guard, state_indices[next_obligations], postponed))
        _check_size(edge_count := edge_count + len(edges[-1]))
    return edges


def _disjoin_expansions(first: _Expansion, second: _Expansion) -> _Expansion:
    return first | {key: make_disjunction([first.get(key, guard), guard]) for key, guard in second.items()}


def _conjoin_expansions(first: _Expansion, second: _Expansion) -> _Expansion:
    _check_size(len(first) * len(second))
    guards: dict[tuple[frozenset[TemporalFormula], frozenset[TemporalFormula]], list[TemporalFormula]] = {}
    for (next_obligations, postponed), guard in first.items():
        for (other_obligations, other_postponed), other_guard in second.items():
            key = next_obligations | other_obligations, postponed | other_postponed
            guards.setdefault(key, []).append(make_conjunction([guard, other_guard]))
    return {key: make_disjunction(alternatives) for key, alternatives in guards.items()}


def _check_size(edge_count: int) -> None:
    if edge_count > TUNING.max_automaton_edges:
        raise LimitError(
            f"the temporal formula needs an automaton of more than {TUNING.max_automaton_edges:,} "
            "transitions; assume fewer temporal formulas"
        )
