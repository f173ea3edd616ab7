---- MODULE Majority ----
EXTENDS Naturals, FiniteSets
CONSTANTS Node, Nil
VARIABLE vote
Init == vote = [n \in Node |-> Nil]
Next == \E n, c \in Node : vote[n] = Nil /\ vote' = [vote EXCEPT ![n] = c]
Wins(c) == 2 * Cardinality({n \in Node : vote[n] = c}) > Cardinality(Node)
OneWinner == \A c, d \in Node : Wins(c) /\ Wins(d) => c = d
====
