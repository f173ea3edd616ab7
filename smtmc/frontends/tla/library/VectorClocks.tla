---- MODULE VectorClocks ----
\* The operators of this module are unsupported: evaluating them is an error.
EXTENDS Sequences, Functions
====
