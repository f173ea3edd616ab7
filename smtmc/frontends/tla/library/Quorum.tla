---- MODULE Quorum ----
\* Closure under supersets follows from closure under adding one member.
QuorumSystem(members) ==
    {quorums \in (SUBSET SUBSET members) \ {{}} :
        \A quorum \in quorums : /\ \A other \in quorums : quorum \cap other # {}
                                /\ \A member \in members : quorum \cup {member} \in quorums}
====
