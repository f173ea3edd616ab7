---- MODULE Apalache ----
\* Apalache's operators. Guess considers every element, and Gen is a primitive.
LOCAL INSTANCE Core
LOCAL INSTANCE Naturals

target := value == target = value
Skolem(formula) == formula
Expand(set) == set
ConstCardinality(formula) == formula
Guess(set) == AnyElement(set)

MkSeq(length, Item(_)) == [index \in 1..length |-> Item(index)]
FunAsSeq(fn, length, capacity) == [index \in 1..(IF length < capacity THEN length ELSE capacity) |-> fn[index]]
SetAsFun(pairs) == [key \in {pair[1] : pair \in pairs} |-> (CHOOSE pair \in pairs : pair[1] = key)[2]]

ApaFoldSet(Combine(_, _), start, set) == Fold(Combine, start, Sorted(set))
ApaFoldSeqLeft(Combine(_, _), start, items) == Fold(Combine, start, items)
Repeat(Step(_, _), times, start) == Fold(Step, start, Sorted(1..times))
====
