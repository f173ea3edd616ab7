"""Makes small changes to specs, and compares each engine's answer on the result with TLC's."""

import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import click
import tree_sitter
from rows import Row, read_rows

import smtmc
from smtmc.commands.tlc import TlcResult, run_tlc
from smtmc.frontends import tla
from smtmc.frontends.tla.parsing.grammar import load_language
from smtmc.model.errors import UnsupportedError
from smtmc.model.request import Request
from smtmc.model.terms import walk_terms

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
BOUND = 8
ENGINES = {
    "reference": (smtmc.bfs, {"engine": "reference"}),
    "interpreter": (smtmc.bfs, {"engine": "interpreter"}),
    "native": (smtmc.bfs, {"engine": "native"}),
    "bmc": (smtmc.bmc, {"bound": BOUND}),
    "prove": (smtmc.prove, {}),
}
_OPERATOR_REPLACEMENTS = {
    "eq": "#",
    "neq": "=",
    "lt": "<=",
    "leq": "<",
    "gt": ">=",
    "geq": ">",
    "in": "\\notin",
    "notin": "\\in",
}
_OPERATOR_REPLACEMENTS |= {
    "plus": "-",
    "minus": "+",
    "cup": "\\",
    "setminus": "\\cup",
    "forall": "\\E",
    "exists": "\\A",
}


class Mutation(NamedTuple):
    file: Path
    line: int
    start: int
    end: int
    text: str


def list_mutations(row: Row) -> Iterator[Mutation]:
    """Yield the mutations of the lines that the checks of `row` reach."""
    request = Request(row.spec, row.config)
    try:
        model = tla.load_model(request)
    except UnsupportedError:
        return
    roots = [model.init, model.next, *model.fairness, *(check.term for check in model.checks)]
    reached = {
        (Path(term.location.file).name, term.location.line) for term in walk_terms(*roots) if term.location
    }
    parser = tree_sitter.Parser(load_language())
    for file in tla.list_source_files(request):
        pending = [parser.parse(file.read_bytes()).root_node] if file.suffix == ".tla" else []
        while pending:
            node = pending.pop()
            pending += node.named_children
            if (file.name, node.start_point.row + 1) in reached and (change := _choose_replacement(node)):
                yield Mutation(
                    file, node.start_point.row + 1, change[0].start_byte, change[0].end_byte, change[1]
                )


def _choose_replacement(node: tree_sitter.Node) -> tuple[tree_sitter.Node, str] | None:
    assigns = re.match(rb"\w+'|UNCHANGED", node.parent.text if node.parent else b"")
    match node.type:
        case "conj_item" if not re.search(rb"'|UNCHANGED", node.text):
            return node.named_children[-1], "TRUE"
        case "fairness":
            return node, "TRUE"
        case "nat_number":
            return node, str(int(node.text) + 1)
        case "boolean":
            return node, "FALSE" if node.text == b"TRUE" else "TRUE"
        case kind if kind in _OPERATOR_REPLACEMENTS and not assigns:
            return node, _OPERATOR_REPLACEMENTS[kind]
    return None


def write_mutant(row: Row, mutation: Mutation, directory: Path) -> Row:
    for file in [*row.spec.parent.glob("*.tla"), row.config]:
        shutil.copyfile(file, directory / file.name)
    source = mutation.file.read_bytes()
    # Padding keeps what follows on the line in its column.
    text = mutation.text.encode().ljust(min(mutation.end - mutation.start, 8))
    (directory / mutation.file.name).write_bytes(source[: mutation.start] + text + source[mutation.end :])
    return row._replace(spec=directory / row.spec.name, config=directory / row.config.name)


