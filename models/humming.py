"""Humming consensus: how the servers of a replication chain agree on its members, with no leader.

The protocol is Machi's, by Basho Technologies. Its rules, its variants and the figures that this model
reproduces are from the formalisation in gburd/libcmc, by Greg Burd.

A *layout* is one epoch's chain. Each server has a write-once public register for each epoch. It suggests
a layout by writing its own, the suggestion spreads, and a server adopts the newest layout once the
registers that it can reach agree on it. Meanwhile clients push writes down whatever chain is in use.

BUG: "absent-members" adopts a layout that not all its members hold, and "small-quorum" does not count
repairing servers towards a majority.
"""

from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import smtmc

SERVERS = range(smtmc.parameter("SERVERS", 3))
EPOCHS = range(smtmc.parameter("EPOCHS", 3))
WRITES = range(smtmc.parameter("WRITES", 1))
# Consistency over availability: a chain needs a majority of the servers.
CONSISTENT = smtmc.parameter("CONSISTENT", True)
# The paper wants every reachable register to hold a layout. Machi's code lets non-members' be empty.
UNANIMITY = smtmc.parameter("UNANIMITY", "code", ["code", "paper"])
# A server serves only once it has seen all the in-sync members use its layout.
CONFIRM = smtmc.parameter("CONFIRM", False)
# A server builds on the newest confirmed layout in reach, and not on its own. Machi calls this "zerf".
RECOVER = smtmc.parameter("RECOVER", False)
BUG = smtmc.parameter("BUG", "none", ["none", "absent-members", "small-quorum"])

MAJORITY = len(SERVERS) // 2 + 1
LINKS = tuple(combinations(SERVERS, 2))
NETWORKS = [frozenset(links) for size in range(len(LINKS) + 1) for links in combinations(LINKS, size)]


@dataclass(frozen=True)
class Layout:
    """Writes flow through the servers that are `synced`, and then through those still `repairing`."""

    epoch: int
    author: int
    synced: tuple[int, ...] = ()
    repairing: tuple[int, ...] = ()

    @property
    def chain(self) -> tuple[int, ...]:
        return self.synced + self.repairing

    @property
    def rank(self) -> int:
        return len(self.synced) * (len(SERVERS) + 1) + len(self.repairing) if self.synced else 0

    def is_tail(self, server: int) -> bool:
        return self.synced[-1:] == (server,)


INITIAL_LAYOUT = Layout(0, 0, tuple(SERVERS))
Registers = tuple[Layout | None, ...]
INITIAL_REGISTERS: Registers = (INITIAL_LAYOUT, *[None] * (len(EPOCHS) - 1))


@dataclass(frozen=True)
class Write:
    """A client's write, as it was made under one layout."""

    value: int
    layout: Layout


@dataclass(frozen=True)
class Server:
    public: Registers = INITIAL_REGISTERS
    adopted: Registers = INITIAL_REGISTERS
    layout: Layout = INITIAL_LAYOUT
    confirmed: frozenset[int] = frozenset({0})
    # All the values that it has, and the writes that it took as a member of a chain.
    values: frozenset[int] = frozenset()
    taken: frozenset[Write] = frozenset()

    @property
    def is_wedged(self) -> bool:
        """Whether the server must not serve: it knows of a later epoch, or its own is unconfirmed."""
        has_later_epoch = any(
            self.public[epoch] is not None and epoch > self.layout.epoch for epoch in EPOCHS
        )
        return has_later_epoch or (CONFIRM and self.layout.epoch not in self.confirmed)


