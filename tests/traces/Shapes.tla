------------------------------ MODULE Shapes ------------------------------
(* Values that a trace file does not keep whole, on a path that ends in a loop. *)
EXTENDS Integers, Sequences, TLC

CONSTANT Nodes
VARIABLES n, owner, seen, links, log

vars == <<n, owner, seen, links, log>>

Init ==
    /\ n = 0
    /\ owner \in Nodes
    /\ seen = {}
    /\ links = [pair \in Nodes \X {0} |-> {}]
    /\ log = <<>>

Grow(node) ==
    /\ n < 2
    /\ n' = n + 1
    /\ owner' = node
    /\ seen' = seen \cup {{node}, {}}
    /\ links' = [links EXCEPT ![node, 0] = @ \cup {[by |-> owner, note |-> "a \"b\""]}]
    /\ log' = Append(log, (-n :> node))

Flip == n >= 2 /\ n' = 5 - n /\ UNCHANGED <<owner, seen, links, log>>

Next == Flip \/ \E node \in Nodes : Grow(node)
Spec == Init /\ [][Next]_vars /\ WF_vars(Next)

Small == n < 3
Settles == <>[](n = 2)
=============================================================================
