"""Structured concurrency: a group returns only once its body and its children have finished.

After the TaskGroup example of mizchi/veri. POLICY is a mask: bit i says that the group does not wait for
child i, and bit 2 + i that it lets child i fail.

BUG: "early-join" joins before all tasks finish, "leak" keeps a child's resource, and "lost-cancel" does not
pass a cancellation on to the second child.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

import smtmc

POLICY = smtmc.parameter("POLICY", 0, range(16))
BUG = smtmc.parameter("BUG", "none", ["none", "early-join", "leak", "lost-cancel"])
FAIR: smtmc.Fairness | None = "weak" if smtmc.parameter("FAIR", True) else None

CHILDREN = range(2)
NO_WAIT = [bool(POLICY >> child & 1) for child in CHILDREN]
MAY_FAIL = [bool(POLICY >> 2 + child & 1) for child in CHILDREN]


class Phase(Enum):
    OPEN = auto()
    CLOSING = auto()
    FINALIZING = auto()
    RETURNED = auto()


class Body(Enum):
    RUNNING = auto()
    CANCEL_REQUESTED = auto()
    FINISHED = auto()


class Child(Enum):
    ABSENT = auto()
    ACTIVE = auto()
    COMPLETING = auto()
    FAILING = auto()
    CANCELLING = auto()
    DONE = auto()

    @property
    def is_over(self) -> bool:
        return self in (Child.ABSENT, Child.DONE)

    def request_cancel(self) -> Child:
        return Child.CANCELLING if self is Child.ACTIVE else self


@dataclass(frozen=True)
class Group:
    phase: Phase = Phase.OPEN
    body: Body = Body.RUNNING
    children: tuple[Child, ...] = (Child.ABSENT, Child.ABSENT)
    held: tuple[bool, ...] = (False, False)
    cancel_requested: bool = False
    failed: bool = False

    @property
    def all_over(self) -> bool:
        return self.body is Body.FINISHED and all(child.is_over for child in self.children)

    def replace_child(self, index: int, child: Child) -> Group:
        return replace(self, children=smtmc.updated(self.children, index, child))

    def close_group(self) -> Group:
        body = Body.CANCEL_REQUESTED if self.body is Body.RUNNING else self.body
        children = tuple(child.request_cancel() for child in self.children)
        return replace(self, phase=Phase.CLOSING, body=body, children=children)

    def close_if_idle(self) -> Group:
        """Close the group if its body and all awaited children have finished."""
        is_waiting = any(not (self.children[index].is_over or NO_WAIT[index]) for index in CHILDREN)
        return (
            self.close_group()
            if self.phase is Phase.OPEN and self.body is Body.FINISHED and not is_waiting
            else self
        )


machine = smtmc.Machine(Group())


@machine.action(index=CHILDREN)
def spawn(group: Group, index: int) -> Group | None:
    is_open = group.phase is Phase.OPEN
    can_spawn = is_open or (group.phase is Phase.CLOSING and not group.all_over)
    if group.children[index] is not Child.ABSENT or not can_spawn:
        return None
    group = group.replace_child(index, Child.ACTIVE if is_open else Child.CANCELLING)
    return replace(group, held=smtmc.updated(group.held, index, True))


@machine.action(index=CHILDREN)
def complete(group: Group, index: int) -> Group | None:
    return group.replace_child(index, Child.COMPLETING) if group.children[index] is Child.ACTIVE else None


@machine.action(index=CHILDREN)
def fail(group: Group, index: int) -> Group | None:
    return group.replace_child(index, Child.FAILING) if group.children[index] is Child.ACTIVE else None


@machine.action(index=CHILDREN)
def cancel(group: Group, index: int) -> Group | None:
    child = group.children[index]
    return None if child is Child.ABSENT else group.replace_child(index, child.request_cancel())


@machine.action(index=CHILDREN, fair=FAIR)
def cleanup(group: Group, index: int) -> Group | None:
    child = group.children[index]
    if child.is_over or child is Child.ACTIVE:
        return None
    group = group.replace_child(index, Child.DONE)
    if BUG != "leak":
        group = replace(group, held=smtmc.updated(group.held, index, False))
    if child is Child.FAILING and not MAY_FAIL[index]:
        return replace(group, failed=True).close_group()
    return group.close_if_idle()


@machine.action
def body_return(group: Group) -> Group | None:
    return replace(group, body=Body.FINISHED).close_if_idle() if group.body is Body.RUNNING else None


@machine.action
def body_fail(group: Group) -> Group | None:
    return (
        replace(group, body=Body.FINISHED, failed=True).close_group() if group.body is Body.RUNNING else None
    )


@machine.action(fair=FAIR)
def body_cancelled(group: Group) -> Group | None:
    return replace(group, body=Body.FINISHED) if group.body is Body.CANCEL_REQUESTED else None


@machine.action
def cancel_group(group: Group) -> Group | None:
    if group.phase is not Phase.OPEN:
        return None
    successor = replace(group, cancel_requested=True).close_group()
    return successor.replace_child(1, group.children[1]) if BUG == "lost-cancel" else successor


@machine.action
def return_immediately(group: Group) -> Group | None:
    return group.close_group() if group.phase is Phase.OPEN else None


@machine.action(fair=FAIR)
def join(group: Group) -> Group | None:
    is_ready = group.phase is Phase.CLOSING and (group.all_over or BUG == "early-join")
    return replace(group, phase=Phase.FINALIZING) if is_ready else None


@machine.action(fair=FAIR)
def finish_defers(group: Group) -> Group | None:
    return replace(group, phase=Phase.RETURNED) if group.phase is Phase.FINALIZING else None


@machine.action
def fail_defers(group: Group) -> Group | None:
    return replace(group, phase=Phase.RETURNED, failed=True) if group.phase is Phase.FINALIZING else None


@machine.action
def tick(group: Group) -> Group:
    return group


@machine.invariant
def no_orphans(group: Group) -> bool:
    return group.phase in (Phase.OPEN, Phase.CLOSING) or group.all_over


@machine.invariant
def resources(group: Group) -> bool:
    return not any(child.is_over and held for child, held in zip(group.children, group.held, strict=True))


@machine.invariant
def safe(group: Group) -> bool:
    is_running = group.body is Body.RUNNING or Child.ACTIVE in group.children
    return no_orphans(group) and resources(group) and not (group.phase is Phase.CLOSING and is_running)


def returned(group: Group) -> bool:
    return group.phase is Phase.RETURNED


@machine.reachable
def normal_return(group: Group) -> bool:
    return returned(group) and not group.failed and not group.cancel_requested


@machine.reachable
def failed_return(group: Group) -> bool:
    return returned(group) and group.failed


machine.leads_to("closing_returns", lambda group: group.phase in (Phase.CLOSING, Phase.FINALIZING), returned)

# This property is violated: the group waits for its children, and nothing makes them end.
if smtmc.parameter("IMPATIENT", False):
    machine.leads_to("body_done_returns", lambda group: group.body is Body.FINISHED, returned)
