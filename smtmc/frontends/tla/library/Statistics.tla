---- MODULE Statistics ----
\* ChiSquare is unsupported: evaluating it is an error.
EXTENDS Naturals
====
