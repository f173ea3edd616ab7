# mypy: allow-untyped-defs
"""Graph algorithms on flat arrays. They run as Python on a small graph, and compiled on a large one.

The edges from a node are `starts[node]` up to `starts[node + 1]`. Sets are bitsets in bytes. Output and
scratch arrays must be zeroed by the caller.
"""


def gather_bits(selected_keys, keys, candidates, result):
    """Add to `result` each index in `candidates` whose entry in `keys` is in `selected_keys`."""
    for byte in range(len(candidates)):
        if candidates[byte]:
            for bit in range(8):
                if candidates[byte] >> bit & 1:
                    key = keys[8 * byte + bit]
                    result[byte] |= (selected_keys[key >> 3] >> (key & 7) & 1) << bit


def scatter_bits(members, keys, result):
    """Add to `result` the entry in `keys` of each index in `members`."""
    for byte in range(len(members)):
        if members[byte]:
            for bit in range(8):
                if members[byte] >> bit & 1:
                    key = keys[8 * byte + bit]
                    result[key >> 3] |= 1 << (key & 7)


def find_components(
    starts,
    targets,
    active_edges,
    cyclic_edges,
    component_ids,
    low_link,
    call_stack,
    entry_heights,
    cursors,
    stack,
):
    """Run Tarjan's algorithm on `active_edges`. Add those within a component to `cyclic_edges`.

    `component_ids` gets the component of each edge's source. A node's `low_link` is 0 until it is visited,
    then a 1-based position in `stack`, then its negated 1-based component number.
    """
    height = component_count = 0
    for root in range(len(low_link)):
        depth, new_node = 0, root if low_link[root] == 0 else -1
        while depth or new_node >= 0:
            if new_node >= 0:
                stack[height] = call_stack[depth] = new_node
                height += 1
                low_link[new_node] = entry_heights[depth] = height
                cursors[depth] = starts[new_node]
                depth, new_node = depth + 1, -1
            node, edge = call_stack[depth - 1], cursors[depth - 1]
            while edge < starts[node + 1]:
                if active_edges[edge >> 3] >> (edge & 7) & 1:
                    target_link = low_link[targets[edge]]
                    if target_link == 0:
                        new_node = targets[edge]
                        break
                    if target_link > 0:
                        cyclic_edges[edge >> 3] |= 1 << (edge & 7)
                        low_link[node] = min(low_link[node], target_link)
                edge += 1
            cursors[depth - 1] = edge
            if new_node < 0:
                depth -= 1
                if low_link[node] == entry_heights[depth]:
                    component_count += 1
                    while height >= entry_heights[depth]:
                        height -= 1
                        low_link[stack[height]] = -component_count
    for node in range(len(low_link)):
        for edge in range(starts[node], starts[node + 1]):
            component_ids[edge] = -low_link[node] - 1


def find_nearest_edge(starts, targets, first, stop, active_edges, goal_edges, parent_edges, queue):
    """Search breadth first from nodes `first` up to `stop`. Return the nearest of `goal_edges`, or -1.

    The search follows `active_edges`. `parent_edges` gets 1 + the edge to each visited node, or -1 for a
    start node.
    """
    head, tail = 0, stop - first
    for node in range(first, stop):
        queue[node - first], parent_edges[node] = node, -1
    while head < tail:
        node = queue[head]
        head += 1
        for edge in range(starts[node], starts[node + 1]):
            if goal_edges[edge >> 3] >> (edge & 7) & 1:
                return edge
            if active_edges[edge >> 3] >> (edge & 7) & 1 and parent_edges[targets[edge]] == 0:
                queue[tail], parent_edges[targets[edge]] = targets[edge], edge + 1
                tail += 1
    return -1


def build_product(graph, initial_count, automaton, result, pair_ids, pairs):
    """Write to `result` the reachable product of `graph` and `automaton`. Return its node count.

    `guards` has one bitset of graph edges for each automaton transition, all of equal length. `result` maps
    each product edge to its graph edge and its transition.
    """
    starts, targets = graph
    transition_starts, transition_targets, guards = automaton
    new_starts, new_targets, edges, transitions = result
    node_count, stride = len(starts) - 1, len(guards) // len(transition_targets)
    for node in range(initial_count):
        pairs[node], pair_ids[node] = node, node + 1
    head, tail, edge_count = 0, initial_count, 0
    while head < tail:
        state, node = pairs[head] // node_count, pairs[head] % node_count
        for edge in range(starts[node], starts[node + 1]):
            for transition in range(transition_starts[state], transition_starts[state + 1]):
                if guards[transition * stride + (edge >> 3)] >> (edge & 7) & 1:
                    pair = transition_targets[transition] * node_count + targets[edge]
                    if pair_ids[pair] == 0:
                        pairs[tail], pair_ids[pair] = pair, tail + 1
                        tail += 1
                    new_targets[edge_count], edges[edge_count], transitions[edge_count] = (
                        pair_ids[pair] - 1,
                        edge,
                        transition,
                    )
                    edge_count += 1
        head += 1
        new_starts[head] = edge_count
    return tail
