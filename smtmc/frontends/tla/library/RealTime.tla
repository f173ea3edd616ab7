---- MODULE RealTime ----
\* RTBound and RTnow are unsupported: evaluating them is an error.
EXTENDS Reals
VARIABLE now
====
