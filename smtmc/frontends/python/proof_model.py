"""Builds a `Model` from function proofs: an initial state for each call, no steps, and an invariant each."""

import itertools
import reprlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

from smtmc.frontends.python.foreign_terms import translate_predicate_result
from smtmc.frontends.python.modeling.codec import Codec
from smtmc.frontends.python.modeling.domains import get_annotation
from smtmc.frontends.python.modeling.proofs import FunctionProof
from smtmc.frontends.python.modeling.sources import (
    describe_exception,
    get_parameters,
    locate_exception,
    locate_function,
)
from smtmc.frontends.python.modeling.truthiness import check_body_runs, is_truth_value
from smtmc.frontends.python.proof_domains import Domain, build_domain, include_default
from smtmc.frontends.python.translation.core.shapes import UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import PythonValue
from smtmc.frontends.python.translation.prelude.arguments import Builder
from smtmc.frontends.python.translation.translator import Translator, translate_to_fixed_point
from smtmc.frontends.python.tuning import TUNING
from smtmc.model.errors import (
    ConfigError,
    EvaluationError,
    InternalError,
    LimitError,
    SmtmcError,
    SourceLocation,
)
from smtmc.model.membership import build_membership
from smtmc.model.model import Check, Model
from smtmc.model.terms import And, Assign, Const, Foreign, If, Or, Pick, Term, Var, Variable, make_op
from smtmc.model.values import FALSE, TRUE, Value, make_boolean

_FUNCTION, _ARGUMENTS = Variable("function", 0), Variable("arguments", 1)


def build_proof_model(name: str, proofs: Sequence[FunctionProof], refusal: SmtmcError | None = None) -> Model:
    """With `refusal`, no proof is translated, for that reason."""
    codec = Codec()
    translations = [_build_proof(codec, proof, refusal) for proof in proofs]
    return Model(
        name,
        (_FUNCTION, _ARGUMENTS),
        Or(tuple(init for init, _ in translations)),
        Const(FALSE),
        checks=tuple(check for _, check in translations),
        order=codec.order,
    )


class UntranslatedProof(NamedTuple):
    """`choice` picks the arguments of a call, and `find_failure` runs it."""

    check: Check
    choice: Pick
    find_failure: Callable[[Value], SmtmcError | None]
    refusal: SmtmcError


def split_proofs(model: Model) -> tuple[Model, list[UntranslatedProof]]:
    """Return `model` without its untranslated function proofs, and those."""
    if model.variables != (_FUNCTION, _ARGUMENTS) or not isinstance(model.init, Or):
        return model, []
    inits, checks, untranslated = [], [], []
    for init, check in zip(model.init.args, model.checks, strict=True):
        match init, check.term:
            case And((_, Pick() as choice)), If(
                _, Foreign(_ProofCall(refusal=SmtmcError() as refusal) as call)
            ):
                untranslated.append(UntranslatedProof(check, choice, call.find_failure, refusal))
            case _:
                inits.append(init)
                checks.append(check)
    return replace(model, init=Or(tuple(inits)), checks=tuple(checks)), untranslated


def _build_proof(codec: Codec, proof: FunctionProof, refusal: SmtmcError | None) -> tuple[Term, Check]:
    """Loops give the smallest terms as folds, but only unrolled ones can handle mutable objects."""
    for unrolls_loops in () if refusal else (False, True):
        try:
            translate = partial(_translate_proof, proof, unrolls_loops, None)
            return translate_to_fixed_point(codec, translate, proof.unwind)
        except UntranslatableError as error:
            refusal = error
    return translate_to_fixed_point(codec, partial(_translate_proof, proof, False, refusal))


def _build_domains(proof: FunctionProof, execution: Translator) -> dict[str, Domain]:
    location, parameters = locate_function(proof.function), get_parameters(proof.function)
    if any(parameter.kind > parameter.POSITIONAL_OR_KEYWORD for parameter in parameters.values()):
        raise ConfigError(f"the proof {proof.name} should take only positional parameters", location)
    check_body_runs(proof.function, f"the proof {proof.name}")
    domains = {}
    for name, parameter in parameters.items():
        subject = f"{name}, a parameter of {proof.name},"
        domain = build_domain(execution, get_annotation(proof.function, name, location), subject, location)
        domains[name] = include_default(execution, domain, parameter.default)
    return domains


