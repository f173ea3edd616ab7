"""A task group on asyncio, and the driver that compares it with `task_group.py`.

`Nursery` is the implementation. `Driver` gives it tasks that the model's actions control.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

Work = Callable[[], Awaitable[None]]


class Nursery:
    """`loses_late_children` seeds a bug: a child that is spawned during closing is not cancelled."""

    def __init__(self, loses_late_children: bool = False) -> None:
        self.phase = "OPEN"
        self.failed = self.cancel_requested = False
        self._loses_late_children = loses_late_children
        # The tasks that are running, each with whether the group waits for it before closing.
        self._tasks: dict[asyncio.Future[None], bool] = {}
        self._changed = asyncio.Event()

    async def run(self, body: Work, defers: Work) -> None:
        self.spawn(body)
        while self._tasks:
            await self._changed.wait()
            self._changed.clear()
        self.phase = "FINALIZING"
        try:
            await defers()
        except Exception:
            self.failed = True
        self.phase = "RETURNED"

    def spawn(self, work: Work, no_wait: bool = False, may_fail: bool = False) -> None:
        task = asyncio.ensure_future(work())
        self._tasks[task] = not no_wait
        task.add_done_callback(lambda _: self._handle_task_done(task, may_fail))
        if self.phase == "CLOSING" and not self._loses_late_children:
            # A task that is cancelled before its first step could not clean up.
            asyncio.get_running_loop().call_soon(task.cancel)

    def cancel(self) -> None:
        self.cancel_requested = True
        self.close()

    def close(self) -> None:
        self.phase = "CLOSING"
        for task in self._tasks:
            task.cancel()

    def _handle_task_done(self, task: asyncio.Future[None], may_fail: bool) -> None:
        del self._tasks[task]
        if not task.cancelled() and task.exception() and not may_fail:
            self.failed = True
            self.close()
        elif self.phase == "OPEN" and not any(self._tasks.values()):
            self.close()
        self._changed.set()


class ScriptedTask:
    """A task that runs until `outcome` is set or it is cancelled, and exits once `may_clean_up` is set."""

    def __init__(self) -> None:
        self.state, self.holds_resource = "ABSENT", False
        self.task: asyncio.Task[Any] | None = None
        self.outcome: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.may_clean_up = asyncio.Event()

    async def run_body(self) -> None:
        self.state, self.holds_resource, self.task = "ACTIVE", True, asyncio.current_task()
        try:
            self.state = await self.outcome
        except asyncio.CancelledError:
            self.state = "CANCELLING"
        while not self.may_clean_up.is_set():
            with suppress(asyncio.CancelledError):
                await self.may_clean_up.wait()
        outcome, self.state, self.holds_resource = self.state, "DONE", False
        if outcome == "FAILING":
            raise RuntimeError("scripted task failure")

    def finish(self, outcome: str = "COMPLETING") -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)
        self.may_clean_up.set()


class Driver:
    def __init__(self, nursery: Nursery, policy: int) -> None:
        self._nursery, self._policy = nursery, policy
        self._body, self._defers, *self._children = (ScriptedTask() for _ in range(4))
        self._nursery_task = asyncio.create_task(nursery.run(self._body.run_body, self._defers.run_body))

    @classmethod
    async def start(cls, _initial: object, policy: int = 0, buggy: bool = False) -> Driver:
        return cls(Nursery(buggy), policy)

    async def observe(self) -> tuple[Any, ...]:
        # Enough event loop iterations to run all callbacks that one step schedules.
        for _ in range(12):
            await asyncio.sleep(0)
        nursery = self._nursery
        body = {"ACTIVE": "RUNNING", "CANCELLING": "CANCEL_REQUESTED", "DONE": "FINISHED"}[self._body.state]
        children = [(child.state, child.holds_resource) for child in self._children]
        return nursery.phase, body, children, nursery.cancel_requested, nursery.failed

    async def close(self) -> None:
        for task in (self._body, self._defers, *self._children):
            task.finish()
        await self._nursery_task

    async def spawn(self, index: int) -> None:
        no_wait, may_fail = (bool(self._policy >> bit & 1) for bit in (index, 2 + index))
        self._nursery.spawn(self._children[index].run_body, no_wait, may_fail)

    def complete(self, index: int) -> None:
        self._children[index].outcome.set_result("COMPLETING")

    def fail(self, index: int) -> None:
        self._children[index].outcome.set_result("FAILING")

    def cancel(self, index: int) -> None:
        if task := self._children[index].task:
            task.cancel()

    def cleanup(self, index: int) -> None:
        self._children[index].finish()

    def body_return(self) -> None:
        self._body.finish()

    def body_fail(self) -> None:
        self._body.finish("FAILING")

    def cancel_group(self) -> None:
        self._nursery.cancel()

    def return_immediately(self) -> None:
        self._nursery.close()

    def finish_defers(self) -> None:
        self._defers.finish()

    def fail_defers(self) -> None:
        self._defers.finish("FAILING")

    def tick(self) -> None:
        """A stuttering step."""

    body_cancelled = body_return
    # The nursery joins by itself.
    join = tick


def project_state(group: Any) -> tuple[Any, ...]:
    """Return what `Driver.observe` must return in the model state `group`."""
    phase = "FINALIZING" if group.phase.name == "CLOSING" and group.all_over else group.phase.name
    children = [(child.name, held) for child, held in zip(group.children, group.held, strict=True)]
    return phase, group.body.name, children, group.cancel_requested, group.failed
