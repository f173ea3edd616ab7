import random
import re
from dataclasses import replace

import pytest

import smtmc
from smtmc.engines.proof.quantified import fixed_size
from smtmc.engines.proof.quantified.inference import generate_invariants
from smtmc.engines.proof.quantified.instance_schedule import InstanceSchedule
from smtmc.engines.proof.quantified.language.lemma_text import format_lemma
from smtmc.engines.proof.quantified.language.lemmas import Lemma, list_variables, rename_variables
from smtmc.engines.proof.quantified.language.type_inference import TypeInference
from smtmc.engines.proof.quantified.language.vocabulary import build_vocabulary
from smtmc.engines.proof.quantified.learning.finite_system import FiniteSystem, format_type_conjuncts
from smtmc.engines.proof.quantified.learning.literal_table import LiteralTable, StateImage
from smtmc.engines.proof.quantified.learning.samples import SampleSet
from smtmc.engines.proof.quantified.tuning import TUNING
from smtmc.frontends.tla import load_model
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.bit_masks import get_bit_indices
from smtmc.model.errors import LimitError
from smtmc.model.request import Request
from smtmc.options import ProveOptions

VOTING = """
    CONSTANTS Node, Nil
    VARIABLES vote, leaders
    Majority == {S \\in SUBSET Node : 2 * Cardinality(S) > Cardinality(Node)}
    Init == vote = [n \\in Node |-> Nil] /\\ leaders = {}
    Vote(n, c) == vote[n] = Nil /\\ vote' = [vote EXCEPT ![n] = c] /\\ UNCHANGED leaders
    Win(c, Q) == (\\A n \\in Q : vote[n] = c) /\\ leaders' = leaders \\cup {c} /\\ UNCHANGED vote
    Next == \\E c \\in Node : (\\E n \\in Node : Vote(n, c)) \\/ \\E Q \\in Majority : Win(c, Q)
    Safe == \\A c, d \\in leaders : c = d
    """
TICKETS = """
    CONSTANTS Node, Nil
    VARIABLES held, next
    Init == held = {} /\\ next = 0
    Next == \\E n \\in Node : held' = held \\cup {[owner |-> n, number |-> next]} /\\ next' = next + 1
    Safe == \\A a, b \\in held : a.number = b.number => a = b
    """
RELAY = """
    CONSTANTS Node, Nil
    VARIABLES trusted, invited, members
    Init == trusted \\in SUBSET Node /\\ invited = [n \\in Node |-> {}] /\\ members = {}
    Next == \\E n, m \\in Node : UNCHANGED trusted /\\
        \\/ invited' = [invited EXCEPT ![n] = @ \\cup {m}] /\\ UNCHANGED members
        \\/ /\\ n \\in trusted /\\ m \\in invited[n] /\\ UNCHANGED invited
           /\\ members' = members \\cup {<<m, "new">>}
        \\/ <<m, "new">> \\in members /\\ members' = members \\cup {<<m, "full">>} /\\ UNCHANGED invited
    Safe == \\A m \\in Node : <<m, "full">> \\in members => \\E n \\in trusted : m \\in invited[n]
    """
STRUCTURES = """
    CONSTANTS Node, Nil
    VARIABLES log, job, seen, messages
    Quorums(S) == {Q \\in SUBSET S : 2 * Cardinality(Q) > Cardinality(S)}
    Init == log = <<>> /\\ job = Nil /\\ seen = [n \\in Node |-> -1] /\\ messages = {}
    Next == \\E n \\in Node :
        \\/ log' = Append(log, n) /\\ job' = [node |-> n] /\\ UNCHANGED <<seen, messages>>
        \\/ seen' = [seen EXCEPT ![n] = Len(log)] /\\ job' = Nil /\\ UNCHANGED <<log, messages>>
        \\/ \\E m \\in {[kind |-> "ask"], [kind |-> "tell", from |-> n, index |-> seen[n]]} :
            messages' = messages \\cup {m} /\\ UNCHANGED <<log, job, seen>>
    Safe == TRUE
    """
CONFIG = "INIT Init NEXT Next CONSTANTS Node = {a, b, c} Nil = Nil INVARIANT Safe"


def infer_first_invariant(path):
    return next(generate_invariants(ParametricSpec(Request(path)), TUNING.fixed_size_effort)).invariant


@pytest.fixture(autouse=True)
def limit_sampling(monkeypatch):
    monkeypatch.setattr(
        "smtmc.engines.proof.quantified.learning.sampling.TUNING", replace(TUNING, simulation_rounds=2)
    )