def _translate_proof(
    proof: FunctionProof, unrolls_loops: bool, refusal: SmtmcError | None, execution: Translator
) -> tuple[Term, Check]:
    """Return the initial predicate for the calls of `proof`, and the check that none of them fails."""
    domains, arguments, location = (
        _build_domains(proof, execution),
        Var(_ARGUMENTS),
        locate_function(proof.function),
    )
    builders = {name: domain.build for name, domain in domains.items()}
    if unrolls_loops:
        execution.max_argument_length = max((domain.max_length for domain in domains.values()), default=0)
    failure_condition = execution.factory.false
    if not refusal:
        args = [
            execution.wrap_term(execution.factory.make_op("apply", arguments, name), domain.shape)
            for name, domain in domains.items()
        ]
        failure_condition = execution.translate_function(
            proof.function,
            args,
            partial(execution.dispatch_on_types, partial(_fail_if_false, execution)),
            tuple(builders.values()),
        )[1]
    calls = (
        make_op("records", Const(tuple(domains)), *(domain.elements for domain in domains.values()))
        if domains
        else Const(frozenset([()]))
    )
    target = Var(_ARGUMENTS, primed=True)
    init = And(
        (
            Assign(Var(_FUNCTION, primed=True), Const(proof.name)),
            Pick(target, calls, build_membership(target, calls)),
        )
    )
    call = _ProofCall(proof, execution.codec, builders, execution.unwound_loops, refusal)
    condition = Foreign(
        call,
        (arguments, failure_condition),
        None if refusal else execution.factory.make_not(failure_condition),
        call.find_failure,
        location=location,
    )
    return init, Check(
        "invariant",
        proof.name,
        If(make_op("same", Var(_FUNCTION), Const(proof.name)), condition, Const(TRUE)),
    )


def _fail_if_false(execution: Translator, result: PythonValue) -> None:
    if result is not None:
        condition = execution.convert_to_term(translate_predicate_result(execution, result))
        execution.fail_if(execution.factory.make_not(condition), AssertionError)


class _ProofCall:
    """Runs a proof under CPython to confirm the outcome that its translation predicts."""

    def __init__(
        self,
        proof: FunctionProof,
        codec: Codec,
        builders: dict[str, Builder],
        unwound_loops: list[SourceLocation | None],
        refusal: SmtmcError | None,
    ) -> None:
        self._proof, self._codec, self._builders, self._unwound_loops = proof, codec, builders, unwound_loops
        self.__name__, self.refusal = proof.name, refusal

    def __call__(self, arguments: Value, is_failure_predicted: Value) -> Value:
        error = self.find_failure(arguments, is_failure_predicted)
        if is_failure_predicted and not error and self._unwound_loops:
            raise LimitError(
                f"{self._format_call(arguments)} exceeds {self._proof.unwind} iterations of a loop; "
                "raise the bound with @smtmc.proof(unwind=N)",
                next(filter(None, self._unwound_loops), locate_function(self._proof.function)),
            )
        if is_failure_predicted and not error:
            raise InternalError(
                f"the translation and CPython disagree on {self._format_call(arguments)}",
                locate_function(self._proof.function),
            )
        return make_boolean(not error)

    def find_failure(self, arguments: Value, is_failure_predicted: Value = FALSE) -> SmtmcError | None:
        """Return the error of the call with `arguments`, or None if it passes or exceeds the line limit."""
        args = [self._build_argument(arguments, name) for name in self._builders]
        tracer = sys.gettrace()
        try:
            if is_failure_predicted and self._unwound_loops:
                sys.settrace(_create_line_limiter())
            result = self._proof.function(*args)
            if result is not None and is_truth_value(result) and not result:
                message = f"{self._format_call(arguments)} returns {reprlib.repr(result)}"
                return EvaluationError(message, locate_function(self._proof.function))
        except _LineLimitError:
            return None
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return EvaluationError(
                f"{self._format_call(arguments)} raises {describe_exception(error)}", locate_exception(error)
            )
        finally:
            sys.settrace(tracer)
        if not is_truth_value(result):
            raise ConfigError(
                f"{self._format_call(arguments)} returns an iterator, a function or a collection of Booleans,"
                " which is always true; assert each condition",
                locate_function(self._proof.function),
            )
        return None

    def _build_argument(self, arguments: Value, name: str) -> Any:
        value, build = self._codec.decode_value(arguments[name]), self._builders[name]
        return build(value) if build else value

    def _format_call(self, arguments: Value) -> str:
        args = (
            f"{name}={self._build_argument(arguments, name)!r}"
            if build
            else f"{name}={self._codec.order.format_value(arguments[name])}"
            for name, build in self._builders.items()
        )
        return f"{self._proof.name}({', '.join(args)})"


class _LineLimitError(BaseException):
    pass


def _create_line_limiter() -> Callable[[FrameType, str, Any], Any]:
    line_counter = itertools.count()

    def count_line(frame: FrameType, event: str, arg: Any) -> Any:
        if next(line_counter) > TUNING.max_traced_lines:
            raise _LineLimitError
        return count_line

    return count_line
