----------------------------- MODULE RowLocks -----------------------------
(***************************************************************************)
(* Tellers move money between accounts. Each locks both rows, lower number *)
(* first, reads the payer's balance, writes both balances, and unlocks.    *)
(*                                                                         *)
(* Planted bugs:                                                           *)
(*   "payer-first"  rows are locked in the order of the transfer           *)
(*   "early-read"   the balance is read before the rows are locked         *)
(***************************************************************************)
EXTENDS Integers

CONSTANTS Tellers, Nobody, Accounts, Bug
ASSUME Bug \in {"none", "payer-first", "early-read"}

VARIABLES balance, lock, job

vars == <<balance, lock, job>>

Rows == 1..Accounts
Idle == [stage |-> "idle"]

Init ==
    /\ balance = [row \in Rows |-> 1]
    /\ lock = [row \in Rows |-> Nobody]
    /\ job = [teller \in Tellers |-> Idle]

Begin(teller, from, to) ==
    /\ job[teller] = Idle
    /\ from # to
    /\ job' = [job EXCEPT ![teller] = [stage |-> "locking", from |-> from, to |-> to,
                                       seen |-> IF Bug = "early-read" THEN balance[from] ELSE 0]]
    /\ UNCHANGED <<balance, lock>>

Missing(teller) == {row \in {job[teller].from, job[teller].to} : lock[row] # teller}

ComesFirst(teller, row) ==
    IF Bug = "payer-first" THEN job[teller].from \in Missing(teller) => row = job[teller].from
    ELSE \A other \in Missing(teller) : row <= other

Lock(teller, row) ==
    /\ job[teller].stage = "locking"
    /\ row \in Missing(teller)
    /\ ComesFirst(teller, row)
    /\ lock[row] = Nobody
    /\ lock' = [lock EXCEPT ![row] = teller]
    /\ UNCHANGED <<balance, job>>

Read(teller) ==
    /\ job[teller].stage = "locking"
    /\ Missing(teller) = {}
    /\ job' = [job EXCEPT ![teller].stage = "writing",
                          ![teller].seen = IF Bug = "early-read" THEN @ ELSE balance[job[teller].from]]
    /\ UNCHANGED <<balance, lock>>

Commit(teller) ==
    /\ job[teller].stage = "writing"
    /\ LET this == job[teller]
       IN  balance' = IF this.seen = 0 THEN balance
                      ELSE [balance EXCEPT ![this.from] = this.seen - 1, ![this.to] = @ + 1]
    /\ lock' = [row \in Rows |-> IF lock[row] = teller THEN Nobody ELSE lock[row]]
    /\ job' = [job EXCEPT ![teller] = Idle]

Next ==
    \E teller \in Tellers :
        \/ \E from, to \in Rows : Begin(teller, from, to)
        \/ \E row \in Rows : Lock(teller, row)
        \/ Read(teller)
        \/ Commit(teller)

Spec == Init /\ [][Next]_vars

RECURSIVE Total(_)
Total(rows) == IF rows = 0 THEN 0 ELSE balance[rows] + Total(rows - 1)

NoOverdraft == \A row \in Rows : balance[row] >= 0
MoneyIsConserved == Total(Accounts) = Accounts
=============================================================================
