"""Proof verdicts against known results and BFS, the proof re-check, certificates and exports."""

import csv
import random
import tomllib

import pytest
import z3
from hypothesis import given, settings
from hypothesis import strategies as st
from paths import REPOSITORY_ROOT
from spec_strategies import HEADER, actions, expressions, initial_predicates

import smtmc
from smtmc.certificates import obligations
from smtmc.certificates.obligations import (
    ObligationGraph,
    find_failed_obligation,
    generate_verification_conditions,
)
from smtmc.certificates.tuning import CertificateTuning
from smtmc.circuits.system.transition_system import InductiveProof
from smtmc.commands import prove
from smtmc.encoder.layout_refiner import LayoutRefiner
from smtmc.engines.bfs import bfs
from smtmc.engines.proof import ic3_method, k_induction_method
from smtmc.engines.proof.ic3.ic3 import IC3
from smtmc.engines.proof.prover import Prover
from smtmc.engines.proof.tuning import ProofTuning
from smtmc.frontends.tla import load_model
from smtmc.invariants.houdini import minimize_invariant
from smtmc.invariants.lemmas.queries import StepQuery
from smtmc.invariants.reachable_samples import ReachableSamples
from smtmc.invariants.symmetry import generate_cube_permutations
from smtmc.model.errors import InternalError, UnsupportedError
from smtmc.model.request import Request
from smtmc.options import BfsOptions, ProveOptions

METHOD_FACTORIES = {"kind": k_induction_method.make_k_induction_method, "ic3": ic3_method.make_ic3_method}
ENGINES = [*METHOD_FACTORIES, "exact"]
SUITE = tomllib.loads((REPOSITORY_ROOT / "checks/pull-request.suite.toml").read_text("utf-8"))["case"]
VIOLATED_CASES = [
    case
    for case in SUITE
    if case["spec"].endswith(".tla")
    and isinstance(case["expect"], dict)
    and case["expect"]["verdict"] == "violated"
]
CASES = list(
    csv.DictReader(
        (REPOSITORY_ROOT / "tests/cases/expected.tsv").read_text("utf-8").splitlines(), delimiter="\t"
    )
)


def ignore_progress(*_):
    pass


@pytest.fixture
def without_simulation(monkeypatch):
    """Disable random simulation, so that the solver must find every counterexample and layout overflow."""
    monkeypatch.setattr(ReachableSamples, "simulate_steps", lambda self, steps: None)


def run_engine(model, engine, **tuning):
    """Prove `model` with `engine` alone, without the portfolio. "exact" is IC3 after its exact search."""
    options = ProveOptions(engine=engine)
    if engine == "exact":
        prover = Prover(model, options, ProofTuning(exact_work_per_gate=1e9))
        return prover.run_method("ic3", METHOD_FACTORIES["ic3"](options), ignore_progress, True)
    prover = Prover(model, options, ProofTuning(**tuning))
    return prover.run_method(engine, METHOD_FACTORIES[engine](options), ignore_progress)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("case", VIOLATED_CASES, ids=lambda case: case["name"])
def test_finds_each_injected_bug(case, engine, without_simulation):
    constants = tuple((name, str(value)) for name, value in case.get("constants", {}).items())
    config = REPOSITORY_ROOT / "checks" / case["config"] if "config" in case else None
    result = run_engine(
        load_model(Request(REPOSITORY_ROOT / "checks" / case["spec"], config, constants=constants)), engine
    )
    assert (result.verdict, result.replayed) == ("violated", True)
    assert engine != "kind" or result.property == case["expect"].get("property")


@pytest.mark.parametrize(
    "row", [row for row in CASES if "Late" not in row["cfg"]], ids=lambda row: row["cfg"]
)
def test_cases_have_expected_verdicts(row):
    result = smtmc.prove(
        REPOSITORY_ROOT / "tests/cases" / row["spec"],
        config=REPOSITORY_ROOT / "tests/cases" / row["cfg"],
        timeout=120,
        allow_vacuous=row["depth"] == "0",
    )
    expected = {"ok": None, "error": "evaluation"}.get(row["verdict"], row["verdict"])
    assert (result.kind, result.verdict == "holds") == (expected, expected is None)
    assert row["property"] in ("-", result.property)


