---- MODULE Reals ----
\* Real, Infinity and / are unsupported: evaluating them is an error.
EXTENDS Integers
====
