"""Evaluates terms and actions on batches of states, in the kernel and on several threads."""

import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smtmc.evaluator.evaluator import Evaluator
from smtmc.interpreter.actions import ActionCompiler
from smtmc.interpreter.expressions import LEVEL
from smtmc.interpreter.program import RELOCATED, Operand, Program
from smtmc.interpreter.tuning import TUNING
from smtmc.interpreter.value_table import HANDLER_TYPE, IdRows, ValueTable, call_handler
from smtmc.kernels.interpreter import layout
from smtmc.model.errors import UnsupportedError
from smtmc.model.model import Model
from smtmc.model.terms import Term
from smtmc.processes.resources import cap_to_address_space, map_memory


class RunResult(NamedTuple):
    """For each row, its value and how many IDs it added to `output`. A row that failed has `NO_VALUE`."""

    values: NDArray[np.uint32]
    output_counts: NDArray[np.uint32]
    output: NDArray[np.uint32]


class Interpreter:
    """It computes a value only where the evaluator would give the same one, and fails on any other row.

    The caller passes those rows to an evaluator, which has the errors and the rare cases. Nothing is printed,
    but with `Model.prints_all` a row that would print fails. Call it on a large stack, as an engine's
    process has.
    """

    def __init__(self, model: Model, thread_count: int, max_bytes: int) -> None:
        self.evaluator = Evaluator(model, quiet=not model.prints_all)
        max_bytes = min(max_bytes, cap_to_address_space(4 * max_bytes) // 4)  # The caller maps tables too.
        self.values = ValueTable(model.order, max_bytes)
        self._program = Program(self.values, model.order, len(model.variables))
        self._level_register = self._program.registers[LEVEL]
        self.compiler = ActionCompiler(self._program, self.evaluator)
        for root in model.next, *model.constraints, *(check.term for check in model.checks):
            self.compiler.analysis.add_root(root)
        self.compile_predicate = cache(self._compile_predicate)
        self._call_function = lru_cache(TUNING.max_cached_values)(self._apply_function)
        self._callback, self._lock = HANDLER_TYPE(self._handle_callback), threading.Lock()
        memo_bytes = int(
            min(TUNING.max_memo_bytes, max_bytes * TUNING.max_memo_memory_fraction / thread_count)
        )
        self._workers = [_Worker(self._program, self._callback, memo_bytes) for _ in range(thread_count)]
        self._pool = ThreadPoolExecutor(thread_count)

    def _compile_predicate(self, term: Term) -> Operand:
        self.compiler.analysis.add_root(term)
        return self.compiler.compile_test(term)

    def _handle_callback(self, selector: int, address: int) -> int:
        """`selector` has the index of a function in its high half, and the number of IDs in its low half."""
        function_index, count = divmod(selector, 1 << 32)
        with self._lock:
            return self._call_function(function_index, ctypes.string_at(address, 4 * count))

    def _apply_function(self, function_index: int, argument_ids: bytes) -> int:
        try:
            arguments = map(self.values.decode_value, memoryview(argument_ids).cast("I"))
            return self.values.encode_value(self._program.functions[function_index](*arguments))
        except Exception:
            # No exception can cross the kernel. The evaluator raises it again, with its location.
            return layout.NO_VALUE

    def run_rows(
        self, operand: Operand, states: IdRows, successors: IdRows | None = None, level: int = 0
    ) -> RunResult:
        """Run `operand` on each of `states`, with the corresponding one of `successors` if given."""
        part_count = max(1, min(len(self._workers), len(states) // TUNING.min_rows_per_thread))
        bounds = [len(states) * part // part_count for part in range(part_count + 1)]
        level_binding = self._level_register, self.values.encode_value(level)

        def run_part(worker: _Worker, rows: slice) -> RunResult:
            return worker.run_rows(
                operand, states[rows], None if successors is None else successors[rows], level_binding
            )

        if part_count == 1:
            result = run_part(self._workers[0], slice(None))
        else:
            previous_size = threading.stack_size(TUNING.thread_stack_bytes)
            parts = self._pool.map(run_part, self._workers, [slice(*pair) for pair in pairwise(bounds)])
            threading.stack_size(previous_size)
            result = RunResult(*map(np.concatenate, zip(*parts, strict=True)))
        self.values.check_capacity()
        return result


class _Worker:
    """A private copy of the program, with its registers and memo tables, and an output buffer."""

    def __init__(self, program: Program, callback: Callable[[int, int], int], memo_bytes: int) -> None:
        self._program, self._copied_count = program, 0
        self._words = np.frombuffer(map_memory(TUNING.max_program_bytes), np.int64)
        self._output = np.frombuffer(map_memory(TUNING.output_bytes), np.uint32)
        self._memo_tables = np.frombuffer(map_memory(memo_bytes + 1), np.uint8)
        self._offset = self._words.ctypes.data - RELOCATED
        self._context = context = program.values.create_context()
        context[layout.CALLBACK // 8] = ctypes.cast(callback, ctypes.c_void_p).value or 0  # type: ignore[arg-type]
        context[layout.MEMO_TOP // 8] = self._memo_tables.ctypes.data
        context[layout.MEMO_LIMIT // 8] = self._memo_tables.ctypes.data + memo_bytes
        self._output_address = self._output.ctypes.data
        context[layout.OUTPUT_LIMIT // 8] = self._output_address + TUNING.output_bytes

    def _copy_new_words(self) -> None:
        words = np.array(self._program.words[self._copied_count :], np.int64)
        if self._copied_count + len(words) > len(self._words):
            raise UnsupportedError("the model is too large for the interpreter; use --engine reference")
        words[words >= RELOCATED] += self._offset
        self._words[self._copied_count :][: len(words)] = words
        self._copied_count += len(words)

    def run_rows(
        self, operand: Operand, states: IdRows, successors: IdRows | None, level_binding: tuple[Operand, int]
    ) -> RunResult:
        program, context, offset = self._program, self._context, self._offset
        if self._copied_count < len(program.words):
            self._copy_new_words()
        self._words[(level_binding[0] - RELOCATED) // 8] = level_binding[1]
        states = np.ascontiguousarray(states)
        successors = None if successors is None else np.ascontiguousarray(successors)
        results, outputs, start = np.empty((len(states), 2), np.uint32), [self._output[:0]], 0
        while start < len(states):
            context[layout.OUTPUT_TOP // 8] = self._output_address
            start += call_handler(
                "run_rows",
                context,
                *(operand + offset, len(states) - start, program.width, TUNING.recursion_stack_bytes),
                results[start:].ctypes.data,
                *(program.state_registers + offset, states[start:].ctypes.data),
                *(
                    program.primed_registers + offset,
                    0 if successors is None else successors[start:].ctypes.data,
                ),
            )
            outputs.append(
                self._output[: (context[layout.OUTPUT_TOP // 8] - self._output_address) // 4].copy()
            )
        return RunResult(results[:, 0], results[:, 1], np.concatenate(outputs))