def test_prove_agrees_with_bfs_on_random_specs(write_spec, without_simulation):
    verdicts = []

    @settings(max_examples=60)
    @given(initial_predicates, actions(), expressions("bool", 2), st.booleans(), st.sampled_from(ENGINES))
    def check_agreement(init, action, invariant, deadlock, engine):
        body = f"""{HEADER}
    Init == {init} /\\ n \\in 0..1 /\\ s \\subseteq {{1}} /\\ ms = {{}}
    Next == {action}
    Inv == n = 1 \\/ {invariant}
    Small == n \\in -1..3 /\\ s \\subseteq 0..3 /\\ q \\in {{<<>>, <<1>>, <<0>>, <<2, 0>>}} /\\ ms = {{}}
    Slow == f' = f /\\ r' = r
    """
        config = (
            "INIT Init NEXT Next CONSTANT Nil = Nil INVARIANT Inv CONSTRAINT Small ACTION_CONSTRAINT Slow"
        )
        model = load_model(Request(write_spec(body, config), deadlock=deadlock))
        expected = bfs.run_bfs(model, BfsOptions(engine="reference"), ignore_progress)
        try:
            result = run_engine(model, engine)
        except UnsupportedError:
            return
        assert (result.verdict == "holds") == (expected.verdict == "holds") or result.verdict == "unknown"
        verdicts.append(result.verdict)

    check_agreement()
    assert min(verdicts.count("holds"), verdicts.count("violated")) >= 4


@pytest.fixture(scope="module")
def election():
    system = Prover(
        load_model(Request(REPOSITORY_ROOT / "models/Election.tla")), ProveOptions()
    ).build_simulated_system()
    return system, create_ic3(system).solve_system(ignore_progress)


def create_ic3(system):
    initial_query = StepQuery(system, "none", None)
    initial_query.intersects_cube(0)
    samples = ReachableSamples(system, initial_query.read_initial_assignment())
    samples.simulate_steps(20)
    samples.commit_samples()
    return IC3(system, samples)


def recheck_proof(system, proof):
    obligation_graph = ObligationGraph(system)
    return find_failed_obligation(
        obligation_graph, list(generate_verification_conditions(obligation_graph, proof)), "auto"
    )


def test_the_recheck_names_the_obligation_that_a_corrupted_invariant_fails(election):
    system, proof = election
    role_mask = system.cube_encoding.field_masks[0]
    role_cubes = [system.cube_encoding.field_masks[0] ^ 1 << value_index for value_index in range(3)]
    assert recheck_proof(system, proof) is None
    assert recheck_proof(system, InductiveProof(())) == "implication"
    assert {
        recheck_proof(system, InductiveProof((*proof.lemmas, cube & role_mask))) for cube in role_cubes
    } == {
        "initiation",
        "consecution",
    }


def test_the_recheck_rejects_a_needed_lemma_that_is_dropped_or_changed(election):
    system, proof = election
    minimal_lemmas = minimize_invariant(system, proof.lemmas)
    assert recheck_proof(system, InductiveProof(minimal_lemmas)) is None
    for cube in random.Random(0).sample(minimal_lemmas, 8):
        other_lemmas = tuple(lemma for lemma in minimal_lemmas if lemma != cube)
        cube_literal = system.cube_encoding.split_cube(cube)[0]
        flipped = cube ^ system.cube_encoding.field_masks[system.cube_encoding.get_field_index(cube_literal)]
        assert recheck_proof(system, InductiveProof(other_lemmas)) and recheck_proof(
            system, InductiveProof((*other_lemmas, flipped))
        )


@pytest.mark.parametrize("max_conflicts", [1, 10_000])
def test_the_recheck_covers_every_lemma(election, monkeypatch, max_conflicts):
    monkeypatch.setattr(obligations, "TUNING", CertificateTuning(1, max_conflicts))
    system, proof = election
    assert recheck_proof(system, proof) is None
    # The empty cube contains every state.
    assert recheck_proof(system, InductiveProof((*proof.lemmas, 0))) == "initiation"
    _, *other_lemmas = minimize_invariant(system, proof.lemmas)
    assert recheck_proof(system, InductiveProof(tuple(other_lemmas))) in ("consecution", "implication")


