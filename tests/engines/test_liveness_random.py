"""Random systems, formulas and fairness: every engine against a brute-force enumeration of lassos.

A `Formula` is its TLA+ text and its semantics: a function of a lasso and a position.
"""

import sys
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from smtmc.commands import prove
from smtmc.engines.bfs import bfs
from smtmc.engines.bmc import bmc
from smtmc.engines.proof.tuning import ProofTuning
from smtmc.frontends.tla import load_model
from smtmc.model.request import Request
from smtmc.options import CheckOptions, ProveOptions
from smtmc.processes.tuning import TUNING

STATES = range(4)
BOUND = 4
ENGINES = [(bmc.run_bmc, "auto"), (bfs.run_bfs, "reference"), (bfs.run_bfs, "native")]
SUBSCRIPTS = {"x": lambda x: x, "(x % 2)": lambda x: x % 2}


class Formula(NamedTuple):
    text: str
    holds: object


def get_future_positions(lasso, position):
    return range(min(position, lasso[1]), len(lasso[0]))


def get_step(lasso, position):
    path, loop = lasso
    return path[position], [*path, path[loop]][position + 1]


def format_set(values):
    return f"{{{', '.join(map(str, sorted(values)))}}}"


def make_predicate(values):
    return Formula(f"(x \\in {format_set(values)})", lambda lasso, position: lasso[0][position] in values)


def format_action(pairs):
    return "(" + (" \\/ ".join(f"(x = {old} /\\ x' = {new})" for old, new in sorted(pairs)) or "FALSE") + ")"


def make_always(formula):
    return Formula(
        f"([]{formula.text})",
        lambda lasso, position: all(formula.holds(lasso, i) for i in get_future_positions(lasso, position)),
    )


def make_eventually(formula):
    return Formula(
        f"(<>{formula.text})",
        lambda lasso, position: any(formula.holds(lasso, i) for i in get_future_positions(lasso, position)),
    )


def make_negation(formula):
    return Formula(f"(~{formula.text})", lambda lasso, position: not formula.holds(lasso, position))


CONNECTIVES = {"/\\": min, "\\/": max, "=>": lambda p, q: q or not p, "<=>": lambda p, q: p == q}


def join_formulas(operator, formula, other):
    connective = CONNECTIVES[operator]
    return Formula(
        f"({formula.text} {operator} {other.text})",
        lambda *arguments: connective(formula.holds(*arguments), other.holds(*arguments)),
    )


def make_leads_to(formula, other):
    return Formula(
        f"({formula.text} ~> {other.text})",
        make_always(join_formulas("=>", formula, make_eventually(other))).holds,
    )


def make_quantifier(operator, values, wrap_formula):
    def evaluate_quantifier(*arguments):
        return (all if operator == "\\A" else any)(
            wrap_formula(make_predicate({value})).holds(*arguments) for value in values
        )

    return Formula(
        f"({operator} v \\in {format_set(values)} : {wrap_formula(Formula('(x = v)', None)).text})",
        evaluate_quantifier,
    )


def make_action_formula(kind, pairs, subscript):
    def is_change(old, new):
        return SUBSCRIPTS[subscript](old) != SUBSCRIPTS[subscript](new)

    def is_step(lasso, position):
        return get_step(lasso, position) in pairs and is_change(*get_step(lasso, position))

    def is_allowed_step(lasso, position):
        return get_step(lasso, position) in pairs or not is_change(*get_step(lasso, position))

    text = format_action(pairs)
    taken = Formula(f"<<{text}>>_{subscript}", is_step)
    if kind == "taken":
        return make_eventually(taken)
    if kind == "only":
        return make_always(Formula(f"[{text}]_{subscript}", is_allowed_step))
    enabled = make_predicate({old for old, new in pairs if is_change(old, new)})
    precondition = (
        make_always(make_eventually(enabled)) if kind == "SF" else make_eventually(make_always(enabled))
    )
    return Formula(
        f"{kind}_{subscript}({text})",
        join_formulas("=>", precondition, make_always(make_eventually(taken))).holds,
    )


subsets = st.frozensets(st.sampled_from(STATES), min_size=1, max_size=3)
all_steps = st.sampled_from([(old, new) for old in STATES for new in STATES])
subscripts = st.sampled_from(["x", "x", "(x % 2)"])
shapes = st.sampled_from(
    [
        make_eventually,
        lambda formula: make_always(make_eventually(formula)),
        lambda formula: make_eventually(make_always(formula)),
    ]
)


