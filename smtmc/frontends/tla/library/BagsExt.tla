---- MODULE BagsExt ----
LOCAL INSTANCE Bags
LOCAL INSTANCE Core
LOCAL INSTANCE Integers
LOCAL INSTANCE TLC

BagAdd(bag, added) == (added :> CopiesIn(added, bag) + 1) @@ bag
BagRemoveAll(bag, removed) == [element \in {kept \in DOMAIN bag : kept # removed} |-> bag[element]]
BagRemove(bag, removed) ==
    IF CopiesIn(removed, bag) = 1 THEN BagRemoveAll(bag, removed) ELSE [bag EXCEPT ![removed] = @ - 1]

LOCAL Repeated(Combine(_, _), start, element, count) ==
    Fold(LAMBDA accumulator, unused : Combine(accumulator, element), start, Sorted(1..count))

\* Unlike FoldSet, this passes the accumulator to Combine first.
FoldBag(Combine(_, _), start, bag) ==
    Fold(LAMBDA accumulator, element : Repeated(Combine, accumulator, element, bag[element]), start, Sorted(DOMAIN bag))

\* The copies of each element are folded from `start`, and then the results are, from the greatest element down.
MapThenFoldBag(Combine(_, _), start, Image(_), Pick(_), bag) ==
    LET sorted == Sorted(DOMAIN bag)
        size == Fold(LAMBDA count, element : count + 1, 0, sorted)
        Add(accumulator, element) == Combine(Repeated(Combine, start, Image(element), bag[element]), accumulator)
    IN  Fold(Add, start, [index \in 1..size |-> sorted[size + 1 - index]])

SumBag(bag) == Fold(LAMBDA sum, number : sum + number * bag[number], 0, Sorted(DOMAIN bag))
ProductBag(bag) == FoldBag( *, 1, bag)
====
