"""Functions and sets that must not be evaluated in full."""

import pytest

import smtmc


@pytest.mark.parametrize("engine", ["reference", "interpreter", "native"])
def test_a_function_may_fail_at_keys_that_are_not_used(write_spec, engine):
    body = """
        VARIABLE s
        Rest == [i \\in 0..3 |-> 7 % i]
        Items == [i \\in 1..4 |-> s[i]]
        Init == s = <<2>>
        Next == s' = IF Len(s) < 3 THEN Append(s, Rest[Len(s)] + Items[1]) ELSE <<Items[3] % 4>>
        Known == DOMAIN Items = 1..4
        Wrong == Items[2] > 0
        """
    result = smtmc.bfs(write_spec(body, "INIT Init NEXT Next INVARIANT Known"), engine=engine)
    assert (result.verdict, result.distinct) == ("holds", 12)
    assert (
        smtmc.bfs(write_spec(body, "INIT Init NEXT Next INVARIANT Wrong"), engine=engine).kind == "evaluation"
    )


@pytest.mark.parametrize(("command", "step"), [(smtmc.bfs, 1), (smtmc.bmc, 1), (smtmc.bfs, -1)])
def test_membership_in_a_record_of_infinite_sets_is_structural(write_spec, command, step):
    body = f"""
        Types == [n |-> Nat, log |-> Seq(Nat), tag |-> {{"a"}}]
        VARIABLE x
        Init == x = [n |-> 0, log |-> <<>>, tag |-> "a"]
        Next == x' = IF x.n < 2 THEN [x EXCEPT !.n = @ + 1, !.log = Append(@, {step})] ELSE x
        Logs == [low \\in 0..1 |-> Seq(Nat \\ {{low}})]
        Typed == x.n \\in Types.n /\\ x.log \\in Logs[0] /\\ \\A k \\in DOMAIN x : x[k] \\in Types[k]
        """
    result = command(write_spec(body, "INIT Init NEXT Next INVARIANT Typed"))
    assert result.verdict in (("holds", "bounded") if step > 0 else ("violated",))
