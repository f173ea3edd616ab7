"""The example models match the counts of their sources, or of a direct search over `Machine.moves`."""

import sys
from functools import partial

import pytest
from paths import REPOSITORY_ROOT

import smtmc
from smtmc.result.text import as_text

MODELS = REPOSITORY_ROOT / "models"
TASK_GROUP_STATES = [251, 243, 243, 219, 238, 230, 230, 206, 238, 230, 230, 206, 221, 213, 213, 189]


def run_model(command, model, constants=None, **settings):
    result = getattr(smtmc, command)(MODELS / f"{model}.py", constants=constants, **settings)
    assert not any("not translated" in warning for warning in result.warnings)
    assert result.verdict != "error", as_text(result)
    return result


run_reference_bfs = partial(run_model, "bfs", engine="reference")


def list_actions(trace):
    return [step.action for step in trace.steps[1:]]


def count_states_by_depth(machine, depth):
    """Return the number of states within 0, 1, ... `depth` steps, computed with `machine.moves`."""
    seen, frontier, sizes = set(machine.initial), machine.initial, [len(machine.initial)]
    while frontier and len(sizes) <= depth:
        frontier = {move.state for state in frontier for move in machine.moves(state)} - seen
        seen |= frontier
        sizes.append(len(seen))
    return sizes


UNFAIR = {"FAIR": False}
# The model, its constants, the property, and the steps of the shortest trace, before any loop closes.
BOUNDED_CHECKS = [
    ("job", {}, "safe", None),
    ("job", UNFAIR, "response", 1),
    ("job", {}, "response", None),
    ("job", {"BUG": "drop"}, "response", 1),
    ("task_group", {}, "safe", None),
    ("task_group", {}, "normal_return", 3),
    ("task_group", {}, "failed_return", 3),
    ("task_group", UNFAIR, "closing_returns", 1),
    ("task_group", {}, "closing_returns", None),
    ("task_group", {"IMPATIENT": True}, "body_done_returns", 2),
    ("task_group", {"POLICY": 2}, "closing_returns", None),
    ("task_group", {"POLICY": 4}, "closing_returns", None),
    ("task_group", {"BUG": "early-join"}, "no_orphans", 2),
    ("task_group", {"BUG": "leak"}, "resources", 3),
    ("task_group", {"BUG": "lost-cancel"}, "closing_returns", 3),
]


@pytest.mark.parametrize(("model", "constants", "name", "steps"), BOUNDED_CHECKS)
def test_bmc_gives_the_expected_verdict_and_trace_length(model, constants, name, steps):
    result = run_model("bmc", model, constants, properties=[name], bound=8)
    if steps is None:
        assert (result.verdict, result.bound) == ("bounded", 8)
    else:
        assert result.verdict == ("bounded" if name.endswith("_return") else "violated")
        assert len(list_actions(result.properties[0].trace)) == steps


@pytest.mark.parametrize(
    ("model", "policy"), [("job", None), *(("task_group", policy) for policy in range(16))]
)
def test_safe_is_inductive(model, policy):
    result = run_model("prove", model, None if policy is None else {"POLICY": policy}, inductive=["safe"])
    assert (result.verdict, result.engine) == ("holds", "inductive")


def test_the_broken_job_is_neither_inductive_nor_safe():
    assert run_model("prove", "job", {"BUG": "broken"}, inductive=["safe"]).kind == "not-inductive"
    assert list_actions(run_model("bmc", "job", {"BUG": "broken"}, invariants=["safe"]).trace) == [
        "request",
        "complete",
    ]


def test_task_group_has_the_expected_state_count_for_each_policy():
    counts_by_policy = [
        count_states_by_depth(smtmc.load_machine(MODELS / "task_group.py", POLICY=policy), 99)
        for policy in range(16)
    ]
    assert [sizes[-1] for sizes in counts_by_policy] == TASK_GROUP_STATES
    assert {sizes.index(sizes[-1]) for sizes in counts_by_policy} == {8}


@pytest.mark.parametrize(
    ("model", "constants", "distinct", "edges", "depth"),
    [
        ("job", {}, 3, 5, 3),
        ("task_group", {}, 251, 1318, 9),
        ("lease_clock", {}, 470, 1035, 15),
        ("lock_server", {}, 34, 48, 11),
        ("lock_server", {"BAG": True}, 34, 48, 11),
    ],
)
def test_reference_bfs_reports_the_expected_statistics(model, constants, distinct, edges, depth):
    result = run_reference_bfs(model, constants)
    assert (result.verdict, result.distinct, result.generated - 1, result.depth) == (
        "holds",
        distinct,
        edges,
        depth,
    )


