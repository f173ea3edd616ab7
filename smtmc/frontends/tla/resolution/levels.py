"""Checks the level of each expression of a module, as SANY does, whether or not the configuration uses it.

A definition is summarized once, with its parameters at constant level. A call substitutes into the summary.
"""

from collections.abc import Iterable, Mapping, Sequence

from smtmc.frontends.tla.parsing.syntax import (
    Binder,
    Declaration,
    Entity,
    Expression,
    Imported,
    Instance,
    Label,
    Let,
    LevelSummary,
    Local,
    Operator,
    Parameter,
    Primitive,
    Statement,
    Unit,
    Update,
    Use,
    get_origin,
)
from smtmc.frontends.tla.resolution.scopes import Binding, Closure
from smtmc.model.errors import ParseError, SourceLocation

CONSTANT, STATE, ACTION, TEMPORAL = range(4)
LEVEL_NAMES = ("a constant expression", "an expression over one state", "an action", "a temporal formula")

# The level of each modal operator, and the maximum level of each of its operands.
_MODAL_LEVELS = {
    **dict.fromkeys(("'", "UNCHANGED"), (ACTION, (STATE,))),
    **dict.fromkeys(("$stutter", "$change"), (ACTION, (ACTION, STATE))),
    **dict.fromkeys(("[]", "<>"), (TEMPORAL, (TEMPORAL,))),
    **dict.fromkeys(("~>", "-+->"), (TEMPORAL, (TEMPORAL, TEMPORAL))),
    **dict.fromkeys(("WF_", "SF_"), (TEMPORAL, (STATE, ACTION))),
    "ENABLED": (STATE, (ACTION,)),
    "\\cdot": (ACTION, (ACTION, ACTION)),
}
_PRIME_BINDING_OPERATORS = frozenset({"ENABLED", "WF_", "SF_", "\\cdot"})
_CONNECTIVES = frozenset({"/\\", "\\/", "$and", "$or", "=>", "<=>"})
_TEMPORAL_OPERAND_OPERATORS = _CONNECTIVES | {
    "~",
    "$if",
    "$case",
    "$arm",
    "$record",
    "TLCEval",
    "TLCCache",
    "Print",
}
# For operators whose level depends on only some operands, the indices of those operands.
_RELEVANT_OPERANDS = {
    **dict.fromkeys(("PrintT", "TLCGet", "TLCSet", "TLCGetOrDefault", "TLCModelValue", "TLCFP"), ()),
    **dict.fromkeys(("Assert", "TLCCache"), (0,)),
    "Print": (1,),
}
_STEP_FORMS = {"[]": ("$stutter", "[][A]_v"), "<>": ("$change", "<><<A>>_v")}


def check_units(units: Iterable[Unit]) -> None:
    """Raise `ParseError` at the first level error in `units`, which must be resolved."""
    for unit in units:
        match unit.unit if isinstance(unit, Local) else unit:
            case Operator() as operator:
                summarize_operator(operator)
            case Instance() as instance:
                _summarize_instance(instance)
            case Statement(kind, definition):
                if summarize_operator(definition).level > CONSTANT and kind != "theorem":
                    raise ParseError(
                        "an assumption cannot depend on variables; list it under INVARIANT instead",
                        definition.location,
                    )


def get_level(binding: Binding) -> int:
    """Return the level of the expression in `binding`, treating each parameter as a constant."""
    match binding.target if isinstance(binding, Closure) else None:
        case Declaration():
            return STATE
        case Operator() | Use() | Binder() | Update() | Let() | Label() as node:
            return summarize_expression(node).level
    return CONSTANT


def summarize_operator(operator: Operator) -> LevelSummary:
    if operator.levels is None:
        # A recursive call sees this lower bound.
        operator.levels = LevelSummary(dependencies=frozenset(operator.params))
        operator.levels = summarize_expression(operator.body)
    return operator.levels


