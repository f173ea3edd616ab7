------------------------------- MODULE Bank -------------------------------
(* The system of which quint.itf.json is a run. *)
EXTENDS Integers, Sequences

VARIABLES balance, seen, log

Init == balance = [who \in {"ann", "bob"} |-> IF who = "ann" THEN 1 ELSE 0] /\ seen = {} /\ log = <<>>

Pay(who, amount) ==
    /\ balance' = [balance EXCEPT ![who] = @ + amount]
    /\ seen' = seen \cup {<<who, amount>>}
    /\ log' = Append(log, [who |-> who, amount |-> amount])

Next == \E who \in DOMAIN balance, amount \in 1..2 : Pay(who, amount)

Small == balance["ann"] < 4
=============================================================================
