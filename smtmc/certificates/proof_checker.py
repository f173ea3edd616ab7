"""Re-checks a proof, describes its scope, and writes its certificate and invariant files."""

from collections.abc import Sequence
from dataclasses import replace

from smtmc.certificates import invariant_module
from smtmc.certificates.obligations import (
    recheck_proof,
)
from smtmc.certificates.smtlib import SmtProblem, build_smt_problem, format_smtlib_script
from smtmc.circuits.system.transition_system import InductiveProof, TransitionSystem
from smtmc.invariants.houdini import minimize_invariant
from smtmc.model.model import Check, Model
from smtmc.options import ProveOptions
from smtmc.result.result import Result

CONSTRAINT_WARNING = (
    f"{invariant_module.INVARIANT_NAME} is inductive within the constraints, which --inductive ignores"
)


def add_lemma_checks(model: Model, options: ProveOptions) -> Model:
    """Return `model` with each of `options.lemmas` as one more invariant to prove."""
    invariant_names = {check.name for check in model.get_checks("invariant")}
    names = [name for name in dict.fromkeys(options.lemmas) if name not in invariant_names]
    return replace(
        model, checks=(*model.checks, *(Check("invariant", name, model.predicates[name]) for name in names))
    )


def select_assumed_checks(checks: Sequence[Check], options: ProveOptions) -> list[Check]:
    """Return the `checks` that induction may assume. An emitted invariant can refer only to named ones."""
    state_checks = [check for check in checks if check.kind in ("invariant", "reach")]
    return [
        check
        for check in state_checks
        if not options.emit_invariant or invariant_module.is_named_check(check)
    ]


def format_proof_message(model: Model) -> str:
    return f"proved for behaviours of any length{_format_scope(model)}"


def _format_scope(model: Model) -> str:
    """Return the lines of a proof's message that list the constants and constraints of `model`."""
    lines = [", ".join(f"{name} = {text}" for name, text in model.constants.items())]
    lines = [f"for the constants {line}" for line in lines if line]
    for keyword, terms in ("CONSTRAINT", model.constraints), ("ACTION_CONSTRAINT", model.action_constraints):
        names = ", ".join(filter(None, map(invariant_module.get_definition_name, terms)))
        lines += [f"within the {keyword} {names}".rstrip()] * bool(terms)
    return "".join(f"\n{line}" for line in lines)


def format_certificate(model: Model, problems: Sequence[SmtProblem], logic: str) -> bytes:
    heading = (
        f"The proof of {model.name}{_format_scope(model)}\nIt is valid if every check-sat answers unsat."
    )
    return format_smtlib_script(heading, logic, problems).encode()


class ProofChecker:
    """Re-checks the proofs of one engine, of which the first must be the safety proof."""

    def __init__(self, model: Model, options: ProveOptions, engine: str) -> None:
        self._model, self._options, self._engine = model, options, engine
        self.k = 0
        self._problems: list[SmtProblem] = []
        self._files: dict[str, bytes] = {}
        self._warnings: list[str] = []

    @property
    def has_proof(self) -> bool:
        return self.k > 0

    def check_proof(self, system: TransitionSystem, proof: InductiveProof, checks: Sequence[Check]) -> None:
        """Raise `InternalError` unless `proof` is valid for `system`, which has the unreduced circuit."""
        if not self.has_proof and self._options.emit_invariant:
            proof = self._emit_invariant(system, proof, checks, self._options.emit_invariant.stem)
        obligation_graph, conditions = recheck_proof(system, proof, self._options.solver, self._engine)
        if self._options.certificate:
            names = ", ".join(dict.fromkeys(check.name for check in checks)) or "no evaluation fails"
            heading = f"Part of the proof of: {names}"
            self._problems += [
                build_smt_problem(obligation_graph, [condition], heading) for condition in conditions
            ]
        self.k = max(self.k, proof.k)

    def _emit_invariant(
        self, system: TransitionSystem, proof: InductiveProof, checks: Sequence[Check], module_name: str
    ) -> InductiveProof:
        model = self._model
        if proof.k > 1:
            self._warnings.append(f"k = {proof.k} gives no invariant to write; use --engine ic3")
            return proof
        proof = InductiveProof(minimize_invariant(system, proof.lemmas))
        assumed = [
            "~" * (check.kind == "reach") + check.name
            for check in select_assumed_checks(checks, self._options)
        ]
        self._files[".tla"] = invariant_module.format_invariant_module(
            module_name, model, system, proof.lemmas, assumed
        ).encode()
        if model.constraints or model.action_constraints:
            self._warnings.append(CONSTRAINT_WARNING)
        return proof

    def attach_files(self, result: Result) -> Result:
        files = self._files | (
            {".smt2": format_certificate(self._model, self._problems, "QF_UF")} if self._problems else {}
        )
        return replace(result, files=files, warnings=(*result.warnings, *self._warnings))
