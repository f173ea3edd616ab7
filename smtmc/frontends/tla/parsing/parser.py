"""Converts the tree-sitter tree of a module into a syntax tree."""

from collections.abc import Iterator

from tree_sitter import Node

from smtmc.frontends.tla.parsing.grammar import ParseTree, make_nesting_error
from smtmc.frontends.tla.parsing.precedence import OperatorToken, associate_operators
from smtmc.frontends.tla.parsing.scanner import ModuleText, scan_modules
from smtmc.frontends.tla.parsing.source import MAX_DIGITS, MAX_NESTING, Source, parse_string_literal
from smtmc.frontends.tla.parsing.symbols import SYMBOLS, SYNONYMS
from smtmc.frontends.tla.parsing.syntax import (
    Binder,
    BinderKind,
    Bound,
    Constant,
    Declaration,
    Expression,
    Instance,
    Label,
    Let,
    Local,
    Module,
    Operator,
    Parameter,
    Recursive,
    Statement,
    Unit,
    UnsupportedExpression,
    Update,
    Use,
)
from smtmc.model.errors import ParseError, SourceLocation, UnsupportedError
from smtmc.model.source_map import DefinitionSource
from smtmc.model.values import BOOLEAN, FALSE, STRING, TRUE

_PUNCTUATION = frozenset({
    "def_eq", "set_in", "gets", "all_map_to", "maps_to", "langle_bracket", "rangle_bracket",
    "rangle_bracket_sub", "case_box", "case_arrow", "label_as", "bullet_conj", "bullet_disj", "header_line",
})  # fmt: skip
_OPERATIONS = frozenset({"bound_infix_op", "bound_prefix_op", "bound_postfix_op"})
_SYMBOL_NODES = frozenset({"infix_op_symbol", "prefix_op_symbol", "postfix_op_symbol"})
_NUMBER_SETS = {"nat_number_set": "Nat", "int_number_set": "Int", "real_number_set": "Real"}
_NUMBER_BASES = {"nat_number": 10, "binary_number": 2, "octal_number": 8, "hex_number": 16}
_CONSTANTS = {"TRUE": TRUE, "FALSE": FALSE, "BOOLEAN": BOOLEAN, "STRING": STRING}
_QUANTIFIERS: dict[str, BinderKind] = {"forall": "forall", "exists": "exists"}
# The node types whose children are exactly the arguments of a primitive.
_PRIMITIVE_NODE_TYPES = {
    "conj_list": "$and",
    "disj_list": "$or",
    "finite_set_literal": "$set",
    "tuple_literal": "$tuple",
    "if_then_else": "$if",
    "case": "$case",
    "case_arm": "$arm",
    "set_of_functions": "$functions",
    "step_expr_or_stutter": "$stutter",
    "step_expr_no_stutter": "$change",
}


def parse_module(text: ModuleText, has_locations: bool = True) -> tuple[Module, list[str]]:
    """Return the syntax tree of `text`, and its string literals in source order."""
    converter = _Converter(text, has_locations)
    module = converter.convert_module(converter.tree.module)
    module.definition_sources = tuple(converter.definition_sources)
    return module, converter.strings


def parse_expression(source: Source) -> Expression:
    """Parse a standalone expression, by wrapping `source` in a module that starts on line 0."""
    wrapped = Source(source.file, f"---- MODULE M ---- ASSUME\n{source.text}\n====", first_line=0)
    match parse_module(scan_modules(wrapped)[0])[0].units:
        case [Statement(_, definition)]:
            return definition.body
    raise source.make_error("expected one expression", 0)


def _list_children(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type not in _PUNCTUATION]


