"""Recognizes folds and CHOOSE expressions whose value does not depend on the order of a set's elements."""

from smtmc.model.terms import And, Bind, Call, Fold, If, Op, Or, Symbol, Term, unwrap_definitions

_COMMUTATIVE_OPERATORS = frozenset({"add", "mul", "union", "intersection", "bit_and", "bit_or", "bit_xor"})


def is_commutative_fold(fold: Fold, must_be_strict: bool = False) -> bool:
    """Return whether each step combines the total with a value of the item, by one commutative operator.

    With `must_be_strict`, that is no junction, where the order decides which items are evaluated.
    """
    operators: set[str] = set()

    def is_accumulation(term: Term, total: Symbol) -> bool:
        match unwrap_definitions(term):
            case Symbol() as symbol:
                return symbol is total
            case Op(name, operands) if name in _COMMUTATIVE_OPERATORS:
                operators.add(name)
            case And(operands) | Or(operands) as junction if not must_be_strict:
                operators.add(type(junction).__name__)
            case If(test, then, otherwise):
                return total not in test.free_symbols and all(
                    is_accumulation(branch, total) for branch in (then, otherwise)
                )
            case Call(definition, args) if not definition.is_recursive:
                pairs = zip(definition.params, args, strict=True)
                match [(parameter, arg) for parameter, arg in pairs if total in arg.free_symbols]:
                    case []:
                        return is_accumulation(definition.body, total)
                    case [(parameter, arg)] if total not in definition.body.free_symbols:
                        return is_accumulation(arg, total) and is_accumulation(definition.body, parameter)
                return False
            case _:
                return False
        dependent = [operand for operand in operands if total in operand.free_symbols]
        return len(dependent) == 1 and is_accumulation(dependent[0], total)

    return is_accumulation(fold.body, fold.total) and len(operators) <= 1


def has_unique_witness(choose: Bind) -> bool:
    """Return whether the predicate equates the chosen element, or its singleton, with another value."""

    def is_determining(term: Term) -> bool:
        match unwrap_definitions(term):
            case And(conjuncts):
                return any(map(is_determining, conjuncts))
            case Op("eq", (left, right)):
                return any(
                    _is_injective(side, choose.symbol) and choose.symbol not in other.free_symbols
                    for side, other in ((left, right), (right, left))
                )
        return False

    return is_determining(choose.body)


def _is_injective(term: Term, symbol: Symbol) -> bool:
    match unwrap_definitions(term):
        case Op("set", (element,)):
            return _is_injective(element, symbol)
        case other:
            return other is symbol
