---- MODULE Folds ----
LOCAL INSTANCE Core
LOCAL INSTANCE Sequences

\* The element that is picked first is combined last.
MapThenFoldSet(Combine(_, _), start, Image(_), Pick(_), set) ==
    LET Take(state, unused) ==
            LET picked == Pick(state.left)
            IN  [left |-> state.left \ {picked}, taken |-> <<picked>> \o state.taken]
        reversed == Fold(Take, [left |-> set, taken |-> <<>>], Sorted(set)).taken
    IN  Fold(LAMBDA accumulator, element : Combine(Image(element), accumulator), start, reversed)
====
