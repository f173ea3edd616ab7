---- MODULE Integers ----
\* Int and negation are built in.
EXTENDS Naturals
====
