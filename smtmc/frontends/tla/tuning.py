"""Budgets of the TLA+ front end. A spec that exceeds one is rejected."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TlaTuning:
    # Parses of one module, each after a workaround for a defect of the grammar.
    max_parse_attempt_count: int = 100
    # Operator applications that are being lowered at the same time.
    max_inlining_depth: int = 2000
    max_term_count: int = 500_000
    # Specializations of one recursive operator, and the longest chain in which each requires the next.
    max_specialization_count: int = 500
    max_unrolling_depth: int = 32


TUNING = TlaTuning()
