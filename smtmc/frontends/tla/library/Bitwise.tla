---- MODULE Bitwise ----
\* &, | and ^^ are built in.
LOCAL INSTANCE Integers

\* Flips the bits up to the highest one that is set.
Not(number) == (2 ^ (CHOOSE width \in 0..1024 : number < 2 ^ width)) - 1 - number
shiftR(number, places) == number \div 2 ^ places
====
