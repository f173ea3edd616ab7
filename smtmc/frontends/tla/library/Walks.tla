---- MODULE Walks ----
\* Shared by Graphs and UndirectedGraphs. Linked(a, b) is whether there is an edge from a to b.
LOCAL INSTANCE Core
LOCAL INSTANCE Naturals
LOCAL INSTANCE Sequences

Walks(nodes, Linked(_, _)) ==
    {walk \in Seq(nodes) : Len(walk) > 0 /\ \A index \in 2..Len(walk) : Linked(walk[index - 1], walk[index])}

WalksWithoutRepeats(nodes, Linked(_, _)) ==
    LET Onward(walk) ==
            {node \in nodes : Linked(walk[Len(walk)], node) /\ \A index \in DOMAIN walk : walk[index] # node}
        Extend(walks, unused) == walks \cup UNION {{Append(walk, node) : node \in Onward(walk)} : walk \in walks}
    IN  Fold(Extend, {<<node>> : node \in nodes}, Sorted(nodes))

\* The members of `nodes` that are reachable from `starts` in zero or more steps.
Reached(starts, nodes, Linked(_, _)) ==
    Fold(LAMBDA seen, unused : {node \in nodes : node \in seen \/ \E from \in seen : Linked(from, node)},
         starts \cap nodes, Sorted(nodes))
====
