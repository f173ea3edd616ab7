"""The layout and the circuit are independent of clocks, hash seeds and thread counts."""

import os
import re
import subprocess
import sys

import pytest

# Queues of records and a set of messages keep overflowing the layout, in many states of one level.
MAILBOXES = """
    CONSTANT Nodes
    VARIABLES clock, inbox, delivered
    Init == clock = [n \\in Nodes |-> 0] /\\ inbox = <<>> /\\ delivered = {}
    Tick(n) == clock[n] < 9 /\\ clock' = [clock EXCEPT ![n] = @ + 1] /\\ UNCHANGED <<inbox, delivered>>
    Send(n, kind) == /\\ clock[n] > 4 /\\ Len(inbox) + Cardinality(delivered) < 2
                     /\\ inbox' = Append(inbox, [from |-> n, kind |-> kind, at |-> clock[n]])
                     /\\ UNCHANGED <<clock, delivered>>
    Deliver == inbox # <<>> /\\ inbox' = Tail(inbox)
               /\\ delivered' = delivered \\cup {Head(inbox)} /\\ clock' = clock
    Next == Deliver \\/ \\E n \\in Nodes : Tick(n) \\/ \\E kind \\in {"ping", "pong"} : Send(n, kind)
    """
# The first overflows are in a level of many batches, and each state overflows with its own value.
CHECKSUMS = """
    CONSTANT Nodes
    VARIABLES dial, checksum
    Init == dial = [i \\in 1..8 |-> 0] /\\ checksum = {}
    Turn(i) == checksum = {} /\\ dial[i] < 3 /\\ dial' = [dial EXCEPT ![i] = @ + 1] /\\ UNCHANGED checksum
    Seal == /\\ checksum = {} /\\ dial[1] + dial[2] + dial[3] + dial[4] + dial[5] + dial[6] + dial[7] = 12
            /\\ checksum' = {4 * dial[1] + dial[5]} /\\ UNCHANGED dial
    Next == Seal \\/ \\E i \\in 1..8 : Turn(i)
    """
SCRIPT = """
import sys, time
import smtmc
from smtmc.encoder import layout_refiner
from smtmc.engines.bfs import circuit_search
from dataclasses import replace

command, spec, workers, clock_rate, rounds = sys.argv[1:]
for name in "monotonic", "process_time", "perf_counter":
    setattr(time, name, lambda clock=getattr(time, name): clock() * float(clock_rate))
layout_refiner.TUNING = replace(layout_refiner.TUNING, max_sampled_states=2, validation_rounds=int(rounds))
circuit_search.TUNING = replace(circuit_search.TUNING, batch_bytes=1)
options = {"engine": "native", "workers": int(workers)} if command == "bfs" else {"bound": 7}
print(getattr(smtmc, command)(spec, deadlock=False, verbose=True, **options).verdict)
"""


@pytest.mark.parametrize(
    ("body", "command", "validation_rounds", "verdict"),
    [(MAILBOXES, "bmc", 6, "bounded"), (MAILBOXES, "bfs", 6, "holds"), (CHECKSUMS, "bfs", 0, "holds")],
    ids=["random walks", "beam search", "refinement"],
)
def test_two_runs_build_identical_circuits(write_spec, body, command, validation_rounds, verdict):
    spec = write_spec(body, "INIT Init NEXT Next CONSTANT Nodes = {a, b, c}")

    def get_digests(hash_seed, workers, clock_rate):
        arguments = map(str, (command, spec, workers, clock_rate, validation_rounds))
        environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
        process = subprocess.run(
            [sys.executable, "-c", SCRIPT, *arguments], env=environment, capture_output=True, text=True
        )
        assert process.stdout.strip() == verdict, process.stderr
        return re.findall(r"digest (\w+)", process.stderr)

    digests = get_digests(hash_seed=1, workers=1, clock_rate=1)
    assert len(set(digests)) > 1
    assert get_digests(hash_seed=2, workers=3, clock_rate=0.01) == digests
