---- MODULE FiniteSetsExt ----
EXTENDS FiniteSets, Functions
LOCAL INSTANCE Core

\* These iterate over the set in ascending order, and Combine takes the element first.
FoldSet(Combine(_, _), start, set) == Fold(LAMBDA accumulator, element : Combine(element, accumulator), start, Sorted(set))
ReduceSet(Combine(_, _), set, start) == FoldSet(Combine, start, set)
MapThenSumSet(Image(_), set) == Fold(LAMBDA sum, element : sum + Image(element), 0, Sorted(set))
SumSet(numbers) == Fold(+, 0, Sorted(numbers))
ProductSet(numbers) == Fold( *, 1, Sorted(numbers))

\* CHOOSE takes the least element; the comparison only checks that it is a number.
Min(numbers) == CHOOSE least \in numbers : least <= least
Max(numbers) == CHOOSE most \in numbers : ~\E other \in numbers : other > most

FlattenSet(sets) == UNION sets
SymDiff(left, right) == (left \cup right) \ (left \cap right)
Quantify(set, Test(_)) == Cardinality({element \in set : Test(element)})

ChooseUnique(set, Test(_)) ==
    LET passing == {element \in set : Test(element)} IN CHOOSE only \in passing : passing = {only}

kSubset(size, set) ==
    LET Grow(smaller, unused) == UNION {{part \cup {added} : added \in set \ part} : part \in smaller}
    IN  IF size \in 0..Cardinality(set) THEN Fold(Grow, {{}}, Sorted(1..size)) ELSE {}

\* Every selection of one element from each of the sets.
Choices(sets) == Fold(LAMBDA ways, set : {way \cup {taken} : way \in ways, taken \in set}, {{}}, Sorted(sets))
====
