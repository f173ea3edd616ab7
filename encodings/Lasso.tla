------------------------------- MODULE Lasso -------------------------------
VARIABLES open, through
vars == <<open, through>>

Init == open = FALSE /\ through = FALSE
Swing == open' = ~open /\ UNCHANGED through
Pass == open /\ through' = TRUE /\ UNCHANGED open

Spec == Init /\ [][Swing \/ Pass]_vars /\ WF_vars(Pass)
GetsThrough == open ~> through
=============================================================================