def test_recheck_rejects_invalid_proof(models, without_simulation):
    prover = Prover(
        load_model(Request(models / "Election.tla", constants=(("Bug", '"amnesia"'),))), ProveOptions()
    )
    for k in 1, 3:
        with pytest.raises(InternalError, match="re-check"):
            prover.run_method("ic3", lambda *_, k=k: InductiveProof((), k), ignore_progress)


# From the unreachable 3, a path can cycle through 3 and 4 for any number of steps before the bad state 5.
LOOPS = """
    VARIABLE x
    Init == x = 0
    Next == \\/ x < 3 /\\ x' = (x + 1) % 3
            \\/ x \\in 3..4 /\\ x' \\in 3..5
            \\/ x = 5 /\\ x' = 0
    Safe == x # 5
    Low == x < 3
    Lower == x < 2
    """


@pytest.fixture
def loop_spec(write_spec, monkeypatch):
    """A spec whose layout also represents the unreachable values."""
    build_circuit = LayoutRefiner.build_circuit

    def build_circuit_with_unreachable_values(self, *args):
        self._evaluator_sampler.add_witness([(3,)], 0, None)
        return build_circuit(self, *args)

    monkeypatch.setattr(LayoutRefiner, "build_circuit", build_circuit_with_unreachable_values)
    return write_spec(LOOPS, "INIT Init NEXT Next INVARIANT Safe")


def test_k_induction_needs_simple_paths_and_reports_its_k(loop_spec):
    result = smtmc.prove(loop_spec, engine="kind")
    assert (result.verdict, result.k, result.engine) == ("holds", 3, "kind")
    assert smtmc.prove(loop_spec, engine="kind", max_k=2).verdict == "unknown"


def test_user_lemma_reduces_k_and_is_checked(loop_spec):
    result = smtmc.prove(loop_spec, engine="kind", lemmas="Low")
    assert (result.k, [outcome.name for outcome in result.properties if outcome.verdict == "holds"]) == (
        1,
        ["Safe", "deadlock", "Low"],
    )
    result = smtmc.prove(loop_spec, engine="kind", lemmas="Lower")
    assert (result.verdict, result.property) == ("violated", "Lower")


@pytest.mark.parametrize("engine", ENGINES)
def test_finds_bad_step_to_visited_state(write_spec, engine, without_simulation):
    body = "VARIABLE x\nInit == x = 0\nNext == x' = (x + 1) % 4\nUp == [][x' > x]_x"
    result = run_engine(load_model(Request(write_spec(body, "INIT Init NEXT Next PROPERTY Up"))), engine)
    assert [step.state["x"] for step in result.trace.steps] == [0, 1, 2, 3, 0]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("limit", "verdict"), [(3, "violated"), (4, "holds")])
def test_state_outside_constraint_is_checked_but_not_expanded(
    write_spec, engine, limit, verdict, without_simulation
):
    body = f"VARIABLE x\nInit == x = 0\nNext == x' = x + 1\nIn == x < 3\nSmall == x < {limit}"
    result = run_engine(
        load_model(Request(write_spec(body, "INIT Init NEXT Next CONSTRAINT In INVARIANT Small"))), engine
    )
    assert result.verdict == verdict
    assert verdict == "violated" or "within the CONSTRAINT In" in result.message


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("top", "verdict"), [(11, "violated"), (12, "holds")])
def test_deadlock_requires_next_disabled_for_all_choices(
    write_spec, engine, top, verdict, without_simulation
):
    body = f"""
        VARIABLES x, y
        Init == x = 1 /\\ y = 0
        Next == \\E s \\in SUBSET (1..{top}) : s = {{x * 4}} /\\ x' = 1 + (x % 3) /\\ y' = y
        """
    assert run_engine(load_model(Request(write_spec(body))), engine).verdict == verdict


def test_unbounded_sequence_gives_unknown(write_spec):
    model = load_model(Request(write_spec("VARIABLE q\nInit == q = <<>>\nNext == q' = Append(q, 0)")))
    result = run_engine(model, "ic3", max_refinements=1, horizon_steps=4)
    assert result.verdict == "unknown" and "infinitely many" in result.message


def test_keep_going_reports_verdict_per_property(models):
    result = smtmc.prove(models / "Job.tla", config=models / "JobUnfair.cfg", keep_going=True)
    verdicts = {outcome.name: outcome.verdict for outcome in result.properties}
    assert verdicts.pop("Response") == "violated" and set(verdicts.values()) == {"holds"}