def test_a_quorum_protocol_is_proved_for_all_sizes_and_its_module_serves_other_sizes(write_spec, tmp_path):
    spec, module = write_spec(VOTING, CONFIG), tmp_path / "Found.tla"
    result = smtmc.prove(spec, all_sizes=True, emit_invariant=module)
    assert (result.verdict, result.engine) == ("holds", "first-order")
    assert re.findall(r"Lemma\d* ==\n +(.*)", module.read_text()) == [
        "\\A n \\in Node : n \\in leaders => \\E Q \\in Majority : \\A n1 \\in Q : vote[n1] = n"
    ]
    config = tmp_path / "Five.cfg"
    config.write_text(CONFIG.replace("a, b, c", "a, b, c, d, e"))
    assert smtmc.prove(module, config=config, inductive="FoundInvariant").verdict == "holds"


def test_the_module_of_a_fixed_size_proof_is_quantified_and_needs_no_constraint(write_spec, tmp_path):
    spec = write_spec(TICKETS + "Bound == next < 3", CONFIG + " CONSTRAINT Bound")
    module = tmp_path / "Found.tla"
    result = smtmc.prove(spec, emit_invariant=module)
    assert (result.verdict, result.warnings) == ("holds", ())
    assert "held \\in SUBSET [" in module.read_text()
    # The evaluator, like TLC, cannot enumerate Nat, so the lemma must range over the state.
    assert smtmc.bfs(module, config=spec.with_suffix(".cfg"), invariants="FoundInvariant").verdict == "holds"


def test_a_lemma_may_have_two_literals_under_an_existential_quantifier(write_spec):
    (lemma,) = infer_first_invariant(write_spec(RELAY, CONFIG)).lemmas.values()
    assert re.search(r"=> \\E n1 \\in Node : n1 \\in trusted /\\ n \\in invited\[n1\]$", lemma)


def test_a_protocol_that_fails_at_another_size_gets_no_invariant(write_spec):
    with pytest.raises(LimitError, match="fails on a small instance"):
        infer_first_invariant(write_spec(VOTING.replace("> Cardinality", ">= Cardinality"), CONFIG))


def test_lemmas_of_small_instances_prove_a_large_one_and_hide_no_deadlock(write_spec):
    request = Request(write_spec(VOTING, CONFIG), constants=(("Node", "{a, b, c, d}"),), deadlock=False)
    result = fixed_size.prove_with_lemmas(load_model(request), ProveOptions(request=request), lambda _: None)
    assert (result.verdict, [outcome.name for outcome in result.properties]) == ("holds", ["Safe"])
    request = replace(request, deadlock=True)
    result = fixed_size.prove_with_lemmas(load_model(request), ProveOptions(request=request), lambda _: None)
    assert (result.verdict, result.kind) == ("violated", "deadlock")


def test_the_types_and_the_text_of_random_lemmas_agree_with_the_evaluator(write_spec):
    instances = InstanceSchedule(
        ParametricSpec(Request(write_spec(STRUCTURES, CONFIG)))
    ).load_initial_instances()
    instance, inference, rng = instances[0], TypeInference(instances), random.Random(1)
    types = inference.infer_variable_types([other.walk_states for other in instances])
    assert format_type_conjuncts(instance.model, types)[:3] == [
        "log \\in Seq(Node)",
        "job \\in [node : Node] \\cup {Nil}",
        "seen \\in [Node -> Nat \\cup {-1}]",
    ]
    system = FiniteSystem(
        instance, types, build_vocabulary(instance, inference, types, with_definitions=True), 10**6
    )
    table, layout, checked_count = LiteralTable(system), system.circuit.layout, 0
    states = [state for state in instance.walk_states if layout.pack_state(state)]
    for _ in range(500):
        source_state, state = rng.choices(states, k=2)
        source_values, values = (
            system.evaluate_state(layout.pack_state(entry)) for entry in (source_state, state)
        )
        image = StateImage(table, system, source_values, table.identity)
        literals = [
            table.get_single(
                rng.choice(get_bit_indices(table.select_singles(image.singles, cost))), image.singles
            )
            for cost in rng.choices([1, 1, 2], k=2)
        ]
        literals += [
            table.get_pair(rng.randrange(image.pairs.true_atoms.bit_length()), image.pairs)
        ] * rng.randrange(2)
        numbers = list_variables(*literals)
        images = {number: index for index, number in enumerate(numbers)}
        sorts = tuple(table.elements[number][0] for number in numbers)
        lemma = Lemma(sorts, tuple(rename_variables(literal, images) for literal in literals))
        assert not SampleSet(system, source_values[:, None]).admits_lemma(lemma)
        if "\\in Nat" not in (text := format_lemma(lemma, instance)):
            holds = instance.evaluator.evaluate_predicate(instance.lower_expression(text), state)
            assert holds == SampleSet(system, values[:, None]).admits_lemma(lemma), text
            checked_count += 1
    assert checked_count > 20