@pytest.mark.parametrize(
    ("model", "constants", "distinct"),
    [
        *[
            ("task_group", {"BUG": bug}, count)
            for bug, count in [("early-join", 572), ("leak", 251), ("lost-cancel", 261)]
        ],
        *[
            ("lock_server", {"BUG": bug}, count)
            for bug, count in [("grant-all", 58), ("forget", 36), ("rewind", 34)]
        ],
        ("lock_server", {"DROPS": 1}, 146),
        ("lock_server", {"DROPS": 1, "BAG": True}, 62),
        ("lock_server", {"DUPLICATES": 1, "BAG": True}, 236),
        ("lock_server", {"CRASHES": 1}, 515),
        ("session_gating", {"CLIENTS": 1, "LOG": False}, 129),
    ],
)
def test_variants_have_the_expected_state_count(model, constants, distinct):
    assert count_states_by_depth(smtmc.load_machine(MODELS / f"{model}.py", **constants), 99)[-1] == distinct


@pytest.mark.parametrize(
    ("model", "constants", "distinct", "depth"),
    [
        ("session_gating", {"LOG": False}, 46_225, 7),
        ("handshake", {}, 103_823, 14),
        ("humming", {"SERVERS": 2}, 1856, 16),
    ],
)
def test_native_bfs_reports_the_expected_statistics(model, constants, distinct, depth):
    result = run_model("bfs", model, constants, engine="native")
    assert (result.verdict, result.distinct, result.depth) == ("holds", distinct, depth)


def test_the_vulnerable_lease_is_violated_in_four_steps():
    assert (
        run_model("bmc", "lease_clock", {"VULNERABLE": True}, bound=3, invariants=["single_writer"]).verdict
        == "bounded"
    )
    trace = run_model("bmc", "lease_clock", {"VULNERABLE": True}).trace
    assert list_actions(trace) == ["advance", "advance", "take_over(1)", "publish"]
    assert count_states_by_depth(smtmc.load_machine(MODELS / "lease_clock.py", VULNERABLE=True), 8)[-1] == 445


@pytest.mark.parametrize(
    ("bug", "name", "trace_length"),
    [("grant-all", "mutex", 7), ("forget", "all_replied", 8), ("rewind", "phase_monotone", 5)],
)
def test_lock_server_bugs_are_found_by_search_simulation_and_replay(bug, name, trace_length, tmp_path):
    result = run_reference_bfs("lock_server", {"BUG": bug}, save=tmp_path / "trace.json")
    assert (result.property, len(result.trace.steps)) == (name, trace_length)
    assert run_model("simulate", "lock_server", {"BUG": bug}, runs=5000, depth=40).property == name
    assert run_model("replay", "lock_server", {"BUG": bug}, trace=tmp_path / "trace.json").property == name


@pytest.mark.parametrize(
    ("model", "constants", "name", "trace_length"),
    [
        ("lock_server", {"DROPS": 1}, "all_replied", 8),
        ("lock_server", {"DROPS": 1, "BAG": True}, "all_replied", 6),
        ("lock_server", {"CRASHES": 1}, "mutex", 9),
        ("session_gating", {"BUG": "no-privilege-check"}, "privilege_was_held", 4),
        ("handshake", {"BUG": "any-version"}, "answers_are_true", 4),
        ("handshake", {"BUG": "late"}, "never_waits_too_long", 7),
        ("news_threads", {"BUG": "one-way"}, "links_agree", 3),
        ("news_threads", {"BUG": "stale-first-child"}, "links_exist", 4),
        ("drop_box", {"BUG": "guessed-name"}, "contents_stay_hidden", 5),
        ("drop_box", {"BUG": "stale-privileges"}, "contents_stay_hidden", 7),
    ],
)
def test_bmc_finds_seeded_bugs(model, constants, name, trace_length):
    result = run_model("bmc", model, constants, properties=[name])
    assert (result.property, len(result.trace.steps), result.replayed) == (name, trace_length, True)


