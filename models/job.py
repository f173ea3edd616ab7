"""A job that is requested and then completed. After the Job example of mizchi/veri.

BUG: "drop" may lose a request, and "broken" leaves a completed job pending.
"""

from dataclasses import dataclass, replace

import smtmc

BUG = smtmc.parameter("BUG", "none", ["none", "drop", "broken"])
FAIR = smtmc.parameter("FAIR", True)


@dataclass(frozen=True)
class Job:
    pending: bool = False
    done: bool = False


machine = smtmc.Machine(Job())


@machine.action
def request(job: Job) -> Job | None:
    return None if job.pending or job.done else replace(job, pending=True)


@machine.action(fair="weak" if FAIR else None)
def complete(job: Job) -> Job | None:
    return Job(pending=BUG == "broken", done=True) if job.pending and not job.done else None


@machine.action
def wait(job: Job) -> Job:
    return job


if BUG == "drop":

    @machine.action
    def drop(job: Job) -> Job | None:
        return replace(job, pending=False) if job.pending and not job.done else None


@machine.invariant
def safe(job: Job) -> bool:
    return not (job.pending and job.done)


@machine.reachable
def finished(job: Job) -> bool:
    return job.done


machine.leads_to("response", lambda job: job.pending, finished)
