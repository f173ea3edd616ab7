"""Compares the first-order encoding with the evaluator, on seeded terms, states and sizes.

The sorts stay uninterpreted. Hypotheses pin the constants and the state, and Z3 then has to agree with the
evaluator, or at worst to allow both answers where its model has too few sets.
"""

import itertools
import random
import re
from collections import Counter
from dataclasses import replace

import pytest

from smtmc.evaluator.evaluator import Evaluator
from smtmc.first_order import logic
from smtmc.first_order.checker import InductionChecker
from smtmc.first_order.encoding.actions import ActionEncoding
from smtmc.first_order.encoding.values import encode_equality
from smtmc.first_order.solver import Attempt
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.conjuncts import split_conjuncts
from smtmc.model.errors import EvaluationError
from smtmc.model.request import Request

SPEC = r"""
    CONSTANTS Node, Quorum, Ballot, N, Nil, n1, n2, n3, n4
    VARIABLES owner, term, up, votes, messages, log, bag
    Message == [type : {"ask"}, from : Node] \cup [type : {"tell", "retell"}, from : Node, ballot : Nat]
    TypeOK == /\ owner \in Node \cup {Nil} /\ term \in [Node -> Int] /\ up \subseteq Node
              /\ votes \in [Node -> SUBSET Node] /\ messages \subseteq Message /\ log \in Seq(Node)
    Init == /\ owner = Nil /\ term = [n \in Node |-> 0] /\ up = {} /\ votes = [n \in Node |-> {}]
            /\ messages = {} /\ log = <<>> /\ \E n \in Node : bag \in {<<>>, n :> 1}
    Next == UNCHANGED <<owner, term, up, votes, messages, log, bag>>
    Named == {ELEMENTS}
    """
# By type, the templates of its terms. `$type` is a subterm, and `@type` binds a name for the rest.
GRAMMAR = {
    "bool": r"""$node \in up; $int < $int; $node = owner; $nodes = $nodes; $node \in $nodes; $int \in $ints
        $bool /\ $bool; $bool \/ $bool; $bool => $bool; ~$bool; $bool <=> $bool; $int = $int; $int <= $int
        $nodes \subseteq $nodes; $ints \subseteq $ints; $seq = $seq; $function = $function; $record = $record
        \A @node \in $nodes : $bool; \E @node \in $nodes : $bool; \E @int \in $ints : $bool; $any = $any
        \A @record \in $records : $bool; \E @nodes \in Quorum : $bool; \A @nodes \in SUBSET $nodes : $bool
        $nodes \in Quorum; $record \in $records; $records \subseteq Message; $seq \in Seq($nodes)
        $function \in [$nodes -> $ints]; 2 * Cardinality($nodes) > Cardinality(Node); $any \in $nodes
        Cardinality($nodes) <= 1; Cardinality($ints) = 2; Cardinality($records) >= 2; $any \in Nat
        <<$node, $int>> \in $nodes \X $ints; $record.type = "tell"; <<$nodes, $int>> \in Quorum \X Ballot
        $seq = [@int \in 1..$int |-> $node]; $any \in {$int, $any}; <<$any, $int>> = <<$any, $int>>""",
    "int": r"""0; 1; 2; N; term[$node]; Len(log); $int + $int; $int - $int; 2 * $int; $int % N; $int \div 2
        $int % 3; Cardinality($nodes); Cardinality($ints); Len($seq); $record.ballot; $function[$node]
        IF $bool THEN $int ELSE $int; CASE $bool -> $int [] $bool -> $int; Cardinality($nodes \cup {$node})
        Cardinality($nodes \ {$node}); CHOOSE @int \in $ints : $bool""",
    "node": r"""n1; LAST; owner; n1; LAST; $record.from; $seq[$int]; Head($seq)
        IF $bool THEN $node ELSE $node; CHOOSE @node \in $nodes : $bool""",
    "any": r"""owner; Nil; "ask"; n1; 1; TRUE; $node; $int; $nodes; $record; $seq
        IF $bool THEN $any ELSE $any""",
    "nodes": r"""Node; up; {}; votes[n1]; DOMAIN bag; up; votes[$node]; {$node, $node}; $nodes \cup $nodes
        $nodes \cap $nodes; $nodes \ $nodes; {@node \in $nodes : $bool}; {m.from : m \in $records}
        UNION {votes[v] : v \in $nodes}; DOMAIN $function; IF $bool THEN $nodes ELSE $nodes; UNION Quorum
        [votes EXCEPT ![$node] = @ \cup $nodes][$node]""",
    "ints": r"""Ballot; 0..N; {1, 2}; {}; DOMAIN log; Ballot; $int..$int; {$int, $int}; $ints \cup $ints
        $ints \ $ints; {term[v] : v \in $nodes}; {@int \in $ints : $bool}; DOMAIN $seq""",
    "record": r"""[type |-> "ask", from |-> n1]; [type |-> "tell", from |-> LAST, ballot |-> N]
        [type |-> "ask", from |-> $node]; [type |-> "tell", from |-> $node, ballot |-> $int]
        [$record EXCEPT !.ballot = $int]; IF $bool THEN $record ELSE $record""",
    "records": r"""messages; messages; $records \cup {$record}; $records \ {$record}
        {@record \in $records : $bool}; [type : {"ask"}, from : $nodes]""",
    "seq": r"""log; <<>>; <<n1>>; log; Append($seq, $node); Tail($seq); $seq \o $seq; SubSeq($seq, $int, $int)
        [$seq EXCEPT ![$int] = $node]; IF $bool THEN $seq ELSE $seq""",
    "function": r"""term; bag; term; [@node \in $nodes |-> $int]; [$function EXCEPT ![$node] = @ + $int]
        ($node :> $int) @@ $function; IF $bool THEN $function ELSE $function""",
    "action": r"""$bool /\ owner' = $node /\ up' = $nodes /\ log' = log; $action \/ $action
        owner' \in $nodes /\ up' = up \cup {owner'} /\ log' = $seq; \E @node \in $nodes : $action
        up' \subseteq $nodes /\ owner' = Nil /\ log' = $seq /\ $node \in up'; \E @nodes \in Quorum : $action
        IF $bool THEN $action ELSE $action; \E @record \in $records : $bool /\ $action
        $action /\ owner' # $node""",
}
TEMPLATES = {name: [part.strip() for part in re.split("[;\n]", text)] for name, text in GRAMMAR.items()}
WORK = Attempt(30_000)