def test_property_requires_both_safety_and_liveness_conjuncts(write_spec):
    body = "VARIABLE x\nInit == x = 0\nNext == x' = 1 - x\nBoth == [](x < 2) /\\ <>(x = 1)\nLow == x < 2"
    result = run_engine(
        load_model(Request(write_spec(body, "INIT Init NEXT Next PROPERTY Both INVARIANT Low"))), "ic3"
    )
    assert {outcome.name: outcome.verdict for outcome in result.properties} == {
        "Low": "holds",
        "Both": "violated",
        "deadlock": "holds",
    }


def test_reach_is_witnessed_or_refuted(loop_spec):
    assert smtmc.prove(loop_spec, reach="Low").verdict == "holds"
    spec = loop_spec.read_text().replace("Lower ==", "High == x > 2\nLower ==")
    loop_spec.write_text(spec)
    assert smtmc.prove(loop_spec, reach="High").kind == "unreachable"


def test_a_counterexample_is_shortened(models):
    result = smtmc.prove(models / "Election.tla", constants={"Bug": '"amnesia"'}, engine="ic3")
    assert len(result.trace.steps) == 8


@pytest.mark.parametrize(
    "tuning",
    [
        ProofTuning(max_shortening_propagations=0),
        ProofTuning(max_shortening_unrolled_gates=0),
    ],
)
def test_keeps_counterexample_at_shortening_work_limit(models, tuning):
    model = load_model(Request(models / "Election.tla", constants=(("Bug", '"amnesia"'),)))
    result = prove.run_prove(model, ProveOptions(engine="ic3"), ignore_progress, tuning)
    assert (result.verdict, result.engine, result.replayed) == ("violated", "ic3", True)


@pytest.mark.parametrize(("max_obligations", "warning_count"), [(0, 0), (1000, 1)])
def test_a_work_limit_decides_the_vacuity_warnings(write_spec, max_obligations, warning_count):
    body = "VARIABLE x\nInit == x = 0\nNext == x' = 1 - x\nResponse == x = 2 ~> x = 3"
    model = load_model(Request(write_spec(body, "INIT Init NEXT Next PROPERTY Response")))
    result = run_engine(model, "ic3", max_vacuity_obligations=max_obligations)
    assert (result.verdict, len(result.warnings)) == ("holds", warning_count)


LOCK = """
    CONSTANTS P, Special
    VARIABLES pc, free
    Init == pc = [p \\in P |-> "idle"] /\\ free = TRUE
    Step(p, from, to) == pc[p] = from /\\ pc' = [pc EXCEPT ![p] = to]
    Next == \\E p \\in P :
        \\/ Step(p, "idle", "won") /\\ (free \\/ p \\in Special) /\\ free' = FALSE
        \\/ Step(p, "won", "in") /\\ UNCHANGED free
        \\/ Step(p, "in", "idle") /\\ free' = TRUE
    Alone == \\A p, q \\in P : pc[p] = "in" /\\ pc[q] = "in" => p = q
    """


def load_lock_model(write_spec, special):
    config = f"INIT Init NEXT Next INVARIANT Alone CONSTANTS P = {{a, b, c, d, e}} Special = {special}"
    return load_model(Request(write_spec(LOCK, config)))


def test_derives_symmetric_lemmas_without_symmetry_declaration(write_spec, monkeypatch):
    system, generalize_calls = (
        Prover(load_lock_model(write_spec, "{}"), ProveOptions()).build_simulated_system(),
        [],
    )
    original = IC3._generalize_cube
    monkeypatch.setattr(IC3, "_generalize_cube", lambda *args: generalize_calls.append(1) or original(*args))
    proof = create_ic3(system).solve_system(ignore_progress)
    assert len(generate_cube_permutations(system)) == 4 and len(proof.lemmas) >= 3 * len(generalize_calls)


def test_false_symmetry_preserves_violation(write_spec, without_simulation):
    assert run_engine(load_lock_model(write_spec, "{d}"), "ic3").kind == "invariant"


def run_z3(script):
    context = z3.Context()
    output = z3.Z3_eval_smtlib2_string(context.ref(), script)
    return [line for line in output.splitlines() if line.endswith("sat") or "error" in line]


