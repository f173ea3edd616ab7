------------------------------ MODULE Outbox ------------------------------
(***************************************************************************)
(* A sender hands numbered payments to a ledger, one at a time, over       *)
(* channels that lose and reorder messages. It sends each payment again    *)
(* until it is acknowledged. The ledger must book each one exactly once.   *)
(*                                                                         *)
(* Planted bugs:                                                           *)
(*   "rebook"   the ledger books a payment that it has booked before       *)
(*   "any-ack"  the sender takes an old acknowledgement for a new one      *)
(*   "rewind"   an old acknowledgement moves the sender back               *)
(***************************************************************************)
EXTENDS Naturals, Sequences

CONSTANTS Payments, Capacity, Bug
ASSUME Bug \in {"none", "rebook", "any-ack", "rewind"}

VARIABLES settled,   \* How many payments the sender believes are booked.
          requests, acks, ledger

vars == <<settled, requests, acks, ledger>>

Init == settled = 0 /\ requests = <<>> /\ acks = <<>> /\ ledger = <<>>

Send ==
    /\ settled < Payments
    /\ Len(requests) < Capacity
    /\ requests' = Append(requests, settled + 1)
    /\ UNCHANGED <<settled, acks, ledger>>

Book ==
    /\ requests # <<>>
    /\ Len(acks) < Capacity
    /\ LET payment == Head(requests)
           isNew == payment > Len(ledger)
       IN  /\ ledger' = IF isNew \/ Bug = "rebook" THEN Append(ledger, payment) ELSE ledger
           /\ acks' = Append(acks, payment)
    /\ requests' = Tail(requests)
    /\ UNCHANGED settled

Settle ==
    /\ acks # <<>>
    /\ settled' = CASE Bug = "any-ack" -> settled + 1
                    [] Bug = "rewind" \/ Head(acks) > settled -> Head(acks)
                    [] OTHER -> settled
    /\ acks' = Tail(acks)
    /\ UNCHANGED <<requests, ledger>>

\* An acknowledgement that was delayed arrives behind a later one.
Overtake ==
    /\ Len(acks) >= 2
    /\ acks' = Append(Tail(acks), Head(acks))
    /\ UNCHANGED <<settled, requests, ledger>>

LoseRequest == requests # <<>> /\ requests' = Tail(requests) /\ UNCHANGED <<settled, acks, ledger>>
LoseAck == acks # <<>> /\ acks' = Tail(acks) /\ UNCHANGED <<settled, requests, ledger>>
Finished == settled = Payments /\ UNCHANGED vars

Next == Send \/ Book \/ Settle \/ Overtake \/ LoseRequest \/ LoseAck \/ Finished

Spec == Init /\ [][Next]_vars

ExactlyOnce == \A i \in DOMAIN ledger : ledger[i] = i
SettledIsBooked == settled <= Len(ledger)
NeverUnsettled == [][settled' >= settled]_vars
=============================================================================
