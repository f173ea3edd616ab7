"""And-inverter graphs.

A literal is twice a node's index, plus one if it is negated. Literal 0 is false and literal 1 is true.
"""

from collections.abc import Callable, Iterable, Sequence

from smtmc.circuits.tuning import TUNING
from smtmc.model.errors import UnsupportedError

FALSE_LITERAL, TRUE_LITERAL = 0, 1
NO_OPERAND = -1

# One literal for each value of a field. Exactly one of them is true.
type OneHot = tuple[int, ...]


class GraphFullError(UnsupportedError):
    """The graph has reached `max_work`."""


class AndInverterGraph:
    """A structurally hashed graph whose nodes are in topological order."""

    def __init__(self, max_work: int = TUNING.max_graph_work) -> None:
        self.left = [NO_OPERAND]
        self.right = [NO_OPERAND]
        self._gates: dict[int, int] = {}
        self.max_work = max_work
        self._charged_work = 0

    def __len__(self) -> int:
        return len(self.left)

    @property
    def work(self) -> int:
        """The number of distinct gates requested, simplified ones included, plus the charged work."""
        return len(self._gates) + self._charged_work

    def charge_work(self, work: int) -> None:
        """Add `work` units that create no gates. Raise `GraphFullError` above `max_work`."""
        self._charged_work += work
        if self.work > self.max_work:
            raise GraphFullError("the model needs too many gates to encode; reduce its constants")

    def run_with_budget[T](self, budget: int, build: Callable[[], T]) -> T | None:
        """Return `build()`, or None if it takes more than `budget` work units."""
        outer_max_work = self.max_work
        self.max_work = min(outer_max_work, self.work + budget)
        try:
            return build()
        except GraphFullError:
            if self.max_work == outer_max_work:
                raise
            return None
        finally:
            self.max_work = outer_max_work

    def _add_node(self, left: int, right: int) -> int:
        node = len(self.left)
        self.left.append(left)
        self.right.append(right)
        return 2 * node

    def add_input(self) -> int:
        return self._add_node(NO_OPERAND, NO_OPERAND)

    def add_field(self, size: int) -> OneHot:
        """Add the inputs of a field with `size` values. A field with two values takes one input."""
        if size == 1:
            return (TRUE_LITERAL,)
        if size == 2:
            bit = self.add_input()
            return bit ^ 1, bit
        return tuple([self.add_input() for _ in range(size)])

    def make_and(self, first: int, second: int) -> int:
        if first > second:
            first, second = second, first
        if first < 2:
            return second if first else FALSE_LITERAL
        key = first << 32 | second
        literal = self._gates.get(key)
        if literal is None:
            if len(self._gates) + self._charged_work > self.max_work:
                self.charge_work(0)
            literal = self._gates[key] = self._create_gate(first, second)
        return literal

    def _create_gate(self, first: int, second: int) -> int:
        """Add an AND gate, unless the operands of `second`, the later literal, simplify it."""
        if first ^ second < 2:
            return first if first == second else FALSE_LITERAL
        left, right = self.left[second >> 1], self.right[second >> 1]
        if first ^ 1 == left or first ^ 1 == right:
            return first if second & 1 else FALSE_LITERAL
        if first == left or first == right:  # noqa: SIM109  (hot)
            return self.make_and(first, (left + right - first) ^ 1) if second & 1 else second
        return self._add_node(first, second)

    def negate(self, literal: int) -> int:
        return literal ^ 1

    def make_or(self, first: int, second: int) -> int:
        return self.make_and(first ^ 1, second ^ 1) ^ 1

    def make_disjunction(self, literals: Iterable[int]) -> int:
        all_false = TRUE_LITERAL
        for literal in literals:
            if literal:
                all_false = self.make_and(all_false, literal ^ 1)
                if not all_false:
                    break
        return all_false ^ 1

    def make_conjunction(self, literals: Iterable[int]) -> int:
        return self.make_disjunction(literal ^ 1 for literal in literals) ^ 1

    def make_ite(self, condition: int, then: int, otherwise: int) -> int:
        if then == otherwise:
            return then
        if otherwise == TRUE_LITERAL:
            return self.make_or(condition ^ 1, then)
        if then == TRUE_LITERAL:
            return self.make_or(condition, otherwise)
        return self.make_or(self.make_and(condition, then), self.make_and(condition ^ 1, otherwise))

    def make_xor(self, first: int, second: int) -> int:
        return self.make_ite(first, second ^ 1, second)

    def make_exactly_one(self, literals: Sequence[int]) -> int:
        at_least_one, at_least_two = FALSE_LITERAL, FALSE_LITERAL
        for literal in literals:
            at_least_two = self.make_or(at_least_two, self.make_and(at_least_one, literal))
            at_least_one = self.make_or(at_least_one, literal)
        return self.make_and(at_least_one, at_least_two ^ 1)

    def split_conjuncts(self, literal: int) -> list[int]:
        """Return the conjuncts of `literal`, none of which is itself a conjunction."""
        visited, pending = {}, [literal]
        while pending:
            conjunct = pending.pop()
            if conjunct not in visited:
                visited[conjunct] = is_leaf = conjunct & 1 or self.left[conjunct >> 1] == NO_OPERAND
                pending += () if is_leaf else (self.left[conjunct >> 1], self.right[conjunct >> 1])
        return [conjunct for conjunct, is_leaf in visited.items() if is_leaf]

    def compute_cone(self, roots: Iterable[int], boundary_nodes: Iterable[int] = ()) -> list[int]:
        """Return the transitive fan-in of `roots` in topological order, cut off at `boundary_nodes`."""
        boundary = boundary_nodes if isinstance(boundary_nodes, dict | set) else set(boundary_nodes)
        left, right = self.left, self.right
        cone = set()
        pending = [root >> 1 for root in roots]
        while pending:
            node = pending.pop()
            if node and node not in cone and node not in boundary:
                cone.add(node)
                if left[node] != NO_OPERAND:
                    pending += (left[node] >> 1, right[node] >> 1)
        return sorted(cone)

    def compute_support(self, roots: Iterable[int]) -> list[int]:
        """Return the input nodes that `roots` depend on."""
        return [node for node in self.compute_cone(roots) if self.left[node] == NO_OPERAND]


class Substitution:
    """Copies literals from `source` to `target`, which may be the same graph, replacing the bound inputs."""

    def __init__(self, source: AndInverterGraph, target: AndInverterGraph) -> None:
        self.source, self.target = source, target
        self._images = {0: FALSE_LITERAL}

    def bind_inputs(self, literals: Iterable[int], images: Iterable[int]) -> None:
        for literal, image in zip(literals, images, strict=True):
            if literal > TRUE_LITERAL:
                self._images[literal >> 1] = image ^ (literal & 1)

    def map_unbound_input(self, node: int) -> int:
        """Return the image of the input `node`, which `bind_inputs` did not replace."""
        return 2 * node if self.target is self.source else self.target.add_input()

    def __call__(self, literal: int) -> int:
        images = self._images
        if literal >> 1 not in images:
            lefts, rights, make_and = self.source.left, self.source.right, self.target.make_and
            for node in self.source.compute_cone([literal], images):
                left, right = lefts[node], rights[node]
                if left == NO_OPERAND:
                    images[node] = self.map_unbound_input(node)
                else:
                    images[node] = make_and(images[left >> 1] ^ (left & 1), images[right >> 1] ^ (right & 1))
        return images[literal >> 1] ^ (literal & 1)