@st.composite
def draw_system(draw):
    steps = draw(st.frozensets(all_steps, min_size=3, max_size=9))
    actions = st.frozensets(st.sampled_from(sorted(steps)), min_size=1, max_size=3)
    predicates = st.builds(make_predicate, subsets)
    leaves = st.one_of(
        st.builds(lambda wrap_formula, formula: wrap_formula(formula), shapes, predicates),
        st.builds(make_leads_to, predicates, predicates),
        st.builds(make_quantifier, st.sampled_from(["\\A", "\\E"]), subsets, shapes),
        st.builds(make_action_formula, st.sampled_from(["taken", "only", "WF", "SF"]), actions, subscripts),
    )
    formulas = st.recursive(
        leaves,
        lambda inner: st.one_of(
            *(st.builds(operator, inner) for operator in (make_always, make_eventually, make_negation)),
            st.builds(join_formulas, st.sampled_from(sorted(CONNECTIVES)), inner | predicates, inner),
            st.builds(make_leads_to, inner | predicates, inner),
        ),
        max_leaves=4,
    )
    fairness = draw(
        st.lists(st.builds(make_action_formula, st.sampled_from(["WF", "SF"]), actions, subscripts))
    )
    # Double negation stops the front end from splitting a formula, so it stays a liveness formula.
    fairness = fairness[:4] + [
        make_negation(make_negation(formula)) for formula in draw(st.lists(formulas, max_size=1))
    ]
    excluded_steps = draw(st.frozensets(all_steps, max_size=2))
    excluded_states = draw(st.frozensets(st.sampled_from(STATES), max_size=1))
    return (
        draw(subsets),
        steps,
        excluded_states,
        excluded_steps,
        fairness,
        make_negation(make_negation(draw(formulas))),
    )


def generate_lassos(initial, allowed):
    """Yield the lassos from `initial` along `allowed` steps, shortest first."""
    paths = [[state] for state in initial]
    for path in paths:
        yield from ((path, loop) for loop in range(len(path)) if (path[-1], path[loop]) in allowed)
        if len(path) <= BOUND:
            paths += [[*path, new] for old, new in allowed if old == path[-1]]


@contextmanager
def use_engine_recursion_limit():
    """Set the limit of an engine's own process. The monitor of a large automaton is a deep circuit."""
    previous_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(TUNING.max_recursion_frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(previous_limit)


def test_the_engines_agree_with_an_enumeration_of_lassos(write_spec):
    verdicts = []

    @settings(max_examples=60, phases=[Phase.generate])
    @given(draw_system())
    def check_agreement(system):
        initial, steps, excluded_states, excluded_steps, fairness, property_formula = system
        conjuncts = "".join(f" /\\ {formula.text}" for formula in fairness)
        body = f"""
            VARIABLE x
            Spec == x \\in {format_set(initial)} /\\ [][{format_action(steps)}]_x {conjuncts}
            Inside == x \\notin {format_set(excluded_states)}
            Allowed == ~{format_action(excluded_steps)}
            Property == {property_formula.text}
            """
        config = "SPECIFICATION Spec CONSTRAINT Inside ACTION_CONSTRAINT Allowed PROPERTY Property"
        model = load_model(Request(write_spec(body, config), deadlock=False))
        allowed = {pair for pair in steps - excluded_steps if pair[1] not in excluded_states} | {
            (x, x) for x in STATES
        }
        fair_lassos = [
            lasso
            for lasso in generate_lassos(initial - excluded_states, allowed)
            if all(formula.holds(lasso, 0) for formula in fairness)
        ]
        shortest_length = next(
            (len(lasso[0]) for lasso in fair_lassos if not property_formula.holds(lasso, 0)), None
        )
        options = CheckOptions(bound=BOUND, workers=1, allow_vacuous=True)
        results = [run(model, replace(options, engine=name), lambda _: None) for run, name in ENGINES]
        assume(not any("needs an automaton" in result.message for result in results))
        engine = "kind" if len(verdicts) % 3 == 0 else "ic3"
        proof_options = options.convert_to(ProveOptions, engine=engine, keep_going=True)
        # In every other run of IC3, k-liveness goes first.
        tuning = ProofTuning(exact_work_per_gate=1e9 * (len(verdicts) % 3 == 1))
        with use_engine_recursion_limit():
            proof_result = prove.run_prove(model, proof_options, lambda _: None, tuning)
        for result in (*results, proof_result):
            if result.trace:
                lasso = [trace_step.state["x"] for trace_step in result.trace.steps], result.trace.loop
                assert lasso[0][0] in initial - excluded_states
                assert all(get_step(lasso, position) in allowed for position in range(len(lasso[0])))
                assert all(formula.holds(lasso, 0) for formula in fairness) and not property_formula.holds(
                    lasso, 0
                )
        bmc_result, reference_result, native_result = results
        assert bmc_result.verdict == ("violated" if shortest_length else "bounded")
        assert (bmc_result.trace and len(bmc_result.trace.steps)) == shortest_length
        assert reference_result.verdict == native_result.verdict
        assert proof_result.verdict in (reference_result.verdict, "unknown" if engine == "kind" else None)
        if proof_result.verdict == "holds":
            # A proof omits a warning that is too expensive to establish.
            assert set(proof_result.warnings) <= set(reference_result.warnings)
        assert reference_result.verdict in (("violated",) if shortest_length else ("violated", "holds"))
        if not shortest_length:
            assert any("no fair behaviour" in warning for warning in bmc_result.warnings) == (not fair_lassos)
            assert not (
                fair_lassos and any("no fair behaviour" in warning for warning in reference_result.warnings)
            )
        verdicts.append((reference_result.verdict, bool(fair_lassos)))

    check_agreement()
    assert min(verdicts.count(("holds", True)), verdicts.count(("violated", True))) >= 10