@dataclass(frozen=True)
class Cluster:
    servers: tuple[Server, ...] = (Server(),) * len(SERVERS)
    # Partitions come and go, and need not be transitive.
    links: frozenset[tuple[int, int]] = frozenset(LINKS)
    # A suggestion may arrive at any later time.
    suggestions: frozenset[Layout] = frozenset()
    acknowledged: frozenset[Write] = frozenset()

    def can_reach(self, me: int, other: int) -> bool:
        return me == other or (min(me, other), max(me, other)) in self.links

    def get_reachable_servers(self, me: int) -> frozenset[int]:
        return frozenset(other for other in SERVERS if self.can_reach(me, other))

    def get_newest_epoch(self, me: int) -> int:
        newest = 0
        for epoch in EPOCHS:
            if any(self.can_reach(me, n) and self.servers[n].public[epoch] is not None for n in SERVERS):
                newest = epoch
        return newest

    def get_newest_layouts(self, me: int) -> frozenset[Layout]:
        epoch = self.get_newest_epoch(me)
        return frozenset(
            layout
            for layout in self.suggestions | {INITIAL_LAYOUT}
            if layout.epoch == epoch
            and any(self.can_reach(me, n) and self.servers[n].public[layout.epoch] == layout for n in SERVERS)
        )

    def is_unanimous(self, me: int, layout: Layout) -> bool:
        def is_in_agreement(other: int) -> bool:
            is_needed = UNANIMITY == "code" and BUG != "absent-members" and other in layout.chain
            if not self.can_reach(me, other):
                return not is_needed
            stored_layout = self.servers[other].public[layout.epoch]
            return stored_layout == layout or (
                stored_layout is None and UNANIMITY == "code" and not is_needed
            )

        return layout.epoch == self.get_newest_epoch(me) and all(map(is_in_agreement, SERVERS))

    def get_base_layout(self, me: int) -> Layout:
        """Return the layout from which server `me` derives the next one."""
        current = self.servers[me].layout
        if not (CONSISTENT and RECOVER):
            return current
        best = Layout(current.epoch, me)
        for epoch in EPOCHS:
            for other in SERVERS:
                adopted = self.servers[other].adopted[epoch]
                if (
                    self.can_reach(me, other)
                    and epoch in self.servers[other].confirmed
                    and adopted
                    and has_majority(adopted)
                ):
                    best = adopted
        return best if len(self.get_reachable_servers(me)) >= MAJORITY else Layout(current.epoch, me)

    def is_layout_used(self, layout: Layout, servers: tuple[int, ...]) -> bool:
        return all(self.servers[n].layout == layout for n in SERVERS if n in servers)

    def replace_server(self, number: int, server: Server) -> Cluster:
        return replace(self, servers=smtmc.updated(self.servers, number, server))

    def publish_layout(self, number: int, layout: Layout) -> Cluster | None:
        server = self.servers[number]
        if server.public[layout.epoch] is not None:
            return None
        return self.replace_server(
            number, replace(server, public=smtmc.updated(server.public, layout.epoch, layout))
        )

    def store_write(self, number: int, write: Write) -> Cluster | None:
        server = self.servers[number]
        if server.layout != write.layout or server.is_wedged or write in server.taken:
            return None
        return self.replace_server(
            number, replace(server, values=server.values | {write.value}, taken=server.taken | {write})
        )


def has_majority(layout: Layout) -> bool:
    return len(layout.chain) >= MAJORITY


def compute_next_layout(
    old: Layout, epoch: int, me: int, live_servers: frozenset[int], caught_up: frozenset[int]
) -> Layout:
    """Servers that are down leave the chain, and those that are back join it at the end, to be repaired."""
    synced = tuple(n for n in old.synced if n in live_servers)
    repairing = tuple(n for n in old.repairing if n in live_servers)
    returning = tuple(n for n in SERVERS if n in live_servers and n not in old.chain)
    if old.is_tail(me) and not returning and all(n in caught_up for n in repairing):
        synced, repairing = synced + repairing, ()
    repairing += returning
    if not (CONSISTENT or synced):
        synced, repairing = repairing[:1], repairing[1:]
    layout = Layout(epoch, me, synced, repairing)
    return layout if has_majority(layout) or not CONSISTENT else Layout(epoch, me)


def is_relevant_layout(me: int, current: Layout, new: Layout) -> bool:
    """Return whether server `me` considers the layout `new`. It ignores a demotion in a shorter chain."""
    is_demoted = me in new.repairing and me in current.synced and len(new.synced) < len(current.synced)
    return new.author == me or (bool(new.synced) and me in new.chain and not is_demoted)


def is_order_preserved(old: Layout, new: Layout) -> bool:
    """Return whether `new.synced` is the retained servers in order, then any that the old tail repaired."""
    retained = tuple(n for n in old.synced if n in new.synced)
    promoted = tuple(n for n in old.repairing if n in new.synced)
    return new.synced == retained + promoted and (not promoted or old.is_tail(new.author))


