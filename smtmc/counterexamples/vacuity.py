"""Reports a liveness property that passes vacuously."""

from collections.abc import Iterable

from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.result.text import format_count
from smtmc.temporal.translation import Premise


def report_vacuity(
    recorder: VerdictRecorder,
    has_fair_behavior: bool,
    unreached_premises: Iterable[Premise],
    bound: int | None,
) -> None:
    """`bound` is None after a complete search or a proof. Otherwise a longer fair loop may exist."""
    bound_suffix = "" if bound is None else f" within {format_count(bound, 'step')}"
    if not has_fair_behavior and bound is None:
        recorder.record_vacuity(recorder.get_undecided_checks("liveness"), "no fair behaviour exists")
    elif not has_fair_behavior:
        recorder.warnings.append(f"the liveness check is vacuous: no fair behaviour loops{bound_suffix}")
    for check, _, location in unreached_premises:
        line_suffix = f" at line {location.line}" if location else ""
        recorder.warnings.append(
            f"the pass of {check.name} is vacuous:"
            f" the left side of ~>{line_suffix} is never reached{bound_suffix}"
        )
