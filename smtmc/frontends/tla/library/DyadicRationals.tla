---- MODULE DyadicRationals ----
\* A number is a record of a numerator `num` and a denominator `den`, which is a power of two.
LOCAL INSTANCE Bitwise
LOCAL INSTANCE Integers
LOCAL INSTANCE Sequences
LOCAL INSTANCE TLC

\* The common factor is the lowest bit that is set in either number.
LOCAL Lowest(top, bottom) ==
    LET bits == (top % bottom) + bottom
        factor == bits - (bits & (bits - 1))
    IN  [den |-> bottom \div factor, num |-> top \div factor]

\* Declared RECURSIVE, these take their arguments by value, so the engines can tabulate them.
RECURSIVE Half(_), Add(_, _)

Zero == [den |-> 1, num |-> 0]
One == [den |-> 1, num |-> 1]
IsDyadicRational(number) == number.den > 0 /\ number.den & (number.den - 1) = 0
Half(number) == Lowest(number.num, 2 * number.den)
Add(left, right) ==
    IF left = Zero THEN right ELSE Lowest(left.num * right.den + right.num * left.den, left.den * right.den)
PrettyPrint(number) ==
    IF number \in {Zero, One} THEN ToString(number.num) ELSE ToString(number.num) \o "/" \o ToString(number.den)
====
