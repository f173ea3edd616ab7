"""A symbolic model checker for TLA+ specifications and Python step functions."""

lazy from smtmc.api import bfs, bmc, check, crosscheck, export, prove, replay, simulate, suite
lazy from smtmc.frontends.python.conformance.tester import conform
lazy from smtmc.frontends.python.loader import load_machine
lazy from smtmc.frontends.python.modeling.domains import U8, U16, U32, U64
lazy from smtmc.frontends.python.modeling.machine import Fairness, Machine, Move, parameter, updated
lazy from smtmc.frontends.python.modeling.object_machine import ObjectMachine
lazy from smtmc.frontends.python.modeling.proofs import proof
lazy from smtmc.result.result import Result

__all__ = ["Result", "bfs", "bmc", "check", "crosscheck", "export", "prove", "replay", "simulate", "suite"]
__all__ += [
    "U8",
    "U16",
    "U32",
    "U64",
    "Fairness",
    "Machine",
    "Move",
    "ObjectMachine",
    "conform",
    "load_machine",
    "parameter",
    "proof",
    "updated",
]
__version__ = "0.1.0"
