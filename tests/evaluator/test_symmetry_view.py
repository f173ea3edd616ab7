"""The interaction of SYMMETRY and VIEW."""

import pytest

import smtmc


@pytest.mark.parametrize(
    ("initial_value", "next_value"),
    [
        ("None", "p"),
        ("{}", "IF p \\in hidden THEN hidden \\ {p} ELSE hidden \\cup {p}"),
        ("<<>>", "IF Len(hidden) < 2 THEN Append(hidden, p) ELSE <<>>"),
        ("<<>>", "IF p \\in DOMAIN hidden THEN <<>> ELSE p :> c[p] @@ hidden"),
        ("{}", "{m \\in hidden : m[2] # p /\\ m[1] % 2 = 0} \\cup {<<c[p] + 4 * Sum(c), p, Sum(c) % 3>>}"),
        ("[q \\in P |-> -3]", "[hidden EXCEPT ![p] = ((@ + 27) % 41) - 20]"),
        ("[q \\in P |-> None]", "[hidden EXCEPT ![p] = IF @ = None THEN {c[p]} ELSE None]"),
    ],
)
def test_view_is_applied_to_the_least_state_of_an_orbit(write_spec, initial_value, next_value):
    body = f"""
        CONSTANTS P, None
        VARIABLES hidden, c
        Sum(f) == Cardinality({{<<q, n>> \\in P \\X (1..3) : n <= f[q]}})
        Init == hidden = {initial_value} /\\ c = [p \\in P |-> 0]
        Next == \\E p \\in P : c' = [c EXCEPT ![p] = (@ + 1) % 4] /\\ hidden' = {next_value}
        Group == Permutations(P)
        Seen == c
        """
    spec = write_spec(
        body, "INIT Init NEXT Next CONSTANTS P = {a, b, d} None = None SYMMETRY Group VIEW Seen"
    )
    native, reference = (smtmc.bfs(spec, engine=engine) for engine in ("native", "reference"))
    assert native.verdict == "holds"
    assert (native.distinct, native.generated) == (reference.distinct, reference.generated)


@pytest.mark.parametrize(("hidden", "distinct"), [("last", 18), ("tally", 10)])
def test_orbit_representative_depends_on_variable_names_as_in_tlc(write_spec, hidden, distinct):
    body = f"""
        CONSTANT P
        VARIABLES {hidden}, c
        Init == {hidden} \\in P /\\ c = [p \\in P |-> 0]
        Next == \\E p \\in P : c' = [c EXCEPT ![p] = (@ + 1) % 3] /\\ {hidden}' = p
        Group == Permutations(P)
        Seen == c
        """
    spec = write_spec(body, "INIT Init NEXT Next CONSTANT P = {a, b, d} SYMMETRY Group VIEW Seen")
    assert smtmc.bfs(spec).distinct == distinct
