---- MODULE Choices ----
VARIABLES waiting, served
Init == waiting \in SUBSET {"a", "b"} /\ served = "nobody"
Serve(who) == waiting' = waiting \ {who} /\ served' = who
Next == \E who \in waiting : Serve(who)
Gone == served \notin waiting
====
