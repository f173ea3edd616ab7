---- MODULE Graphs ----
\* A graph is a record of a set `node` and a set `edge` of pairs.
EXTENDS SequencesExt, Relation
LOCAL INSTANCE Walks

EmptyGraph == [edge |-> {}, node |-> {}]
Graphs(nodes) == [edge : SUBSET (nodes \X nodes), node : {nodes}]
GraphUnion(left, right) == [edge |-> left.edge \cup right.edge, node |-> left.node \cup right.node]
Transpose(graph) == [edge |-> {<<to, from>> : <<from, to>> \in graph.edge}, node |-> graph.node]

IsDirectedGraph(graph) == DOMAIN graph = {"edge", "node"} /\ graph.edge \in SUBSET (graph.node \X graph.node)
IsUndirectedGraph(graph) == IsDirectedGraph(graph) /\ Transpose(graph) = graph
DirectedSubgraph(graph) ==
    UNION {[edge : SUBSET (graph.edge \cap (nodes \X nodes)), node : {nodes}] : nodes \in SUBSET graph.node}
UndirectedSubgraph(graph) == {part \in DirectedSubgraph(graph) : Transpose(part) = part}

Successors(graph, from) == {to \in graph.node : <<from, to>> \in graph.edge}
Predecessors(graph, to) == {from \in graph.node : <<from, to>> \in graph.edge}
AllSuccessors(graph, nodes) == {to \in graph.node : \E from \in nodes : <<from, to>> \in graph.edge}
AllPredecessors(graph, nodes) == {from \in graph.node : \E to \in nodes : <<from, to>> \in graph.edge}
OutDegree(graph, from) == Cardinality(Successors(graph, from))
InDegree(graph, to) == Cardinality(Predecessors(graph, to))
Roots(graph) == graph.node \ AllSuccessors(graph, graph.node)
Leaves(graph) == graph.node \ AllPredecessors(graph, graph.node)

LOCAL Downstream(graph, starts) == Reached(starts, graph.node, LAMBDA a, b : <<a, b>> \in graph.edge)
LOCAL Upstream(graph, starts) == Reached(starts, graph.node, LAMBDA a, b : <<b, a>> \in graph.edge)

Path(graph) == Walks(graph.node, LAMBDA a, b : <<a, b>> \in graph.edge)
SimplePath(graph) == WalksWithoutRepeats(graph.node, LAMBDA a, b : <<a, b>> \in graph.edge)
Descendants(graph, node) == Downstream(graph, Successors(graph, node))
Ancestors(graph, node) == Upstream(graph, Predecessors(graph, node))
AreConnectedIn(from, to, graph) == to \in Downstream(graph, {from})
ConnectionsIn(graph) == ReflexiveTransitiveClosure([a, b \in graph.node |-> <<a, b>> \in graph.edge], graph.node)
IsStronglyConnected(graph) == \A node \in graph.node : Downstream(graph, {node}) = graph.node
HasCycle(graph) == ~\A node \in graph.node : node \notin Descendants(graph, node)
IsDag(graph) == IsDirectedGraph(graph) /\ ~HasCycle(graph)

\* Edges lead towards the root.
IsTreeWithRoot(graph, root) ==
    /\ IsDirectedGraph(graph)
    /\ root \in Leaves(graph)
    /\ \A node \in graph.node : OutDegree(graph, node) <= 1
    /\ Upstream(graph, {root}) = graph.node

IsBipartiteWithPartitions(graph, left, right) ==
    /\ \A node \in left : node \notin right
    /\ graph.node \ left \subseteq right
    /\ graph.edge \subseteq (left \X right) \cup (right \X left)
====
