---- MODULE SequencesExt ----
EXTENDS Sequences, FiniteSetsExt, Bags, TLC
LOCAL INSTANCE Core

LOCAL Indices(items) == [index \in 1..Len(items) |-> index]
LOCAL From(items, first) == SubSeq(items, first, Len(items))

Cons(item, items) == <<item>> \o items
Snoc(item, items) == Append(items, item)
Front(items) == SubSeq(items, 1, Len(items) - 1)
Last(items) == items[Len(items)]
Reverse(items) == [index \in 1..Len(items) |-> items[Len(items) + 1 - index]]
Contains(items, target) == ~\A index \in 1..Len(items) : items[index] # target
IsSorted(items, Before(_, _)) == \A j \in 2..Len(items) : \A i \in 1..j - 1 : Before(items[i], items[j])
SeqMod(number, modulus) == ((number - 1) % modulus) + 1

---- \* Folds

FoldLeft(Combine(_, _), start, items) == Fold(Combine, start, items)
FoldRight(Combine(_, _), items, start) == Fold(LAMBDA accumulator, item : Combine(item, accumulator), start, Reverse(items))
FoldLeftDomain(Combine(_, _), start, items) == Fold(Combine, start, Indices(items))
FoldRightDomain(Combine(_, _), items, start) == FoldRight(Combine, Indices(items), start)
FoldSeq(Combine(_, _), start, items) == FoldFunction(Combine, start, items)

\* The fold starts from the first part, so that it also concatenates strings.
FlattenSeq(parts) == IF Len(parts) = 0 THEN parts ELSE Fold(\o, Head(parts), Tail(parts))

Zip(left, right) == [index \in DOMAIN left \cap DOMAIN right |-> <<left[index], right[index]>>]

\* Each item is wrapped in a one-element sequence.
Interleave(left, right) ==
    CASE Len(left) # Len(right) -> Fail("Interleave needs two sequences of the same length")
      [] OTHER -> Fold(LAMBDA all, index : all \o << <<left[index]>>, <<right[index]>> >>, <<>>, Indices(left))

---- \* Sets and bags

ToSet(items) == Range(items)
ToBag(items) == [item \in Range(items) |-> Quantify(DOMAIN items, LAMBDA index : items[index] = item)]
SetToSeq(set) == Sorted(set)
SetToSortSeq(set, Before(_, _)) == SortSeq(Sorted(set), Before)
SetToSeqs(set) ==
    LET sorted == Sorted(set) IN {[index \in DOMAIN sorted |-> image[sorted[index]]] : image \in Permutations(set)}
SetToAllKPermutations(set) == UNION {SetToSeqs(part) : part \in SUBSET set}
TupleOf(set, length) == [1..length -> set]
SeqOf(set, maxLength) == UNION {TupleOf(set, length) : length \in 0..maxLength}
BoundedSeq(set, maxLength) == SeqOf(set, maxLength)

---- \* Searching. The result is an index into the entire sequence, or 0.

SelectInSubSeq(items, first, last, Test(_)) ==
    Fold(LAMBDA result, index : IF result = 0 /\ Test(items[index]) THEN index ELSE result, 0, Sorted(first..last))
SelectLastInSubSeq(items, first, last, Test(_)) ==
    FoldRight(LAMBDA index, result : IF result = 0 /\ Test(items[index]) THEN index ELSE result, Sorted(first..last), 0)
SelectInSeq(items, Test(_)) == SelectInSubSeq(items, 1, Len(items), Test)
SelectLastInSeq(items, Test(_)) == SelectLastInSubSeq(items, 1, Len(items), Test)

---- \* Editing

InsertAt(items, index, item) == Append(SubSeq(items, 1, index - 1), item) \o From(items, index)
RemoveAt(items, index) == SubSeq(items, 1, index - 1) \o From(items, index + 1)
ReplaceAt(items, index, item) == [items EXCEPT ![index] = item]
ReplaceAll(items, old, new) == [index \in DOMAIN items |-> IF items[index] # old THEN items[index] ELSE new]
Remove(items, removed) == SelectSeq(items, LAMBDA item : item # removed)
RemoveFirstMatch(items, Test(_)) ==
    LET index == SelectInSeq(items, Test) IN IF index = 0 THEN items ELSE RemoveAt(items, index)
RemoveFirst(items, removed) == RemoveFirstMatch(items, LAMBDA item : item = removed)

---- \* Subsequences

LOCAL OccursAt(part, sequence, index) ==
    index + Len(part) - 1 <= Len(sequence) /\ SubSeq(sequence, index, index + Len(part) - 1) = part

IsPrefix(part, sequence) == OccursAt(part, sequence, 1)
IsSuffix(part, sequence) == Len(part) <= Len(sequence) /\ From(sequence, Len(sequence) - Len(part) + 1) = part
IsStrictPrefix(part, sequence) == Len(part) < Len(sequence) /\ IsPrefix(part, sequence)
IsStrictSuffix(part, sequence) == Len(part) < Len(sequence) /\ IsSuffix(part, sequence)
Prefixes(items) == {SubSeq(items, 1, last) : last \in 0..Len(items)}
Suffixes(items) == {From(items, first) : first \in 1..Len(items) + 1}
SubSeqs(items) == UNION {Prefixes(suffix) : suffix \in Suffixes(items)}
AllSubSeqs(items) == Fold(LAMBDA parts, item : parts \cup {Append(part, item) : part \in parts}, {<<>>}, items)

CommonPrefixes(sequences) ==
    IF sequences = {} THEN {}
    ELSE {part \in Prefixes(Head(Sorted(sequences))) : \A sequence \in sequences : IsPrefix(part, sequence)}
LongestCommonPrefix(sequences) ==
    LET common == CommonPrefixes(sequences) IN CHOOSE part \in common : Len(part) + 1 = Cardinality(common)

IndexFirstSubSeq(part, sequence) == CHOOSE index \in 1..Len(sequence) + 1 : OccursAt(part, sequence, index)
ReplaceSubSeqAt(index, new, old, sequence) == SubSeq(sequence, 1, index - 1) \o new \o From(sequence, index + Len(old))
ReplaceFirstSubSeq(new, old, sequence) ==
    IF \E index \in 1..Len(sequence) + 1 : OccursAt(old, sequence, index)
    THEN ReplaceSubSeqAt(IndexFirstSubSeq(old, sequence), new, old, sequence)
    ELSE sequence

\* Replaces from the left, without overlaps. An empty `old` occurs before each item.
ReplaceAllSubSeqs(new, old, sequence) ==
    LET Step(state, index) ==
            LET item == SubSeq(sequence, index, index)
            IN  CASE index < state.resume -> state
                  [] Len(old) = 0 -> [state EXCEPT !.done = @ \o new \o item]
                  [] OccursAt(old, sequence, index) -> [done |-> state.done \o new, resume |-> index + Len(old)]
                  [] OTHER -> [state EXCEPT !.done = @ \o item]
    IN  IF old = sequence THEN new ELSE Fold(Step, [done |-> SubSeq(sequence, 1, 0), resume |-> 1], Indices(sequence)).done
====