@pytest.mark.parametrize(("name", "proof_count"), [("Election", 1), ("Job", 2)])
def test_z3_accepts_certificate(models, tmp_path, name, proof_count):
    smtmc.prove(models / f"{name}.tla", engine="ic3", certificate=tmp_path / "proof.smt2")
    assert run_z3((tmp_path / "proof.smt2").read_text()) == ["unsat"] * 4 * proof_count


def test_a_certificate_covers_deeper_inductions_and_unbounded_integers(loop_spec, write_spec, tmp_path):
    smtmc.prove(loop_spec, engine="kind", certificate=tmp_path / "proof.smt2")
    assert run_z3((tmp_path / "proof.smt2").read_text()) == ["unsat"] * 6
    body = "VARIABLE x\nInit == x = 0\nNext == \\E k \\in Nat : x' = x + k\nPos == x >= 0"
    spec = write_spec(body, "INIT Init NEXT Next INVARIANT Pos CHECK_DEADLOCK FALSE", "Up")
    assert smtmc.prove(spec, certificate=tmp_path / "up.smt2").engine == "spacer"
    assert set(run_z3((tmp_path / "up.smt2").read_text())) == {"unsat"}


@pytest.mark.parametrize("name", ["Election", "Outbox", "RowLocks"])
def test_the_ground_invariant_is_inductive_and_true(models, tmp_path, monkeypatch, name):
    monkeypatch.setattr("smtmc.engines.proof.quantified.fixed_size._generate_candidates", lambda *_: ())
    module_path, config = tmp_path / "Found.tla", models / f"{name}.cfg"
    assert smtmc.prove(models / f"{name}.tla", emit_invariant=module_path).verdict == "holds"
    shared_options = {"config": config, "libraries": [models]}
    assert smtmc.prove(module_path, inductive="FoundInvariant", **shared_options).verdict == "holds"
    assert smtmc.bfs(module_path, invariants="FoundInvariant", **shared_options).verdict == "holds"


def test_writes_no_files_without_proof(counter, tmp_path):
    result = smtmc.prove(counter, certificate=tmp_path / "a.smt2", emit_invariant=tmp_path / "A.tla")
    assert (result.verdict, len(result.warnings)) == ("violated", 2)
    assert not list(tmp_path.glob("[aA].*"))
    assert smtmc.prove(counter, emit_invariant=tmp_path / "not a name.tla").kind == "usage"


def test_the_smt2_export_fails_first_at_the_step_of_the_bug(counter):
    script = smtmc.export(counter, format="smt2", bound=3).files[".smt2"].decode()
    assert run_z3(script) == ["unsat", "unsat", "unsat", "sat"]


def simulate_aiger(data, cycle_count):
    """Yield the maximum value of the output of the AIGER file `data` in each cycle."""
    header, _, rest = data.partition(b"\n")
    _, input_count, latch_count, _, gate_count = map(int, header.split()[1:])
    *lines, packed = rest.split(b"\n", latch_count + 1)
    *next_literals, output = map(int, lines)
    deltas, number, shift = [], 0, 0
    for byte in packed:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            deltas.append(number)
            number = shift = 0
    states = {(0,) * latch_count}
    for _ in range(cycle_count):
        outputs, previous_states, states = set(), states, set()
        for state in previous_states:
            for input_bits in range(1 << input_count):
                values = [0, *(input_bits >> bit & 1 for bit in range(input_count)), *state]
                for gate in range(gate_count):
                    high = 2 * len(values) - deltas[2 * gate]
                    low = high - deltas[2 * gate + 1]
                    values.append((values[high >> 1] ^ high) & (values[low >> 1] ^ low) & 1)
                outputs.add((values[output >> 1] ^ output) & 1)
                states.add(tuple((values[literal >> 1] ^ literal) & 1 for literal in next_literals))
        yield max(outputs)


@pytest.mark.parametrize(("limit", "expected"), [(3, [0, 0, 0, 1, 1]), (4, [0] * 5)])
def test_aiger_export_sets_output_at_violation_depth(counter, limit, expected):
    data = smtmc.export(counter, format="aiger", constants={"Limit": limit}).files[".aig"]
    assert list(simulate_aiger(data, 5)) == expected
