"""Estimates how far a loop over a sequence or a range must be unrolled."""

import math
from functools import cache

from smtmc.model.terms import Const, If, Op, Term, Var


def estimate_maximum(number: Term, max_argument_length: int) -> float:
    """Return a likely upper bound of `number`, or infinity."""

    @cache
    def estimate_integer(term: Term) -> float:
        match term:
            case Const(int(value)):
                return value
            case If(_, then, otherwise):
                return max(estimate_integer(then), estimate_integer(otherwise))
            case Op("length", (sequence,)):
                return estimate_length(sequence)
            case Op("add", operands):
                return sum(map(estimate_integer, operands))
            case Op("sub", (left, Const(int(value)))):
                return estimate_integer(left) - value
            case Op("div", (left, Const(int(divisor)))) if divisor > 0:
                return estimate_integer(left) / divisor
            case Op("mod", (_, Const(int(divisor)))):
                return divisor - 1
        return math.inf

    @cache
    def estimate_length(term: Term) -> float:
        match term:
            case Const(tuple(items)) | Op("tuple", items):
                return len(items)
            case If(_, then, otherwise):
                return max(estimate_length(then), estimate_length(otherwise))
            case Op("subsequence", (sequence, *_)):
                return estimate_length(sequence)
            case Op("apply", (Var() | Op("apply") as owner, _)):
                return estimate_length(owner)
            case Op("append", (sequence, _)):
                return estimate_length(sequence) + 1
            case Op("concatenate", operands):
                return sum(map(estimate_length, operands))
            case Var():
                return max_argument_length
        return math.inf

    return max(estimate_integer(number), 0)
