"""Two nodes share a lease, and B's clock runs one tick ahead. After the lease example of mizchi/veri.

With VULNERABLE, a node trusts its lease for too long, and the other node ignores the clock skew.
"""

from dataclasses import dataclass, replace

import smtmc

VULNERABLE = smtmc.parameter("VULNERABLE", False)
TERM, HORIZON = 3, 6
A, B = NODES = range(2)
SKEW = (0, 1)


@dataclass(frozen=True)
class Node:
    expires: int
    # The epoch that it writes in; 0 for none.
    resident: int
    elapsed: int = 0
    held: bool = True

    @property
    def is_live(self) -> bool:
        return self.held and (VULNERABLE or self.elapsed < TERM)

    @property
    def may_write(self) -> bool:
        return self.is_live and self.resident > 0


@dataclass(frozen=True)
class Cluster:
    nodes: tuple[Node, ...]
    now: int = 0
    owner: int = A
    epoch: int = 1

    def replace_node(self, index: int, node: Node) -> Cluster:
        return replace(self, nodes=smtmc.updated(self.nodes, index, node))


machine = smtmc.Machine(Cluster((Node(TERM, resident=1), Node(TERM + SKEW[B], resident=0))))


@machine.action
def advance(cluster: Cluster) -> Cluster | None:
    if cluster.now >= HORIZON:
        return None
    nodes = tuple(replace(node, elapsed=node.elapsed + 1) for node in cluster.nodes)
    return replace(cluster, now=cluster.now + 1, nodes=nodes)


@machine.action(n=NODES)
def renew(cluster: Cluster, n: int) -> Cluster | None:
    node = cluster.nodes[n]
    if not node.is_live:
        return None
    return cluster.replace_node(n, replace(node, expires=cluster.now + SKEW[n] + TERM, elapsed=0))


@machine.action(n=NODES)
def fence(cluster: Cluster, n: int) -> Cluster | None:
    node = cluster.nodes[n]
    is_due = node.elapsed > TERM if VULNERABLE else node.elapsed >= TERM
    return cluster.replace_node(n, replace(node, held=False, resident=0)) if node.held and is_due else None


@machine.action(n=NODES)
def take_over(cluster: Cluster, n: int) -> Cluster | None:
    grace_period = 0 if VULNERABLE else max(SKEW)
    has_expired = cluster.now + SKEW[n] >= cluster.nodes[cluster.owner].expires + grace_period
    if cluster.nodes[n].is_live and n != cluster.owner and has_expired:
        return replace(cluster, owner=n, epoch=cluster.epoch + 1)
    return None


@machine.action
def publish(cluster: Cluster) -> Cluster | None:
    owner = cluster.nodes[cluster.owner]
    if owner.is_live and owner.resident != cluster.epoch:
        return cluster.replace_node(cluster.owner, replace(owner, resident=cluster.epoch))
    return None


@machine.invariant
def single_writer(cluster: Cluster) -> bool:
    return not all(node.may_write for node in cluster.nodes)


@machine.reachable
def b_writer(cluster: Cluster) -> bool:
    return cluster.nodes[B].may_write


@machine.may_end
def out_of_time(cluster: Cluster) -> bool:
    return cluster.now == HORIZON
