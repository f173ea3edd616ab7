"""Finds the conjunct that makes a formula false."""

from dataclasses import dataclass, field

from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import SmtmcError, SourceLocation
from smtmc.model.terms import And, Bind, Call, Foreign, If, Named, Op, Or, Symbol, Term
from smtmc.model.values import State, Value


@dataclass
class FailureLocation:
    """The innermost false conjunct, its enclosing definition, and the values of its bound variables."""

    may_stutter: bool  # The next disjunction is the `[A]_v` of a step property; the failure is in A.
    location: SourceLocation | None = None
    definition: str = ""
    is_conjunct: bool = False
    cause: str = ""
    values: list[str] = field(default_factory=list)

    def describe_failure(self, name: str) -> str:
        """Return a clause to follow "`name` is violated", or "" if there is nothing to add."""
        if self.cause:
            return f": {self.cause}"
        if not (self.is_conjunct or self.values):
            return ""
        subject = "the conjunct" if self.is_conjunct else "the formula"
        subject += f" of {self.definition}" if self.definition not in ("", name) else ""
        subject += f" at line {self.location.line}, column {self.location.column}" if self.location else ""
        return f": {subject} is false" + (f" for {', '.join(self.values)}" if self.values else "")


def locate_false_conjunct(
    evaluator: Evaluator, formula: Term, state: State | None, successor: State | None
) -> FailureLocation:
    failure = FailureLocation(may_stutter=successor is not None)
    bindings: dict[Symbol, Value] = {}

    def is_false(term: Term) -> bool:
        return not evaluator.evaluate_predicate(term, state, successor, bindings)

    def evaluate_subterm(term: Term) -> Value:
        return evaluator.evaluate_term(term, state, successor, bindings)

    def find_false_subterm(term: Term) -> Term | None:
        match term:
            case And(parts):
                failure.is_conjunct |= len(parts) > 1
                return next(filter(is_false, parts), None)
            case Or((action, _)) if failure.may_stutter:
                failure.may_stutter = False
                return action
            case If(test, then, otherwise):
                return otherwise if is_false(test) else then
            case Named(name, _, body):
                failure.definition = name
                return body
            case Call(definition, args):
                bindings.update(zip(definition.params, [evaluate_subterm(arg) for arg in args], strict=True))
                failure.definition = definition.name or failure.definition
                return None if definition.is_recursive else definition.body
            case Foreign(_, args, _, explain) if explain and (cause := explain(*map(evaluate_subterm, args))):
                failure.cause, failure.location = cause.message, cause.location or failure.location
            case Bind("forall", symbol, domain, body):
                bindings[symbol] = evaluate_subterm(Bind("choose", symbol, domain, Op("not", (body,))))
                failure.values.append(
                    f"{symbol.name} = {evaluator.model.order.format_value(bindings[symbol])}"
                )
                return body
        return None

    term: Term | None = formula
    while term:
        failure.location = term.location or failure.location
        try:
            term = find_false_subterm(term) if not term.dependencies.effects else None
        except SmtmcError:
            break
    return failure
