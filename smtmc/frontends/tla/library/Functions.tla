---- MODULE Functions ----
EXTENDS Integers, Folds
LOCAL INSTANCE Core

Range(fn) == {fn[key] : key \in DOMAIN fn}
Restrict(fn, keys) == [key \in keys |-> fn[key]]
RestrictDomain(fn, Keep(_)) == [key \in {kept \in DOMAIN fn : Keep(kept)} |-> fn[key]]
RestrictValues(fn, Keep(_)) == RestrictDomain(fn, LAMBDA key : Keep(fn[key]))
IsRestriction(part, whole) == \A key \in DOMAIN part : key \in DOMAIN whole /\ part[key] = whole[key]
Pointwise(left, right, Combine(_, _)) == [key \in DOMAIN left |-> Combine(left[key], right[key])]

\* A value outside the range of the function maps to the least key.
Inverse(fn, keys, values) ==
    [value \in values |-> IF value \in Range(fn) THEN CHOOSE key \in keys : fn[key] = value
                                                 ELSE CHOOSE key \in keys : TRUE]
AntiFunction(fn) == [value \in Range(fn) |-> CHOOSE key \in DOMAIN fn : fn[key] = value]

IsInjective(fn) == ~\E one, other \in DOMAIN fn : one # other /\ fn[one] = fn[other]
Injection(keys, values) == {fn \in [keys -> values] : IsInjective(fn)}
Surjection(keys, values) == {fn \in [keys -> values] : values \subseteq Range(fn)}
Bijection(keys, values) == {fn \in Injection(keys, values) : values \subseteq Range(fn)}

LOCAL Size(set) == Fold(LAMBDA count, element : count + 1, 0, Sorted(set))
ExistsInjection(keys, values) == Size(keys) <= Size(values)
ExistsSurjection(keys, values) == IF values = {} THEN keys = {} ELSE Size(keys) >= Size(values)
ExistsBijection(keys, values) == Size(keys) = Size(values)

\* These iterate over the keys in ascending order, and Combine takes the value first.
FoldFunctionOnSet(Combine(_, _), start, fn, keys) ==
    Fold(LAMBDA accumulator, key : Combine(fn[key], accumulator), start, Sorted(keys))
FoldFunction(Combine(_, _), start, fn) == FoldFunctionOnSet(Combine, start, fn, DOMAIN fn)
SumFunctionOnSet(fn, keys) == Fold(LAMBDA sum, key : sum + fn[key], 0, Sorted(keys))
SumFunction(fn) == SumFunctionOnSet(fn, DOMAIN fn)
====