def summarize_expression(node: Expression) -> LevelSummary:
    match node:
        case Use(entity=entity) if entity:
            return _summarize_call(node, entity, [summarize_expression(arg) for arg in node.args])
        case Binder():
            return _summarize_binder(node)
        case Update():
            operand_summaries = map(summarize_expression, (node.function, *node.keys, node.new))
            return _join_summaries(
                [
                    _limit_level(operand_summary, ACTION, "an operand of EXCEPT", node.location)
                    for operand_summary in operand_summaries
                ]
            )
        case Let():
            check_units(node.units)
            return summarize_expression(node.body)
        case Label(body=body):
            return summarize_expression(body)
        case Operator():
            return _substitute_levels(
                summarize_operator(node), dict.fromkeys(node.params, LevelSummary()), node
            )
    return LevelSummary()


def _summarize_binder(node: Binder) -> LevelSummary:
    body = summarize_expression(node.body)
    if node.kind == "temporal":
        return body._replace(level=TEMPORAL)
    if node.kind in ("choose", "filter", "map"):
        body = _limit_level(body, ACTION, "the body of a CHOOSE or a set constructor", node.location)
    domains = [summarize_expression(bound.domain) for bound in node.bounds if bound.domain]
    if body.level == TEMPORAL and any(domain.level == ACTION for domain in domains):
        raise ParseError("the domain of a quantified temporal formula cannot contain a prime", node.location)
    return _join_summaries([body, *domains])


def _summarize_call(use: Use, entity: Entity, args: Sequence[LevelSummary]) -> LevelSummary:
    """Summarize `use` of `entity`. An operator passed as an argument has fewer `args` than parameters."""
    match get_origin(entity):
        case Primitive() as primitive:
            return _summarize_primitive(use, primitive, args)
        case Declaration(is_variable=True):
            return LevelSummary(STATE)
        case Parameter() | Declaration():
            return _join_summaries([LevelSummary(dependencies=frozenset([entity])), *args])
    params, summary = _get_signature(entity, use)
    substitutes = dict.fromkeys(params, LevelSummary()) | dict(zip(params, args, strict=False))
    return _substitute_levels(summary, substitutes, use)


def _get_signature(entity: Entity, site: Use) -> tuple[tuple[Parameter, ...], LevelSummary]:
    """Return the parameters of `entity`, those of its instances first, and its summary in terms of them."""
    if isinstance(entity, Imported):
        params, summary = _get_signature(entity.entity, site)
        substitutes = {
            declaration: summarize_expression(node)
            for declaration, node in entity.instance.substitutions.items()
            if declaration in summary.dependencies or declaration in summary.limits
        }
        summary = _join_summaries(
            [_substitute_levels(summary, substitutes, site), _summarize_instance(entity.instance)]
        )
        return (*entity.instance.params, *params), summary
    return (
        (entity.params, summarize_operator(entity)) if isinstance(entity, Operator) else ((), LevelSummary())
    )


def _summarize_primitive(use: Use, primitive: Primitive, args: Sequence[LevelSummary]) -> LevelSummary:
    name = primitive.name
    subject = "an operand here" if name.startswith("$") else f"an operand of {name}"
    _check_action_operands(use, name, {arg.level for arg in args})
    if primitive.is_modal:
        level, max_levels = _MODAL_LEVELS[name]
        joined = _join_summaries(
            [_limit_level(*pair, subject, use.location) for pair in zip(args, max_levels, strict=False)]
        )
        return LevelSummary(
            level, frozenset(), joined.limits, joined.hides_primes or name in _PRIME_BINDING_OPERATORS
        )
    relevant = _RELEVANT_OPERANDS.get(name, range(len(args))) if primitive.build else ()
    max_level = TEMPORAL if name in _TEMPORAL_OPERAND_OPERATORS else ACTION
    return _join_summaries(
        [
            _limit_level(arg, max_level, subject, use.location)
            for index, arg in enumerate(args)
            if index in relevant
        ]
    )


