"""Formats SMT-LIB scripts, for any solver to check."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from smtmc.certificates.obligations import ObligationGraph, VerificationCondition
from smtmc.circuits.aig.graph import NO_OPERAND, TRUE_LITERAL, AndInverterGraph
from smtmc.result.text import escape_unprintable


class SmtProblem(NamedTuple):
    """`commands` that declare and assert, and then a `check-sat` under each query's own assertions."""

    commands: Sequence[str]
    queries: Mapping[str, Sequence[str]] = {}  # Keyed by the name to echo.
    comment: str = ""


def format_smtlib_script(comment: str, logic: str, problems: Sequence[SmtProblem]) -> str:
    """Return one script of independent `problems`. cvc5 accepts their `reset` without `--incremental`."""
    lines = _format_comment(comment)
    for index, problem in enumerate(problems):
        lines += ["(reset)"] * (index > 0)
        lines += (f"(set-logic {logic})", *_format_comment(problem.comment), *problem.commands)
        for name, assertions in problem.queries.items():
            query = [f'(echo "{name}")', *(f"(assert {term})" for term in assertions), "(check-sat)"]
            lines += ["(push 1)", *query, "(pop 1)"] if len(problem.queries) > 1 else query
    return "".join(f"{line}\n" for line in lines)


def _format_comment(text: str) -> list[str]:
    return [f"; {escape_unprintable(line)}" for line in text.split("\n") if text]


def format_literal(graph: AndInverterGraph, names: Mapping[int, str], literal: int) -> str:
    """Return `literal` as a term. Each gate that has no entry in `names`, by its node, is inlined."""
    if literal <= TRUE_LITERAL:
        return "true" if literal else "false"
    if name := names.get(literal >> 1):
        return f"(not {name})" if literal & 1 else name
    operands = [
        format_literal(graph, names, conjunct ^ (literal & 1))
        for conjunct in graph.split_conjuncts(literal & ~1)
    ]
    return f"({'or' if literal & 1 else 'and'} {' '.join(sorted(operands))})"


def build_smt_problem(
    obligation_graph: ObligationGraph, obligations: Sequence[VerificationCondition], comment: str = ""
) -> SmtProblem:
    """Return a query for each of `obligations`, which is `unsat` if that obligation is met."""
    graph = obligation_graph.graph
    nodes = graph.compute_cone(
        [
            literal
            for _, premises, refuted_literals in obligations
            for literal in (*premises, *refuted_literals)
        ]
    )
    names = {node: obligation_graph.names.get(node, f"g{node}") for node in nodes}

    def format_operands(literals: Sequence[int]) -> str:
        return " ".join([format_literal(graph, names, literal) for literal in literals])

    def format_definitions() -> Iterator[str]:
        for node, name in names.items():
            yield f"(declare-const {name} Bool)"
            if graph.left[node] != NO_OPERAND:
                yield f"(assert (= {name} (and {format_operands([graph.left[node], graph.right[node]])})))"

    queries = {
        name: (
            f"(and true true {format_operands(premises)})",
            f"(or false false {format_operands(refuted_literals)})",
        )
        for name, premises, refuted_literals in obligations
    }
    return SmtProblem(list(format_definitions()), queries, comment)
