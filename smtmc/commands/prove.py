"""The `prove` command: unbounded proofs, by one engine or by a portfolio."""

from functools import partial

from smtmc.certificates.proof_checker import add_lemma_checks
from smtmc.circuits.symbolic.unbounded_integers import UnboundedIntegerError
from smtmc.commands.tuning import TUNING
from smtmc.engines.bmc.tuning import BmcTuning
from smtmc.engines.proof import ic3_method, k_induction_method
from smtmc.engines.proof.prover import Prover
from smtmc.engines.proof.quantified.tuning import ENGINE_NAME
from smtmc.engines.proof.quantified.tuning import TUNING as INFERENCE_TUNING
from smtmc.engines.proof.tuning import TUNING as PROOF_TUNING
from smtmc.engines.proof.tuning import ProofTuning
from smtmc.model.model import Model
from smtmc.model.phases import log_phase
from smtmc.model.terms import Bind, Const, Op, Term, unwrap_definitions, walk_terms
from smtmc.model.values import ModelValue
from smtmc.options import BmcOptions, Progress, ProveOptions
from smtmc.processes import runner
from smtmc.processes.portfolio import PortfolioTask, is_complete, run_portfolio
from smtmc.result.result import Result
lazy from smtmc.commands import all_sizes
lazy from smtmc.engines.bmc import bmc
lazy from smtmc.engines.proof import inductive, spacer
lazy from smtmc.engines.proof.quantified import fixed_size


def run_prove(
    model: Model, options: ProveOptions, progress: Progress, tuning: ProofTuning = PROOF_TUNING
) -> Result:
    if options.all_sizes:
        return all_sizes.prove_all_sizes(model, options, progress)
    if options.inductive:
        return inductive.check_inductive_invariant(model, options, progress)
    if options.engine == "spacer":
        return _run_spacer(model, options, progress)
    # Of the engines, only IC3 always yields a 1-inductive invariant.
    engine = "ic3" if options.emit_invariant and options.engine == "auto" else options.engine
    try:
        prover = Prover(model, options, tuning)
    except UnboundedIntegerError:
        if options.engine == "kind":
            raise
        return _run_spacer(model, options, progress)
    delay_seconds, tasks = TUNING.secondary_engine_delay_seconds, []
    if engine != "kind":
        method = ic3_method.make_ic3_method(options)
        tasks.append(PortfolioTask("ic3", partial(prover.run_method, "ic3", method, with_exact_search=True)))
    if engine != "ic3":
        task = partial(prover.run_method, "kind", k_induction_method.make_k_induction_method(options))
        tasks.append(PortfolioTask("kind", task, delay_seconds, TUNING.k_induction_niceness))
    if prover.has_counters and engine != "kind" and not options.emit_invariant:
        task = partial(_run_spacer, model, options)
        tasks.append(PortfolioTask("spacer", task, delay_seconds, TUNING.spacer_niceness))
    can_infer = options.request is not None and options.request.spec.suffix == ".tla"
    if can_infer and options.engine == "auto" and _has_large_set(model):
        task = partial(_prove_with_lemmas, model, options)
        tasks.append(PortfolioTask(ENGINE_NAME, task, INFERENCE_TUNING.start_delay_seconds))
    is_conclusive = partial(is_complete, options.keep_going)
    result = run_portfolio(tasks, progress, is_conclusive) if len(tasks) > 1 else tasks[0].task(progress)
    if can_infer and ".tla" in result.files and result.engine != ENGINE_NAME:
        progress(result)
        return fixed_size.replace_ground_module(result, model, options)
    if result.verdict != "violated" or not result.trace or options.keep_going or len(result.trace.steps) < 2:
        return result
    progress(result)
    shortest = _find_shortest_trace(model, options, len(result.trace.steps) - 1, prover.gate_count, tuning)
    return shortest if shortest.verdict == "violated" else result


def _has_large_set(model: Model) -> bool:
    """Return whether Next ranges over a constant set of processes, of which smaller instances may exist."""

    def count_elements(domain: Term) -> int:
        match unwrap_definitions(domain):
            case Const(frozenset() as elements):
                return sum(type(element) is ModelValue for element in elements)
            case Op("interval", (Const(int(low)), Const(int(high)))) if str(high) in model.constants.values():
                return high - low + 1
        return 0

    domains = (term.domain for term in walk_terms(model.next) if isinstance(term, Bind))
    return max(map(count_elements, domains), default=0) >= INFERENCE_TUNING.min_large_size


def _find_shortest_trace(
    model: Model, options: ProveOptions, step_count: int, gate_count: int, tuning: ProofTuning
) -> Result:
    """Run BMC up to `step_count` steps, within work limits for a circuit of `gate_count` gates."""
    bound = min(step_count, tuning.max_shortening_unrolled_gates // gate_count)
    limits = BmcTuning(
        max_propagations_per_solver=tuning.max_shortening_propagations,
        max_refinements=tuning.max_shortening_refinements,
    )
    # Only CaDiCaL counts propagations. In a child process, no failure can lose the trace already found.
    bmc_options = options.convert_to(BmcOptions, bound=bound, solver="auto")
    with log_phase("search for a shortest trace"):
        return runner.run_task(
            partial(bmc.run_bmc, add_lemma_checks(model, options), bmc_options, tuning=limits)
        )


def _run_spacer(model: Model, options: ProveOptions, progress: Progress) -> Result:
    """Defer the import of Z3, which would otherwise delay the start of the other portfolio tasks."""
    return spacer.run_spacer(model, options, progress)


def _prove_with_lemmas(model: Model, options: ProveOptions, progress: Progress) -> Result:
    """Defer the import of NumPy, as `_run_spacer` does that of Z3."""
    return fixed_size.prove_with_lemmas(model, options, progress)
