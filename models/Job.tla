-------------------------------- MODULE Job --------------------------------
(***************************************************************************)
(* One job is requested and then completed, while the system may wait.     *)
(* Without fairness it can wait for ever, and the job starves.             *)
(*                                                                         *)
(* Planted bugs:                                                           *)
(*   "drop"    a pending request can be lost, so Complete is never enabled *)
(*             for long enough that weak fairness forces it                *)
(*   "broken"  Complete leaves the job pending                             *)
(*                                                                         *)
(* The rules are those of the job in mizchi/veri.                          *)
(***************************************************************************)
CONSTANT Bug
ASSUME Bug \in {"none", "drop", "broken"}

VARIABLES pending, done
vars == <<pending, done>>

Init == pending = FALSE /\ done = FALSE

Request == ~pending /\ ~done /\ pending' = TRUE /\ UNCHANGED done
Complete == pending /\ ~done /\ pending' = (Bug = "broken") /\ done' = TRUE
Drop == Bug = "drop" /\ pending /\ ~done /\ pending' = FALSE /\ UNCHANGED done
Wait == UNCHANGED vars

Next == Request \/ Complete \/ Drop \/ Wait

Unfair == Init /\ [][Next]_vars
Spec == Unfair /\ WF_vars(Complete)

Safe == ~(pending /\ done)
Response == pending ~> done
Done == done
=============================================================================
