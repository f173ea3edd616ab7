----------------------------- MODULE Election -----------------------------
(***************************************************************************)
(* One round of a leader election. Each node has one vote, which it keeps  *)
(* on disk. A ballot, once sent, may arrive at any later time.             *)
(*                                                                         *)
(* Planted bugs:                                                           *)
(*   "amnesia"  a restart forgets the vote                                 *)
(*   "half"     half of the votes are enough, which shows only when the    *)
(*              number of nodes is even                                    *)
(***************************************************************************)
EXTENDS Naturals, FiniteSets

CONSTANTS N, Bug
ASSUME N > 0 /\ Bug \in {"none", "amnesia", "half"}

VARIABLES role, voted, ballots

vars == <<role, voted, ballots>>

Nodes == 1..N
Ballot(voter, candidate) == [from |-> voter, for |-> candidate]
Supporters(candidate) == {voter \in Nodes : Ballot(voter, candidate) \in ballots}
IsQuorum(voters) == IF Bug = "half" THEN 2 * Cardinality(voters) >= N ELSE 2 * Cardinality(voters) > N

Init ==
    /\ role = [n \in Nodes |-> "follower"]
    /\ voted = [n \in Nodes |-> FALSE]
    /\ ballots = {}

Cast(voter, candidate) ==
    /\ ~voted[voter]
    /\ voted' = [voted EXCEPT ![voter] = TRUE]
    /\ ballots' = ballots \cup {Ballot(voter, candidate)}

Stand(n) ==
    /\ role[n] = "follower"
    /\ role' = [role EXCEPT ![n] = "candidate"]
    /\ Cast(n, n)

Vote(voter, candidate) ==
    /\ role[candidate] = "candidate"
    /\ Cast(voter, candidate)
    /\ UNCHANGED role

Win(n) ==
    /\ role[n] = "candidate"
    /\ IsQuorum(Supporters(n))
    /\ role' = [role EXCEPT ![n] = "leader"]
    /\ UNCHANGED <<voted, ballots>>

Restart(n) ==
    /\ role' = [role EXCEPT ![n] = "follower"]
    /\ voted' = [voted EXCEPT ![n] = @ /\ Bug # "amnesia"]
    /\ UNCHANGED ballots

Next == \E n \in Nodes : Stand(n) \/ Win(n) \/ Restart(n) \/ \E candidate \in Nodes : Vote(n, candidate)

Spec == Init /\ [][Next]_vars

TypeOK ==
    /\ role \in [Nodes -> {"follower", "candidate", "leader"}]
    /\ voted \in [Nodes -> BOOLEAN]
    /\ ballots \subseteq [from : Nodes, for : Nodes]

OneLeader == \A a, b \in Nodes : role[a] = "leader" /\ role[b] = "leader" => a = b

\* Why there is one leader: together with TypeOK, these are inductive.
VotesAreRemembered == \A ballot \in ballots : voted[ballot.from]
OneVoteEach == \A a, b \in ballots : a.from = b.from => a = b
LeadersHaveQuorums == \A n \in Nodes : role[n] = "leader" => IsQuorum(Supporters(n))
=============================================================================
