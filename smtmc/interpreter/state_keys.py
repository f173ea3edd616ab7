"""The key of a state under SYMMETRY and VIEW: the view of the least state in its orbit."""

from collections.abc import Sequence

from smtmc.evaluator.evaluator import Evaluator
from smtmc.evaluator.symmetry import Orbits
from smtmc.interpreter.expressions import ExpressionCompiler
from smtmc.interpreter.program import Operand
from smtmc.interpreter.tuning import TUNING
from smtmc.model.bit_masks import get_bit_indices
from smtmc.model.terms import Bind, Const, Op, Symbol, Term, Var, make_op, unwrap_definitions
from smtmc.model.values import TRUE, Fn, State

_IDENTITY = ()


class StateKeys:
    """`components` are the terms of a key. A tuple is not built, since each key would stay on the heap."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, model = evaluator, evaluator.model
        self._group = evaluator.compute_symmetry_group()
        self._orbits = Orbits(self._group, model.order)
        self.components = _split_tuple(model.view) if model.view else tuple(map(Var, model.variables))

    def evaluate_key(self, state: State) -> State:
        least_state = self._orbits.select_minimum_state(state, self._evaluator.model.comparison_order)
        return tuple(self._evaluator.evaluate_term(term, least_state) for term in self.components)

    def compile_key(self, compiler: ExpressionCompiler) -> Operand:
        """Return the node that outputs the key of the current state."""
        program, key = compiler.program, make_op("tuple", *self.components)
        compiler.analysis.add_root(key)
        bindings = [
            (program.get_register(term), None) if isinstance(term, Var) else (program.add_register(), term)
            for term in self.components
        ]
        output = program.bind_registers(
            [(register, compiler.compile_value(term)) for register, term in bindings if term],
            program.add_list_node("emit_solution", [register for register, _ in bindings]),
        )
        return self._permute_state(compiler, key.dependencies.reads, output) if self._group else output

    def _permute_state(self, compiler: ExpressionCompiler, variable_mask: int, output: Operand) -> Operand:
        """Run `output` with the variables in `variable_mask` replaced by those of the least state.

        Each variable in turn keeps the permutations that minimize it, until one is left.
        """
        program, compile_value = compiler.program, compiler.compile_value
        candidates, permutation = Symbol("candidates"), Symbol("permutation")
        group_register, permutation_register = program.registers[candidates], program.registers[permutation]
        value = program.add_register()
        unmemoized_image = program.add_node("permute_value", value, permutation_register, program.failure)
        image = program.add_memo_table(
            unmemoized_image, [value, permutation_register], TUNING.max_misses_per_hit
        )
        program.set_field(unmemoized_image, 2, image)

        def add_memo_table(node: Operand, source: Operand, parameter: Operand) -> Operand:
            body = program.bind_registers([(value, source)], node)
            return program.add_memo_table(body, [source, parameter], TUNING.max_misses_per_hit)

        variables = [program.get_variable_register(index, False) for index in get_bit_indices(variable_mask)]
        images = [
            (source, add_memo_table(unmemoized_image, source, permutation_register)) for source in variables
        ]
        is_identity = compile_value(make_op("same", permutation, Const(_IDENTITY)))
        first_candidate = Bind("choose", Symbol("element"), candidates, Const(TRUE))
        search = finish = program.bind_registers(
            [(permutation_register, compile_value(first_candidate))],
            program.add_node("evaluate_if", is_identity, output, program.bind_registers(images, output)),
        )
        is_decided = compile_value(make_op("same", make_op("cardinality", candidates), Const(1)))
        minimizers = program.add_node("select_minimizers", permutation_register, group_register, image)
        for index in reversed(self._evaluator.model.comparison_order):
            selection = add_memo_table(
                minimizers, program.get_variable_register(index, False), group_register
            )
            search = program.bind_registers(
                [(group_register, selection)], program.add_node("evaluate_if", is_decided, finish, search)
            )
        group = program.get_constant(frozenset([_IDENTITY, *map(Fn, self._group)]))
        return program.bind_registers([(group_register, group)], search)


def _split_tuple(term: Term) -> Sequence[Term]:
    match unwrap_definitions(term):
        case Op("tuple", components) if components:
            return [part for component in components for part in _split_tuple(component)]
        case unwrapped:
            return [unwrapped]
