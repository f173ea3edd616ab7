---- MODULE Option ----
\* Apalache's option type. OptionGuess considers every element, as Guess does.
EXTENDS Apalache, Variants

Some(value) == Variant("Some", value)
None == Variant("None", UNIT)
IsSome(option) == option.tag = "Some"
IsNone(option) == option.tag = "None"

OptionCase(option, OnSome(_), OnNone(_)) == IF IsSome(option) THEN OnSome(option.value) ELSE OnNone(UNIT)
OptionFlatMap(Transform(_), option) == IF IsSome(option) THEN Transform(option.value) ELSE None
OptionMap(Transform(_), option) == IF IsSome(option) THEN Some(Transform(option.value)) ELSE None
OptionGetOrElse(option, default) == IF IsSome(option) THEN option.value ELSE default
OptionToSeq(option) == IF IsSome(option) THEN <<option.value>> ELSE <<>>
OptionToSet(option) == IF IsSome(option) THEN {option.value} ELSE {}
OptionGuess(set) == IF set = {} THEN None ELSE Some(Guess(set))
OptionFunApp(fn, option) == IF IsSome(option) THEN Some(fn[option.value]) ELSE None
OptionPartialFun(fn, undefined) ==
    [key \in DOMAIN fn \cup undefined |-> IF key \in undefined THEN None ELSE Some(fn[key])]
====