def is_valid_transition(me: int, old: Layout, new: Layout) -> bool:
    overlaps = any(n in old.synced for n in new.synced)
    if CONSISTENT and new.synced:
        has_quorum = len(new.synced) >= MAJORITY if BUG == "small-quorum" else has_majority(new)
        if not has_quorum or not (overlaps or (RECOVER and not old.synced)):
            return False
    return new.synced == (new.author,) or (is_order_preserved(old, new) if overlaps else me not in new.synced)


machine = smtmc.Machine(Cluster())


@machine.action(links=NETWORKS)
def repartition(cluster: Cluster, links: frozenset[tuple[int, int]]) -> Cluster | None:
    return None if links == cluster.links else replace(cluster, links=links)


@machine.action(me=SERVERS, epoch=EPOCHS[1:])
def suggest(cluster: Cluster, me: int, epoch: int) -> Cluster | None:
    server = cluster.servers[me]
    if epoch != max(server.layout.epoch, cluster.get_newest_epoch(me)) + 1:
        return None
    caught_up = frozenset(n for n in SERVERS if server.values <= cluster.servers[n].values)
    current, new = (
        server.layout,
        compute_next_layout(
            cluster.get_base_layout(me), epoch, me, cluster.get_reachable_servers(me), caught_up
        ),
    )
    if is_same_chain(current, new) and cluster.is_unanimous(me, current):
        return None
    cluster = cluster.replace_server(me, replace(server, public=smtmc.updated(server.public, epoch, new)))
    return replace(cluster, suggestions=cluster.suggestions | {new})


def is_same_chain(first: Layout, second: Layout) -> bool:
    return (first.synced, first.repairing) == (second.synced, second.repairing)


@machine.action(to=SERVERS, layout=lambda cluster: cluster.suggestions)
def spread(cluster: Cluster, to: int, layout: Layout) -> Cluster | None:
    """Forward `layout` from its author, or from a server for which it is the best-ranked newest layout."""

    def can_forward(me: int) -> bool:
        candidates = cluster.get_newest_layouts(me)
        return me == layout.author or (
            layout in candidates and all(candidate.rank <= layout.rank for candidate in candidates)
        )

    return (
        cluster.publish_layout(to, layout)
        if any(cluster.can_reach(me, to) and can_forward(me) for me in SERVERS)
        else None
    )


@machine.action(me=SERVERS, layout=lambda cluster, me: cluster.get_newest_layouts(me))
def adopt(cluster: Cluster, me: int, layout: Layout) -> Cluster | None:
    server = cluster.servers[me]
    if (
        layout.epoch > server.layout.epoch
        and cluster.can_reach(me, layout.author)
        and cluster.is_unanimous(me, layout)
        and is_relevant_layout(me, server.layout, layout)
        and is_valid_transition(me, cluster.get_base_layout(me), layout)
    ):
        adopted = smtmc.updated(server.adopted, layout.epoch, layout)
        return cluster.replace_server(me, replace(server, layout=layout, adopted=adopted))
    return None


@machine.action(me=SERVERS if CONFIRM else ())
def confirm(cluster: Cluster, me: int) -> Cluster | None:
    server = cluster.servers[me]
    layout = server.layout
    if not layout.synced or layout.epoch in server.confirmed:
        return None
    if not (
        cluster.get_reachable_servers(me).issuperset(layout.synced)
        and cluster.is_layout_used(layout, layout.synced)
    ):
        return None
    return cluster.replace_server(me, replace(server, confirmed=server.confirmed | {layout.epoch}))


@machine.action(me=SERVERS, value=WRITES)
def take_write(cluster: Cluster, me: int, value: int) -> Cluster | None:
    """The head takes a write from a client, and any other server from the one before it in the chain."""
    layout = cluster.servers[me].layout
    write = Write(value, layout)
    is_forwarded = any(is_predecessor(layout, n, me) and write in cluster.servers[n].taken for n in SERVERS)
    return cluster.store_write(me, write) if is_forwarded or layout.synced[:1] == (me,) else None


def is_predecessor(layout: Layout, first: int, second: int) -> bool:
    return (first, second) in pairwise(layout.chain)


@machine.action(write=lambda cluster: {write for server in cluster.servers for write in server.taken})
def acknowledge(cluster: Cluster, write: Write) -> Cluster | None:
    is_replicated = all(write in cluster.servers[n].taken for n in SERVERS if n in write.layout.chain)
    if not is_replicated or write in cluster.acknowledged:
        return None
    return replace(cluster, acknowledged=cluster.acknowledged | {write})


