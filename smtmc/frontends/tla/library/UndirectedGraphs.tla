---- MODULE UndirectedGraphs ----
\* A graph is a record of a set `node` and a set `edge` of sets of one or two nodes.
LOCAL INSTANCE Walks

LOCAL Edges(nodes) == {{a, b} : a, b \in nodes}
LOCAL Component(graph, node) == Reached({node}, graph.node, LAMBDA a, b : {a, b} \in graph.edge)

UndirectedGraphs(nodes) == [edge : SUBSET Edges(nodes), node : {nodes}]
IsUndirectedGraph(graph) == DOMAIN graph = {"edge", "node"} /\ graph.edge \subseteq Edges(graph.node)
IsLoopFreeUndirectedGraph(graph) == IsUndirectedGraph(graph) /\ \A node \in graph.node : {node} \notin graph.edge
UndirectedSubgraph(graph) ==
    UNION {[edge : SUBSET (graph.edge \cap Edges(nodes)), node : {nodes}] : nodes \in SUBSET graph.node}

Path(graph) == Walks(graph.node, LAMBDA a, b : {a, b} \in graph.edge)
SimplePath(graph) == WalksWithoutRepeats(graph.node, LAMBDA a, b : {a, b} \in graph.edge)
AreConnectedIn(from, to, graph) == to \in Component(graph, from)
ConnectedComponents(graph) == {Component(graph, node) : node \in graph.node}
IsStronglyConnected(graph) == {graph.node} = ConnectedComponents(graph)
====
