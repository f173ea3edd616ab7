---- MODULE Bags ----
\* A bag maps each of its elements to a positive count.
LOCAL INSTANCE Core
LOCAL INSTANCE Naturals
LOCAL INSTANCE TLC

LOCAL Total(Count(_), set) == Fold(LAMBDA sum, element : sum + Count(element), 0, Sorted(set))
LOCAL PositiveCopies(element, bag) ==
    CASE element \notin DOMAIN bag -> 0
      [] bag[element] > 0 -> bag[element]
      [] OTHER -> Fail("expected a bag, but this function has a count that is not positive")

EmptyBag == <<>>
IsABag(bag) ==
    Kind(bag) = "function" /\ \A element \in DOMAIN bag : Kind(bag[element]) = "integer" /\ bag[element] > 0
BagToSet(bag) == DOMAIN bag
SetToBag(set) == [element \in set |-> 1]
BagIn(element, bag) == element \in DOMAIN bag
CopiesIn(element, bag) == IF element \in DOMAIN bag THEN bag[element] ELSE 0
BagCardinality(bag) == Total(LAMBDA element : PositiveCopies(element, bag), DOMAIN bag)

left (+) right ==
    [element \in DOMAIN left \cup DOMAIN right |-> PositiveCopies(element, left) + PositiveCopies(element, right)]

left (-) right ==
    [element \in {kept \in DOMAIN left : left[kept] > CopiesIn(kept, right)}
        |-> left[element] - CopiesIn(element, right)]

left \sqsubseteq right == \A element \in DOMAIN left : left[element] <= CopiesIn(element, right)

\* Unlike (+), this accepts any counts.
BagUnion(bags) ==
    LET Add(left, right) ==
            [element \in DOMAIN left \cup DOMAIN right |-> CopiesIn(element, left) + CopiesIn(element, right)]
    IN  Fold(Add, EmptyBag, Sorted(bags))

SubBag(bag) ==
    LET Grow(smaller, element) ==
            smaller \cup {(element :> count) @@ part : count \in 1..bag[element], part \in smaller}
    IN  Fold(Grow, {EmptyBag}, Sorted(DOMAIN bag))

BagOfAll(Image(_), bag) ==
    [image \in {Image(element) : element \in DOMAIN bag}
        |-> Total(LAMBDA element : IF Image(element) = image THEN bag[element] ELSE 0, DOMAIN bag)]
====