def test_a_lemma_includes_the_type_invariant_of_an_actor_system():
    assert run_model("prove", "lock_server", invariants=["all_replied"], lemmas=["mutex"]).verdict == "holds"


def test_a_depth_limited_search_is_unknown():
    assert run_reference_bfs("lock_server", max_depth=6).verdict == "unknown"


def test_session_gating_with_a_log_has_the_expected_counts_and_witnesses():
    sizes = {1: [1, 9, 64, 204, 671, 2235], 2: [1, 21, 273, 2401], 3: [1, 37, 820]}
    for clients, expected in sizes.items():
        machine = smtmc.load_machine(MODELS / "session_gating.py", CLIENTS=clients)
        assert count_states_by_depth(machine, len(expected) - 1) == expected
    result = run_model("bmc", "session_gating", bound=4)
    assert result.verdict == "bounded"
    assert {
        outcome.name: len(list_actions(outcome.trace)) for outcome in result.properties if outcome.trace
    } == {
        "full_queue": 2,
        "rejects_stranger": 2,
        "rejects_unprivileged": 3,
        "serves_privileged": 3,
    }


def test_all_the_function_proofs_hold():
    result = run_model("prove", "frames")
    assert result.verdict == "holds"
    assert run_model("crosscheck", "frames", properties=["fragments"], max_states=300).verdict == "bounded"
    assert len(result.properties) == 7 and result.properties[0].name == "xor_round_trip"


@pytest.mark.parametrize(
    ("bug", "name"),
    [("mask", "xor_round_trip"), ("empty-frame", "header_validation"), ("long-piece", "fragments")],
)
def test_function_proofs_find_seeded_bugs(bug, name):
    result = run_model("prove", "frames", {"BUG": bug}, properties=[name])
    assert (result.verdict, result.property, result.replayed) == ("violated", name, True)
    assert result.place.source.strip().startswith("assert")


SMALL_CONSTANTS = {
    "job": {},
    "task_group": {},
    "lease_clock": {},
    "lock_server": {},
    "session_gating": {"CLIENTS": 1, "LOG": False},
    "handshake": {"CLIENTS": 1},
    "news_threads": {"ARTICLES": 3},
    "drop_box": {"USERS": 1},
    "humming": {"SERVERS": 2, "EPOCHS": 2},
}


@pytest.mark.parametrize("model", SMALL_CONSTANTS)
def test_engines_and_tla_export_agree(model, tmp_path):
    result = run_model("crosscheck", model, SMALL_CONSTANTS[model], bound=4)
    assert result.verdict == "holds"
    run_model("export", model, SMALL_CONSTANTS[model], format="tla", output=tmp_path / "Exported.tla")
    exported = smtmc.bfs(tmp_path / "Exported.tla", engine="reference")
    assert (exported.verdict, exported.distinct, exported.depth) == ("holds", result.distinct, result.depth)


def test_an_export_keeps_fairness_and_properties(tmp_path):
    for constants, kind in ({"FAIR": False}, "liveness"), ({"BUG": "broken"}, "invariant"):
        run_model("export", "job", constants, format="tla", output=tmp_path / "Job.tla")
        assert smtmc.bfs(tmp_path / "Job.tla").kind == kind


@pytest.fixture
def nursery(monkeypatch):
    monkeypatch.syspath_prepend(MODELS)
    yield __import__("nursery")
    del sys.modules["nursery"]


@pytest.mark.parametrize(
    ("policy", "settings"), [(0, {}), (6, {"max_transitions": 60}), (9, {"max_transitions": 60})]
)
def test_the_nursery_conforms_to_task_group(nursery, policy, settings):
    machine = smtmc.load_machine(MODELS / "task_group.py", POLICY=policy)
    result = smtmc.conform(
        machine, partial(nursery.Driver.start, policy=policy), view=nursery.project_state, runs=60, **settings
    )
    assert result.verdict == "bounded", as_text(result)


def test_conformance_catches_the_bug_in_the_nursery(nursery):
    machine = smtmc.load_machine(MODELS / "task_group.py")
    result = smtmc.conform(machine, partial(nursery.Driver.start, buggy=True), view=nursery.project_state)
    assert (result.verdict, result.kind, result.replayed) == ("violated", "mismatch", True)
    assert [action.split("(")[0] for action in list_actions(result.trace)][1:] == ["spawn"]