def generate_term(generator, type_name, depth, bound_names=(), counter=None):
    counter = counter or itertools.count()
    names = [name for name in bound_names if name.rstrip("0123456789") == type_name]
    if names and generator.random() < 0.6:
        return generator.choice(names)
    templates = TEMPLATES[type_name]
    if depth <= 0:
        templates = [text for text in templates if "$" not in text] or templates[:3:2]
    scope = list(bound_names)
    pending_names = []

    def expand(match):
        if match[1] == "@":
            pending_names.append(f"{match[2]}{next(counter)}")
            return pending_names[-1]
        text = generate_term(generator, match[2], depth - generator.randint(1, 2), scope, counter)
        # The first subterm after a binder is its domain.
        scope.extend(pending_names)
        pending_names.clear()
        return f"({text})"

    template = re.sub(r"\b[vm]\b", f"bound{next(counter)}", generator.choice(templates))
    return re.sub(r"([$@])([a-z]+)", expand, template)


class PinnedState:
    """A random instance and state, as values for the evaluator and as hypotheses for the encoding."""

    def __init__(self, write_spec, size, generator):
        nodes = [f"n{index}" for index in range(1, size + 1)]

        def choose_subset(elements):
            return "{" + ", ".join(str(element) for element in elements if generator.getrandbits(1)) + "}"

        def build_function(keys, choose_value):
            return " @@ ".join(f"{key} :> {choose_value()}" for key in keys) or "<<>>"

        records = [f'[type |-> "ask", from |-> {node}]' for node in nodes[:2]]
        records += [
            f'[type |-> "tell", from |-> {generator.choice(nodes)}, ballot |-> {b}]' for b in range(3)
        ]
        constants = {
            "Node": "{" + ", ".join(nodes) + "}",
            "Quorum": f"{{{{{nodes[-1]}}}, {choose_subset(nodes)}, {choose_subset(nodes)}}}",
            "Ballot": f"{{{generator.randrange(4)}, {generator.randrange(4)}}}",
            "N": generator.randrange(4),
        }
        variables = {
            "owner": generator.choice([*nodes, "Nil"]),
            "term": build_function(nodes, lambda: generator.randrange(3)),
            "up": choose_subset(nodes),
            "votes": build_function(nodes, lambda: choose_subset(nodes)),
            "messages": choose_subset(records),
            "log": f"<<{', '.join(generator.choices(nodes, k=generator.randrange(4)))}>>",
            "bag": build_function(generator.sample(nodes, generator.randint(0, size)), lambda: 1),
        }
        settings = " ".join(f"{name} = {value}" for name, value in constants.items())
        path = write_spec(
            SPEC.replace("ELEMENTS", ", ".join(nodes)),
            f"CONSTANTS {settings} Nil = Nil n1 = n1 n2 = n2 n3 = n3 n4 = n4 INIT Init NEXT Next",
        )
        self.last_node = nodes[-1]
        self.spec = spec = ParametricSpec(Request(path, predicates=("Named", "TypeOK")))
        types = [conjunct.term for conjunct in split_conjuncts("", spec.model.predicates["TypeOK"])]
        self.checker = InductionChecker(spec.model, spec.parameters, types)
        self.system, self.evaluator = self.checker.system, Evaluator(spec.model)
        self.bindings = {constant.symbol: constant.value for constant in spec.parameters.constants}
        assert len(self.bindings) == len(constants)
        self.state = tuple(self.evaluate(spec.lower_expression(text), None) for text in variables.values())
        self.hypotheses = list(self.system.assumptions)
        for name, text in (constants | variables).items():
            self.hypotheses += self.system.encode_formula(
                spec.lower_expression(f"{name} = ({text})"), self.system.state
            )

    def evaluate(self, term, state):
        return self.evaluator.evaluate_term(term, state, bindings=self.bindings)

    def generate_text(self, generator, type_name, depth):
        return generate_term(generator, type_name, depth).replace("LAST", self.last_node)

    def is_refuted(self, *formulas):
        return self.checker.solver.solve([*self.hypotheses, *formulas], (), WORK).status == "unsat"


