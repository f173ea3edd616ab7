---------------------------- MODULE LeaseClock ----------------------------
(***************************************************************************)
(* Two nodes share one write lease, and B's clock runs one tick ahead.     *)
(* A node may take over once the owner's lease has run out by its own      *)
(* clock. The vulnerable variant trusts that clock, and trusts the old     *)
(* owner to fence itself in time. The repaired one waits out the skew, and *)
(* treats a node as dead from the moment that its lease is spent.          *)
(*                                                                         *)
(* The rules are those of the lease clock in mizchi/veri.                  *)
(***************************************************************************)
EXTENDS Naturals

CONSTANTS Repaired,  \* FALSE gives the vulnerable variant.
          Horizon    \* Time stops here.

VARIABLES now, owner, epoch,
          expires,   \* When each node's lease ends, by that node's clock.
          elapsed,   \* Ticks since each node last renewed.
          held,      \* FALSE once a node has fenced itself.
          resident   \* The epoch in which each node writes, or 0.

vars == <<now, owner, epoch, expires, elapsed, held, resident>>

Nodes == {"A", "B"}
Term == 3
Grace == IF Repaired THEN 1 ELSE 0
Wall(n) == IF n = "B" THEN now + 1 ELSE now
Live(n) == held[n] /\ (Repaired => elapsed[n] < Term)
MayWrite(n) == Live(n) /\ resident[n] > 0

Init ==
    /\ now = 0
    /\ owner = "A"
    /\ epoch = 1
    /\ expires = [n \in Nodes |-> Wall(n) + Term]
    /\ elapsed = [n \in Nodes |-> 0]
    /\ held = [n \in Nodes |-> TRUE]
    /\ resident = [n \in Nodes |-> IF n = owner THEN epoch ELSE 0]

Advance ==
    /\ now < Horizon
    /\ now' = now + 1
    /\ elapsed' = [n \in Nodes |-> elapsed[n] + 1]
    /\ UNCHANGED <<owner, epoch, expires, held, resident>>

Renew(n) ==
    /\ Live(n)
    /\ expires' = [expires EXCEPT ![n] = Wall(n) + Term]
    /\ elapsed' = [elapsed EXCEPT ![n] = 0]
    /\ UNCHANGED <<now, owner, epoch, held, resident>>

Fence(n) ==
    /\ held[n]
    /\ IF Repaired THEN elapsed[n] >= Term ELSE elapsed[n] > Term
    /\ held' = [held EXCEPT ![n] = FALSE]
    /\ resident' = [resident EXCEPT ![n] = 0]
    /\ UNCHANGED <<now, owner, epoch, expires, elapsed>>

TakeOver(n) ==
    /\ Live(n)
    /\ n # owner
    /\ Wall(n) >= expires[owner] + Grace
    /\ owner' = n
    /\ epoch' = epoch + 1
    /\ UNCHANGED <<now, expires, elapsed, held, resident>>

Publish ==
    /\ Live(owner)
    /\ resident[owner] # epoch
    /\ resident' = [resident EXCEPT ![owner] = epoch]
    /\ UNCHANGED <<now, owner, epoch, expires, elapsed, held>>

Next == Advance \/ Publish \/ \E n \in Nodes : Renew(n) \/ Fence(n) \/ TakeOver(n)

Spec == Init /\ [][Next]_vars

SingleWriter == \A a, b \in Nodes : MayWrite(a) /\ MayWrite(b) => a = b

\* For --reach: the repair does not work by keeping B out for ever.
BWrites == MayWrite("B")
=============================================================================