def compare_with_tlc(engine: str, result: smtmc.Result, oracle: TlcResult) -> str:
    if result.kind == "internal":
        return "crash"
    if result.verdict == "unknown" or result.kind == "unsupported":
        return "open"
    if ENGINES[engine][0] is smtmc.bfs and result.verdict == "bounded":
        # TLC passes a search under a SYMMETRY or VIEW that is not verified.
        return "same" if oracle.kind == "ok" else "differs"
    if ENGINES[engine][0] is smtmc.bfs:
        return "same" if oracle.agrees_with(result) else "differs"
    if result.verdict == "bounded":
        if oracle.kind in ("liveness", "error"):
            return "open"
        return "same" if oracle.kind == "ok" or oracle.depth > BOUND + 1 else "differs"
    if engine == "bmc" and result.verdict == "violated":
        return "same" if oracle.agrees_with(result) else "differs"
    return "same" if (result.verdict == "holds") == (oracle.kind == "ok") else "differs"


@click.command(help=__doc__)
@click.argument("jar", type=FILE)
@click.argument("tables", nargs=-1, required=True, type=FILE)
@click.option("--count", default=1000, help="The number of mutants to compare.")
@click.option("--seed", default=0)
@click.option("--max-distinct", default=2000, help="Leave out the rows with more states.")
@click.option("--timeout", default=5.0, help="Seconds for each run.")
@click.option(
    "--keep", type=click.Path(path_type=Path), help="Copy each mutant that shows a disagreement here."
)
@click.option("--engine", "engines", multiple=True, default=list(ENGINES), type=click.Choice(ENGINES))
def main(jar, tables, count, seed, max_distinct, timeout, keep, engines):
    # Each run is a fork of this process, and need not load these again.
    import_module("smtmc.engines.bfs.native")
    import_module("smtmc.engines.bfs.interpreted")
    import_module("smtmc.commands.prove")
    rows = [row for row in read_rows(tables) if 0 < (row.distinct or 0) <= max_distinct]
    rng, outcome_counts, compared_count = random.Random(seed), Counter(), 0
    pools = [
        (row, rng.sample(mutations, len(mutations)))
        for row in rows
        if (mutations := list(list_mutations(row)))
    ]
    schedule = sorted(
        (index, rng.random(), row, mutation) for row, pool in pools for index, mutation in enumerate(pool)
    )
    for _, _, row, mutation in schedule:
        if compared_count == count:
            break
        with tempfile.TemporaryDirectory() as directory:
            mutant = write_mutant(row, mutation, Path(directory))
            try:
                oracle = run_tlc(jar, mutant.spec, mutant.config, timeout=timeout, is_short=True)
            except subprocess.TimeoutExpired:
                continue
            if oracle.kind == "parse":
                continue
            compared_count += 1
            outcome_counts["TLC", oracle.kind] += 1
            for engine in engines:
                check, settings = ENGINES[engine]
                result = check(mutant.spec, config=mutant.config, timeout=timeout, workers=1, **settings)
                outcome_counts[engine, outcome := compare_with_tlc(engine, result, oracle)] += 1
                if outcome in ("crash", "differs"):
                    location = f"{row.name}, {mutation.file.name}:{mutation.line} -> {mutation.text}"
                    print(f"{compared_count} {outcome}: {location}")
                    print(f"  {engine}: {result.message}\n  TLC: {oracle}", flush=True)
                    if keep:
                        shutil.copytree(directory, keep / str(compared_count), dirs_exist_ok=True)
        if compared_count % 100 == 0:
            _print_summary(compared_count, outcome_counts)
    _print_summary(compared_count, outcome_counts)
    sys.exit(any(outcome in ("crash", "differs") for _, outcome in outcome_counts))


def _print_summary(compared_count: int, outcome_counts: Counter) -> None:
    print(f"{compared_count} mutants")
    for engine in "TLC", *ENGINES:
        counts = [
            f"{count} {outcome}"
            for (name, outcome), count in sorted(outcome_counts.items())
            if name == engine
        ]
        print(f"  {engine}: {', '.join(counts)}", flush=True)


if __name__ == "__main__":
    main()