def compare_predicate(pinned, text):
    """Fail if the encoding excludes what the evaluator does. Return how exactly it matches."""
    term, encoder = pinned.spec.lower_expression(text), pinned.system.encoder
    value, failure = encoder.encode_predicate(term, encoder.create_frame(pinned.system.state))
    try:
        expected = logic.make_truth(pinned.evaluate(term, pinned.state))
    except EvaluationError:
        assert not pinned.is_refuted(failure), text
        return "error"
    is_correct = logic.make_or(failure, logic.make_equal(value, expected))
    assert not pinned.is_refuted(is_correct), text
    # This is the form that obligations use.
    holds = logic.conjoin(pinned.system.encode_formula(term, pinned.system.state))
    assert not pinned.is_refuted(logic.make_or(failure, logic.make_equal(holds, expected))), text
    is_exact = pinned.is_refuted(logic.make_or(failure, logic.make_not(is_correct)))
    return "exact" if is_exact else "inexact"


def compare_action(pinned, text):
    """Fail if the encoding loses a step or an error of the action `text`. Return how exactly it matches."""
    text = f"({text}) /\\ UNCHANGED <<term, votes, messages, bag>>"
    system, encoder = pinned.system, pinned.system.encoder
    frame = encoder.create_frame(system.state)
    action = ActionEncoding(encoder, pinned.spec.lower_expression(text), "", frame, len(system.state))
    failure = logic.disjoin(branch.guard for branch in action.failures)
    model, (term,) = pinned.spec.instantiate({}, [text])
    try:
        successors = list(
            dict.fromkeys(Evaluator(replace(model, next=term)).generate_successors(pinned.state))
        )
    except EvaluationError:
        assert not pinned.is_refuted(failure), text
        return "error"

    def encode_step(branch, successor):
        return logic.conjoin(
            encode_equality(branch.assignments[index], encoder.constants.encode_value(successor[index]))
            for index in (0, 2, 5)
        )

    for successor in successors[:3]:
        steps = [logic.make_and(branch.guard, encode_step(branch, successor)) for branch in action.branches]
        assert not pinned.is_refuted(logic.make_or(failure, *steps)), text
    other_steps = [
        logic.make_and(branch.guard, *(logic.make_not(encode_step(branch, state)) for state in successors))
        for branch in action.branches
    ]
    return "exact" if pinned.is_refuted(logic.disjoin(other_steps)) else "inexact"


def compare_terms(write_spec, size, seed, predicate_count, action_count):
    generator = random.Random(f"{size} {seed}")
    pinned = PinnedState(write_spec, size, generator)
    texts = [(compare_predicate, pinned.generate_text(generator, "bool", 4)) for _ in range(predicate_count)]
    texts += [(compare_action, pinned.generate_text(generator, "action", 3)) for _ in range(action_count)]
    return Counter(compare(pinned, text) for compare, text in texts)


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_encoding_agrees_with_evaluator(write_spec, size):
    counts = compare_terms(write_spec, size, seed=0, predicate_count=16, action_count=3)
    assert counts["exact"] >= 8
    assert counts["inexact"] <= 6
