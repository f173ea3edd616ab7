"""Conjectures lemmas from causes: a literal that is false in Init was set by an action with other effects.

A preimage of a bad state has only the literals that the bad state needs. A causal lemma adds their origin, as
in "if Abort was sent, some manager has aborted", and can replace thousands of other lemmas.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from smtmc.circuits.aig.graph import TRUE_LITERAL
from smtmc.circuits.system.circuit import Transition
from smtmc.circuits.system.cubes import Justification
from smtmc.circuits.system.transition_system import TransitionSystem
from smtmc.engines.proof.tuning import TUNING
from smtmc.invariants.reachable_samples import ReachableSamples
from smtmc.model.bit_masks import get_bit_indices


class _TransitionEffect(NamedTuple):
    guard: int
    written_mask: int  # The bits of the fields that the transition updates.
    constant_mask: int  # The bits of the constant values that it assigns.


class CausalLemmaGenerator:
    def __init__(
        self, system: TransitionSystem, intersects_init: Callable[[int], bool], samples: ReachableSamples
    ) -> None:
        self._cube_encoding, self._intersects_init, self._samples = (
            system.cube_encoding,
            intersects_init,
            samples,
        )
        self._writers: dict[int, list[tuple[Transition, _TransitionEffect]]] = {}
        for transition in system.step.relation.transitions:
            effect = self._summarize_transition(transition)
            for field_index in transition.updates:
                self._writers.setdefault(field_index, []).append((transition, effect))
        self._get_setting_effects = cache(self._find_setting_effects)

    def _summarize_transition(self, transition: Transition) -> _TransitionEffect:
        cube_encoding, updates = self._cube_encoding, transition.updates.items()
        constant_bits = [
            cube_encoding.offsets[field_index] + value_literals.index(TRUE_LITERAL)
            for field_index, value_literals in updates
            if TRUE_LITERAL in value_literals
        ]
        return _TransitionEffect(
            transition.guard,
            sum(cube_encoding.field_masks[field_index] for field_index in transition.updates),
            sum(1 << bit for bit in constant_bits),
        )

    def _find_setting_effects(self, cube_literal: int) -> list[_TransitionEffect]:
        field_index = self._cube_encoding.get_field_index(cube_literal)
        allowed_indices = get_bit_indices(
            (self._cube_encoding.field_masks[field_index] ^ cube_literal)
            >> self._cube_encoding.offsets[field_index]
        )
        writers = [] if self._intersects_init(cube_literal) else self._writers.get(field_index, [])
        return [
            effect
            for transition, effect in writers
            if any(transition.updates[field_index][value_index] for value_index in allowed_indices)
        ]

    def propose_cube(self, cube: int, assignment: int) -> int | None:
        """Return a cube without samples that contains `assignment`, or None.

        It is a literal of `cube` with no possible cause, or a few literals together with their causes.
        """
        justify, samples = self._cube_encoding.compute_justification(assignment), self._samples
        cube_literals, extended_cube = self._cube_encoding.split_cube(cube), cube
        for cube_literal in cube_literals:
            is_caused, evidence = self._find_cause_evidence(cube_literal, assignment, justify)
            if is_caused and len(cube_literals) < TUNING.max_causal_literals:
                cube_literals += self._cube_encoding.split_cube(evidence & ~extended_cube)
                extended_cube |= evidence
            elif evidence and not is_caused and not samples.find_samples_in_cube(cube_literal | evidence):
                return samples.select_frequent_literals(cube_literal | evidence)
        return samples.find_unobserved_subcube(extended_cube) if extended_cube != cube else None

    def _find_cause_evidence(
        self, cube_literal: int, assignment: int, justify: Justification
    ) -> tuple[bool, int]:
        """Return whether some transition may have set `cube_literal`, and a cube of evidence.

        The evidence is that transition's guard and effects in `assignment`, or else the literals of
        `assignment` that rule out each transition.
        """
        cube_encoding, all_absent_evidence = self._cube_encoding, 0
        for guard, written_mask, constant_mask in self._get_setting_effects(cube_literal):
            justification = justify(guard)
            absent_evidence = (
                constant_mask
                & ~assignment
                & ~cube_encoding.field_masks[cube_encoding.get_field_index(cube_literal)]
            )
            if justification < 0 and not ~justification & written_mask:
                absent_evidence |= ~justification & cube_encoding.state_mask
            if not absent_evidence:
                constant_literals = (
                    sum(
                        cube_encoding.field_masks[cube_encoding.field_index_by_bit[bit]]
                        for bit in get_bit_indices(constant_mask & assignment)
                    )
                    & ~constant_mask
                )
                return True, (
                    max(justification, 0) & ~written_mask | constant_literals
                ) & cube_encoding.state_mask
            all_absent_evidence |= absent_evidence
        return False, all_absent_evidence
