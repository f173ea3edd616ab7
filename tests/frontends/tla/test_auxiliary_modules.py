"""The library modules for visualization and real time."""

import smtmc


def test_modules_for_display_and_real_time_can_be_extended(write_spec):
    body = """
        ASSUME Cardinality(QuorumSystem(1..3)) = 11
        Init == now = 0
        Next == now' = 1 - now
        Unused == <<HTMLBody(Host), _TEPosition, RTnow(now)>>
        """
    extends = "RealTime, HTML, ShiViz, DifferentialEquations, QuorumTheorems"
    assert smtmc.bfs(write_spec(body, extends=extends)).distinct == 2