@machine.action(tail=SERVERS, patient=SERVERS)
def repair(cluster: Cluster, tail: int, patient: int) -> Cluster | None:
    source, target = cluster.servers[tail], cluster.servers[patient]
    layout = source.layout
    if not (layout.is_tail(tail) and patient in layout.repairing and target.layout == layout):
        return None
    if not cluster.can_reach(tail, patient) or source.values <= target.values:
        return None
    return cluster.replace_server(patient, replace(target, values=target.values | source.values))


def has_adoption_conflict(cluster: Cluster, only_chains: bool) -> bool:
    return any(
        first_layout
        and second_layout
        and first_layout != second_layout
        and (not only_chains or (first_layout.synced and second_layout.synced))
        for first, second in LINKS
        for first_layout, second_layout in zip(
            cluster.servers[first].adopted, cluster.servers[second].adopted, strict=True
        )
    )


def chains_agree(cluster: Cluster) -> bool:
    """No two servers adopt different layouts for an epoch, except for those without a chain."""
    return not has_adoption_conflict(cluster, only_chains=True)


def is_write_missing(cluster: Cluster, me: int, write: Write) -> bool:
    server = cluster.servers[me]
    return me in server.layout.synced and write.value not in server.values


def active_chains_keep_writes(cluster: Cluster) -> bool:
    """A later chain that all its members use has every acknowledged write."""
    return not any(
        is_write_missing(cluster, me, write)
        and server.layout.epoch > write.layout.epoch
        and cluster.is_layout_used(server.layout, server.layout.chain)
        for write in cluster.acknowledged
        for me, server in enumerate(cluster.servers)
    )


@machine.step_property
def history_only_grows(before: Cluster, after: Cluster) -> bool:
    return all(
        old.layout.epoch <= new.layout.epoch
        and all(
            old_entry in (None, new_entry)
            for old_entry, new_entry in zip(old.adopted, new.adopted, strict=True)
        )
        for old, new in zip(before.servers, after.servers, strict=True)
    )


def layouts_agree(cluster: Cluster) -> bool:
    return not has_adoption_conflict(cluster, only_chains=False)


def one_epoch_serves(cluster: Cluster) -> bool:
    """The heads and tails that serve are all in one epoch."""
    epochs = {
        server.layout.epoch
        for me, server in enumerate(cluster.servers)
        if me in server.layout.synced[:1] + server.layout.synced[-1:] and not server.is_wedged
    }
    return len(epochs) <= 1


def one_chain_writes(cluster: Cluster) -> bool:
    def can_write(layout: Layout) -> bool:
        is_wedged = any(cluster.servers[n].is_wedged for n in SERVERS if n in layout.chain)
        return bool(layout.synced) and cluster.is_layout_used(layout, layout.chain) and not is_wedged

    return len({server.layout for server in cluster.servers if can_write(server.layout)}) <= 1


def reads_are_fresh(cluster: Cluster) -> bool:
    return not any(
        server.layout.is_tail(me) and not server.is_wedged and write.value not in server.values
        for write in cluster.acknowledged
        for me, server in enumerate(cluster.servers)
    )


def all_chains_keep_writes(cluster: Cluster) -> bool:
    return not any(
        is_write_missing(cluster, me, write)
        and (server.layout.epoch > write.layout.epoch or server.layout == write.layout)
        for write in cluster.acknowledged
        for me, server in enumerate(cluster.servers)
    )


def writes_only_at_first(cluster: Cluster) -> bool:
    """Expected to be violated, which shows that a reconfigured chain can acknowledge a write."""
    return all(write.layout == INITIAL_LAYOUT for write in cluster.acknowledged)


# Each of these is false in some variant, and the first two hold in the default one.
GOALS = {
    goal.__name__: goal
    for goal in (
        *(chains_agree, active_chains_keep_writes, layouts_agree, one_epoch_serves, one_chain_writes),
        *(reads_are_fresh, all_chains_keep_writes, writes_only_at_first),
    )
}
GOAL = smtmc.parameter("GOAL", "chains_agree", [*GOALS, "none"])
if GOAL != "none":
    machine.invariant(GOALS[GOAL])
