"""Checks that no mutant of a spec is proved for all sizes while a search refutes it at a small size.

Each mutant faces the first-order check with the invariant that was inferred for the original, less the
lemmas that Houdini drops. Inference here runs without the search that `prove --all-sizes` has beside it.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from functools import partial
from importlib import import_module
from pathlib import Path

import click
from mutants import FILE, list_mutations, write_mutant
from rows import Row, read_rows

from smtmc.commands.all_sizes import run_proof
from smtmc.engines.bfs.bfs import run_bfs
from smtmc.engines.proof.all_sizes.instances import build_instance, get_configured_instance, is_admitted
from smtmc.engines.proof.induction.findings import check_assumptions
from smtmc.engines.proof.quantified.all_sizes import infer_invariant
from smtmc.first_order.checker import InductionChecker
from smtmc.frontends.tla import load_model
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.conjuncts import Conjunct
from smtmc.model.request import Request
from smtmc.options import BfsOptions, ProveOptions
from smtmc.processes.runner import run_task
from smtmc.result.result import Result

MAX_SIZE = 5


def load_spec(row: Row) -> ParametricSpec:
    return ParametricSpec(Request(row.spec, row.config))


def infer_lemmas(row: Row, progress) -> Result:
    """Return the conjuncts of an invariant of `row`, as the warnings of a result."""
    spec = load_spec(row)
    found = infer_invariant(spec, InductionChecker(spec.model, spec.parameters))[0]
    return Result("holds", "", warnings=tuple(found.conjuncts.values()))


def prove_with_lemmas(row: Row, texts: tuple[str, ...], progress) -> Result:
    spec = load_spec(row)
    checker = InductionChecker(spec.model, spec.parameters)
    candidates = [*checker.properties, *(Conjunct(text, spec.lower_expression(text)) for text in texts)]
    report = checker.check_invariant(checker.find_inductive_subset(candidates), (), stops_at_failure=True)
    return Result("holds" if report.is_proved else "unknown", "")


def prove_by_inference(row: Row, progress) -> Result:
    spec = load_spec(row)
    options = ProveOptions(request=spec.request, all_sizes=True, workers=1)
    return run_proof(spec, check_assumptions(load_model(spec.request), options), options, progress)


def search_small_sizes(row: Row, max_states: int, progress) -> Result:
    """Search the configuration's instance, and those in which one constant, or each, has a size up to 5."""
    spec = load_spec(row)
    naturals = [constant.name for constant in spec.parameters.constants if constant.kind == "natural"]
    sorts = [sort.name for sort in spec.parameters.sorts]
    instances = [get_configured_instance(spec)]
    for size in range(1, MAX_SIZE + 1):
        instances += [build_instance(spec, dict.fromkeys(sorts, size), dict.fromkeys(naturals, size))]
        instances += [build_instance(spec, {name: size}) for name in sorts[:1]]
    for index, instance in enumerate(instances):
        if instance is not None and instance not in instances[:index] and is_admitted(spec, instance):
            options = BfsOptions(engine="interpreter", max_states=max_states, workers=1)
            result = run_bfs(spec.instantiate(instance)[0], options, lambda result: None)
            if result.verdict == "violated" or result.kind == "evaluation":
                return result
    return Result("bounded", "")


@click.command(help=__doc__)
@click.argument("tables", nargs=-1, required=True, type=FILE)
@click.option("--count", default=200, help="The number of mutants.")
@click.option("--seed", default=0)
@click.option("--max-states", default=3_000, help="The limit of each search.")
@click.option("--timeout", default=60.0, help="Seconds for each task.")
@click.option("--infer", is_flag=True, help="Search every mutant, and try inference on each refuted one.")
@click.option("--lemmas", "cache_path", type=Path, help="A JSON file that keeps the originals' invariants.")
def main(tables, count, seed, max_states, timeout, infer, cache_path):
    # Each task is a fork of this process.
    import_module("smtmc.engines.bfs.interpreted").load_kernels()
    generator, counts = random.Random(seed), Counter()
    lemmas = json.loads(cache_path.read_text("utf-8")) if cache_path and cache_path.exists() else {}
    pools = [(row, list(list_mutations(row))) for row in read_rows(tables)]
    schedule = sorted(
        (index, generator.random(), row, mutation)
        for row, pool in pools
        for index, mutation in enumerate(generator.sample(pool, len(pool)))
    )
    for _, _, row, mutation in schedule:
        if counts.total() == count:
            break
        if row.name not in lemmas:
            lemmas[row.name] = run_task(partial(infer_lemmas, row), timeout).warnings
            if cache_path:
                cache_path.write_text(json.dumps(lemmas), "utf-8")
        with tempfile.TemporaryDirectory() as directory:
            mutant = write_mutant(row, mutation, Path(directory))
            results = [run_task(partial(prove_with_lemmas, mutant, lemmas[row.name]), timeout)]
            if results[0].kind == "parse":
                continue
            finding = "not searched"
            if infer or results[0].verdict == "holds":
                search = run_task(partial(search_small_sizes, mutant, max_states), timeout)
                finding = "not refuted" if search.verdict == "bounded" else "search cut short"
                if search.verdict == "violated" or search.kind == "evaluation":
                    finding = "refuted"
                    results += [run_task(partial(prove_by_inference, mutant), timeout)] if infer else []
        is_proved = any(result.verdict == "holds" for result in results)
        has_crashed = any(result.kind == "internal" for result in results)
        failure = "timed out" if results[0].kind == "limit" else "not proved"
        outcome = "crashed" if has_crashed else "proved" if is_proved else failure, finding
        counts[outcome] += 1
        location = f"{row.name}, {mutation.file.name}:{mutation.line} -> {mutation.text}"
        print(f"{counts.total()} {', '.join(outcome)}: {location}", flush=True)
    print("\n".join(f"{total} {', '.join(outcome)}" for outcome, total in sorted(counts.items())))
    sys.exit(any(outcome == ("proved", "refuted") or "crashed" in outcome for outcome in counts))


if __name__ == "__main__":
    main()
