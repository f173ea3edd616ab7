---- MODULE WellFoundedInduction ----
\* Only the definitions of this proof library that can be evaluated.
EXTENDS NaturalsInduction

OpToRel(Holds(_, _), set) == {pair \in set \X set : Holds(pair[1], pair[2])}
SetLessThan(bound, pairs, set) == {element \in set : <<element, bound>> \in pairs}
PreImage(Image(_), set, pairs) == OpToRel(LAMBDA a, b : <<Image(a), Image(b)>> \in pairs, set)
IsTransitivelyClosedOn(pairs, set) ==
    \A a, b, c \in set : <<a, b>> \in pairs /\ <<b, c>> \in pairs => <<a, c>> \in pairs
====