class _Converter:
    def __init__(self, text: ModuleText, has_locations: bool) -> None:
        self.tree = ParseTree(text)
        self.get_text = self.tree.get_text
        self.has_locations = has_locations
        self.strings: list[str] = []
        self.definition_sources: list[DefinitionSource] = []
        self.depth = 0
        self._module_name = text.name

    def get_location(self, node: Node) -> SourceLocation | None:
        return self.tree.get_location(node) if self.has_locations else None

    def record_source(self, definition: Operator, body: Node) -> None:
        if location := definition.location:
            parameters = tuple(param.name for param in definition.params)
            body_range = self.tree.get_location(body), self.tree.get_end_location(body)
            self.definition_sources.append(
                DefinitionSource(definition.name, parameters, self._module_name, location, *body_range)
            )

    def get_name(self, node: Node) -> str:
        if node.type in _SYMBOL_NODES:
            return SYMBOLS[node.children[0].type].spelling
        return _NUMBER_SETS.get(node.type) or SYNONYMS.get(text := self.get_text(node), text)

    def convert_module(self, node: Node) -> Module:
        name, *children = _list_children(node)
        extends = [
            self.convert_use(name_node)
            for child in children
            if child.type == "extends"
            for name_node in _list_children(child)
        ]
        units = [unit for child in children for unit in self.convert_units(child, is_nested=False)]
        return Module(self.get_location(name), self.get_text(name), tuple(extends), tuple(units))

    def convert_units(self, node: Node, is_nested: bool) -> Iterator[Unit]:
        match node.type:
            case "constant_declaration" | "variable_declaration":
                for param in map(self.convert_parameter, _list_children(node)):
                    yield Declaration(param.location, param.name, param.arity, node.type[0] == "v")
            case "recursive_declaration":
                yield from (Recursive(self.convert_parameter(child)) for child in _list_children(node))
            case "local_definition":
                yield Local(self.convert_definition(_list_children(node)[0], is_nested))
            case "operator_definition" | "function_definition" | "module_definition" | "instance":
                yield self.convert_definition(node, is_nested)
            case "assumption" | "theorem":
                yield self.convert_statement(node)
            case "module":
                yield self.convert_module(node)

    def convert_statement(self, node: Node) -> Statement:
        children = _list_children(node)
        name = self.get_text(children.pop(0)) if node.child_by_field_name("name") else ""
        definition = Operator(
            self.get_location(node), name, (), self.convert_expression(children[0]), is_statement=True
        )
        self.record_source(definition, children[0])
        if node.type == "theorem":
            return Statement("theorem", definition)
        return Statement("axiom" if node.children[0].type == "AXIOM" else "assumption", definition)

    def convert_definition(self, node: Node, is_nested: bool) -> Operator | Instance:
        if node.type == "instance":
            return self.convert_instance(node, "", (), is_nested)
        *header_nodes, body = _list_children(node)
        name_node = node.child_by_field_name("name") or header_nodes[0]
        header_nodes.remove(name_node)
        location, name = self.get_location(name_node), self.get_name(name_node)
        if node.type == "function_definition":
            function = Binder(
                location, "function", self.convert_bounds(header_nodes), self.convert_expression(body)
            )
            return Operator(location, name, (), function, is_function=True, is_nested=is_nested)
        params = tuple(map(self.convert_parameter, header_nodes))
        if node.type == "module_definition":
            return self.convert_instance(body, name, params, is_nested)
        definition = Operator(location, name, params, self.convert_expression(body), is_nested=is_nested)
        self.record_source(definition, body)
        return definition

    def convert_instance(
        self, node: Node, name: str, params: tuple[Parameter, ...], is_nested: bool
    ) -> Instance:
        module, *substitutions = _list_children(node)
        explicit_substitutions = [
            (self.convert_parameter(left), self.convert_expression(right))
            for left, right in map(_list_children, substitutions)
        ]
        return Instance(
            self.get_location(module), name, params, self.get_text(module), explicit_substitutions, is_nested
        )

    def convert_parameter(self, node: Node) -> Parameter:
        if node.type != "operator_declaration":
            return Parameter(self.get_location(node), self.get_name(node))
        children = _list_children(node)
        name = next(child for child in children if child.type != "placeholder")
        return Parameter(self.get_location(node), self.get_name(name), len(children) - 1)

    def convert_bounds(self, nodes: list[Node]) -> tuple[Bound, ...]:
        return tuple(
            self.convert_bound(pattern, domain)
            for *patterns, last in map(_list_children, nodes)
            for domain in [self.convert_expression(last)]
            for pattern in patterns
        )

    def convert_bound(self, pattern: Node, domain: Expression | None) -> Bound:
        is_tuple_pattern = pattern.type == "tuple_of_identifiers"
        return Bound(
            tuple(map(self.convert_parameter, _list_children(pattern) if is_tuple_pattern else [pattern])),
            is_tuple_pattern,
            domain,
        )

    def convert_expressions(self, nodes: list[Node]) -> tuple[Expression, ...]:
        return tuple([self.convert_expression(node) for node in nodes])

    def convert_expression(self, node: Node) -> Expression:
        if node.type == "identifier_ref":
            return Use(self.get_location(node), self.get_text(node))
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise make_nesting_error("expressions", MAX_NESTING, self.get_location(node))
        expression = (
            associate_operators(self.flatten_operation(node))
            if node.type in _OPERATIONS
            else self.convert_operand(node)
        )
        self.depth -= 1
        return expression

    def flatten_operation(self, root: Node) -> Iterator[OperatorToken | Expression]:
        """Yield operators and operands in source order, as the grammar's precedence differs from SANY's."""
        pending = [(root, "")]
        while pending:
            node, parent_type = pending.pop()
            if node.type in _OPERATIONS:
                pending += [(child, node.type) for child in reversed(node.named_children)]
            elif node.type in SYMBOLS:
                yield OperatorToken(self.get_location(node), SYMBOLS[node.type], parent_type.split("_")[1])
            else:
                yield self.convert_expression(node)

    def convert_operand(self, node: Node) -> Expression:
        kind, location, children = node.type, self.get_location(node), _list_children(node)
        if kind in _PRIMITIVE_NODE_TYPES:
            return Use(location, _PRIMITIVE_NODE_TYPES[kind], self.convert_expressions(children))
        if kind in _NUMBER_BASES:
            digits = self.get_text(children[1] if children else node)
            if len(digits) > MAX_DIGITS:
                raise UnsupportedError(f"this number has more than {MAX_DIGITS:,} digits", location)
            return Constant(location, int(digits, _NUMBER_BASES[kind]))
        match kind:
            case "parentheses" | "conj_item" | "disj_item":
                return self.convert_expression(children[0])
            case "function_evaluation":
                return Use(
                    location, "$apply", (self.convert_expression(children[0]), self.convert_key(children[1:]))
                )
            case "record_value":
                return Use(
                    location,
                    "$apply",
                    (self.convert_expression(children[0]), self.convert_field(children[1])),
                )
            case "string":
                self.strings.append(parse_string_literal(self.get_text(node), location))
                return Constant(location, self.strings[-1])
            case "boolean" | "boolean_set" | "string_set":
                return Constant(location, _CONSTANTS[self.get_text(node)])
            case "record_literal" | "set_of_records":
                return self.convert_record(
                    location, "$record" if kind == "record_literal" else "$records", children
                )
            case "except":
                return self.convert_except(location, children)
            case "other_arm":
                return Use(location, "$arm", (Constant(location, TRUE), self.convert_expression(children[0])))
            case "fairness":
                return Use(location, node.children[0].type, self.convert_expressions(children))
            case "let_in":
                units = [
                    unit for child in children[:-1] for unit in self.convert_units(child, is_nested=True)
                ]
                return Let(location, tuple(units), self.convert_expression(children[-1]))
            case "lambda":
                params = tuple(map(self.convert_parameter, children[:-1]))
                return Operator(location, "", params, self.convert_expression(children[-1]), is_nested=True)
            case "label":
                names = tuple(map(self.convert_use, children[1:-1]))
                return Label(
                    location, self.get_text(children[0]), names, self.convert_expression(children[-1])
                )
            case "prefixed_op" | "subexpression":
                head, *steps = map(self.convert_use, [*_list_children(children[0]), children[1]])
                return Use(location, head.name, head.args, tuple(steps))
            case "real_number":
                return UnsupportedExpression(location, "real numbers are not supported")
            case "assume_prove":
                return UnsupportedExpression(location, "an ASSUME ... PROVE has no value to check")
        return self.convert_binder(kind, location, children) or self.convert_use(node)

    def convert_binder(
        self, kind: str, location: SourceLocation | None, children: list[Node]
    ) -> Binder | None:
        match kind:
            case "bounded_quantification":
                bounds = self.convert_bounds(children[1:-1])
                return Binder(
                    location, _QUANTIFIERS[children[0].type], bounds, self.convert_expression(children[-1])
                )
            case "unbounded_quantification":
                bounds = tuple(self.convert_bound(pattern, None) for pattern in children[1:-1])
                quantifier = _QUANTIFIERS.get(children[0].type, "temporal")
                return Binder(location, quantifier, bounds, self.convert_expression(children[-1]))
            case "choose":
                bound = self.convert_bound(
                    children[0], self.convert_expression(children[1]) if len(children) == 3 else None
                )
                return Binder(location, "choose", (bound,), self.convert_expression(children[-1]))
            case "set_map":
                return Binder(
                    location, "map", self.convert_bounds(children[1:]), self.convert_expression(children[0])
                )
            case "set_filter" | "function_literal":
                return Binder(
                    location,
                    "filter" if kind == "set_filter" else "function",
                    self.convert_bounds(children[:-1]),
                    self.convert_expression(children[-1]),
                )
        return None

    def convert_use(self, node: Node) -> Use:
        match node.type:
            case "subexpr_component" | "subexpr_tree_nav":
                return self.convert_use(node.named_children[0])
            case "bound_op" | "bound_nonfix_op":
                name, *args = _list_children(node)
                return Use(self.get_location(node), self.get_name(name), self.convert_expressions(args))
            case "operator_args":
                return Use(self.get_location(node), "", self.convert_expressions(_list_children(node)))
            case "langle_bracket" | "rangle_bracket":
                return Use(self.get_location(node), "<<" if node.type[0] == "l" else ">>")
        return Use(self.get_location(node), self.get_name(node))

    def convert_field(self, node: Node) -> Constant:
        return Constant(None, self.get_text(node))

    def convert_key(self, nodes: list[Node]) -> Expression:
        keys = self.convert_expressions(nodes)
        return keys[0] if len(keys) == 1 else Use(keys[0].location, "$tuple", keys)

    def convert_record(
        self, location: SourceLocation | None, primitive_name: str, children: list[Node]
    ) -> Use:
        names: dict[str, None] = {}
        for child in children[::2]:
            if self.get_text(child) in names:
                raise ParseError(
                    f"the field {self.get_text(child)} is given twice; remove one", self.get_location(child)
                )
            names[self.get_text(child)] = None
        return Use(
            location,
            primitive_name,
            (Constant(location, tuple(names)), *self.convert_expressions(children[1::2])),
        )

    def convert_except(self, location: SourceLocation | None, children: list[Node]) -> Expression:
        function = self.convert_expression(children[0])
        for path, new_value in map(_list_children, children[1:]):
            keys = [
                self.convert_key(_list_children(step))
                if step.type == "except_update_fn_appl"
                else self.convert_field(_list_children(step)[0])
                for step in _list_children(path)
            ]
            function = Update(
                location, function, tuple(keys), Parameter(location, "@"), self.convert_expression(new_value)
            )
        return function
