---- MODULE TLC ----
\* The other operators are built in.
LOCAL INSTANCE Core
LOCAL INSTANCE Naturals
LOCAL INSTANCE Sequences

\* An insertion sort: each item moves left past the items that it is Before.
SortSeq(items, Before(_, _)) ==
    LET Insert(sorted, item) ==
            LET position == Fold(LAMBDA last, i : IF Before(item, sorted[i]) THEN last ELSE i,
                             0, [i \in DOMAIN sorted |-> i])
            IN  [i \in DOMAIN Append(sorted, item) |->
                    IF i <= position THEN sorted[i] ELSE IF i = position + 1 THEN item ELSE sorted[i - 1]]
    IN  Fold(Insert, <<>>, items)
====