def _check_action_operands(use: Use, name: str, operand_levels: set[int]) -> None:
    """Raise `ParseError` if an action operand of `name` would break invariance under stuttering."""
    if ACTION not in operand_levels:
        return
    if name in _STEP_FORMS:
        operand, (step_operator, expected_syntax) = use.args[0], _STEP_FORMS[name]
        if not (
            isinstance(operand, Let | Label) or (isinstance(operand, Use) and operand.name == step_operator)
        ):
            raise ParseError(
                f"an action can follow this temporal operator only in the form {expected_syntax}",
                use.location,
            )
    elif name in ("~>", "-+->"):
        raise ParseError(f"an action cannot be an operand of {name}; write <><<A>>_v", use.location)
    elif name in _CONNECTIVES and TEMPORAL in operand_levels:
        raise ParseError("an action cannot be joined to a temporal formula; write [][A]_v", use.location)


def _summarize_instance(instance: Instance) -> LevelSummary:
    """Return the level limits that the substitutions of `instance` impose on its parameters."""
    if instance.levels is None:
        origins = map(get_origin, instance.definitions.values())
        summaries = (summarize_operator(origin) for origin in origins if isinstance(origin, Operator))
        is_constant_module = not any(
            declaration.is_variable for declaration in instance.substitutions
        ) and not (instance.substitutions and any(summary.level for summary in summaries))
        operand_summaries = []
        for declaration, node in instance.substitutions.items():
            max_level = TEMPORAL if is_constant_module else STATE if declaration.is_variable else CONSTANT
            subject = f"the substitute for {declaration.name} in {instance.module}"
            operand_summaries.append(
                _limit_level(summarize_expression(node), max_level, subject, instance.location)
            )
        instance.levels = LevelSummary(limits=_join_summaries(operand_summaries).limits)
    return instance.levels


def _substitute_levels(
    summary: LevelSummary,
    substitutes: Mapping[Parameter, LevelSummary] | Mapping[Declaration, LevelSummary],
    site: Use | Operator,
) -> LevelSummary:
    if not substitutes:
        return summary
    limits = {entity: limit for entity, limit in summary.limits.items() if entity not in substitutes}
    operand_summaries = [
        summary._replace(dependencies=summary.dependencies.difference(substitutes), limits=limits)
    ]
    for entity, substitute in substitutes.items():
        subject = f"the argument for {entity.name}"
        operand_summary = _limit_level(
            substitute, summary.limits.get(entity, TEMPORAL), subject, site.location
        )
        is_relevant = entity in summary.dependencies
        operand_summaries.append(
            operand_summary
            if is_relevant
            else operand_summary._replace(level=CONSTANT, dependencies=frozenset())
        )
    return _join_summaries(operand_summaries)


def _limit_level(
    summary: LevelSummary, max_level: int, subject: str, location: SourceLocation | None
) -> LevelSummary:
    """Return `summary` constrained to `max_level`. Raise `ParseError` about `subject` if it exceeds it."""
    if summary.level > max_level:
        message = f"{subject} can be at most {LEVEL_NAMES[max_level]}, but it is {LEVEL_NAMES[summary.level]}"
        raise ParseError(message, location)
    if max_level == TEMPORAL or not summary.dependencies:
        return summary
    return _join_summaries([summary, LevelSummary(limits=dict.fromkeys(summary.dependencies, max_level))])


def _join_summaries(summaries: Iterable[LevelSummary]) -> LevelSummary:
    level, dependencies, _, hides_primes = LevelSummary()
    limits: dict[Entity, int] = {}
    for summary in summaries:
        level = max(level, summary.level)
        dependencies |= summary.dependencies
        hides_primes |= summary.hides_primes
        for entity, limit in summary.limits.items():
            limits[entity] = min(limit, limits.get(entity, TEMPORAL))
    return LevelSummary(level, dependencies, limits, hides_primes)
