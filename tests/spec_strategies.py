"""Hypothesis strategies for the text of well-formed TLA+ expressions, actions and small specs.

Most are well typed. Partial operators and occasional ill-typed values make evaluation errors frequent.
"""

from hypothesis import strategies as st

VARIABLES = {"n": "int", "b": "bool", "s": "set", "q": "seq", "f": "map", "r": "option", "ms": "records"}
HEADER = """
    CONSTANT Nil
    VARIABLES n, b, s, q, f, r, ms
    RECURSIVE Sum(_), Steps(_)
    Sum(S) == IF S = {} THEN 0 ELSE LET e == CHOOSE e \\in S : TRUE IN e + Sum(S \\ {e})
    Steps(k) == IF k <= 0 THEN 0 ELSE 1 + Steps(k \\div 2)
"""
_LEAVES = {
    "int": ["n", "n", "0", "1", "2", "3", "(-1)", "37"],
    "bool": ["b", "b", "TRUE", "FALSE"],
    "set": ["s", "s", "{}", "{1, 2}", "(0..2)"],
    "seq": ["q", "q", "<<>>", "<<2, 1>>"],
    "map": ["f", "f", "<<>>", "(0 :> 1)"],
    "record": ["[tag |-> 1, on |-> b]", "[tag |-> n, on |-> TRUE]", "[tag |-> 0]"],
    "option": ["r", "r", "Nil"],
    "records": ["ms", "ms", "{}"],
}
# «type» is a placeholder. In «int:type», $ is an integer; in «record:type», a record.
_TEMPLATES = {
    "int": [
        *(f"«int» {operator} «int»" for operator in ["+", "+", "-", "*", "\\div", "%"]),
        "-«int»",
        "2 ^ («int» % 4)",
        "Cardinality(«set»)",
        "Cardinality(«records»)",
        "Cardinality({«set», «set», «set»})",
        "Len(«seq»)",
        "Head(«seq»)",
        "«seq»[«int»]",
        "«map»[«int»]",
        "«option».tag",
        "Sum(«set»)",
        "Steps(«int»)",
        "CHOOSE $ \\in «set» : «int:bool»",
        "CASE «bool» -> «int» [] «bool» -> «int»",
        "LET $ == «int» IN «int:int»",
    ],
    "bool": [
        *(f"«bool» {operator} «bool»" for operator in ["/\\", "\\/", "=>", "<=>"]),
        *(f"«int» {operator} «int»" for operator in ["<", "<=", "#"]),
        *(f"«{kind}» = «{kind}»" for kind in _LEAVES),
        "~«bool»",
        "«int» \\in «set»",
        "«int» \\in Nat",
        "«option» \\in «records»",
        "«set» \\subseteq «set»",
        "«set» \\in SUBSET «set»",
        "«set» \\in {«set», «set»}",
        "«seq» \\in Seq(«set»)",
        "«map» \\in Seq(Nat)",
        "«map» \\in [«set» -> «set»]",
        "«option» \\in [tag : «set», on : BOOLEAN] \\cup {Nil}",
        "«seq» = «map»",
        "«any» = «any»",
        "«any» \\in «set»",
        "\\A $ \\in «set» : «int:bool»",
        "\\E $ \\in «set» : «int:bool»",
        "\\E $ \\in «records» : «record:bool»",
        "\\A $ \\in «records» : «record:bool»",
        "\\E $ \\in SUBSET «set» : Cardinality($) = «int»",
        "ENABLED (n' \\in «set» /\\ n' > «int»)",
    ],
    "set": [
        *(f"«set» {operator} «set»" for operator in ["\\cup", "\\cap", "\\"]),
        "{«int», «int»}",
        "(«int» % 3)..(«int» % 5)",
        "{$ \\in «set» : «int:bool»}",
        "{«int:int» : $ \\in «set»}",
        "{$.tag : $ \\in «records»}",
        "{$[1] + $[2] : $ \\in «set» \\X «set»}",
        "UNION {«int:set» : $ \\in «set»}",
        "CHOOSE $ \\in {«set», «set»} : TRUE",
        "DOMAIN «map»",
        "DOMAIN «seq»",
    ],
    "seq": [
        "<<«int», «int»>>",
        "Append(«seq», «int»)",
        "Tail(«seq»)",
        "«seq» \\o «seq»",
        "SubSeq(«seq», «int», «int»)",
        "SelectSeq(«seq», LAMBDA $ : «int:bool»)",
        "[«seq» EXCEPT ![«int»] = @ + «int»]",
        "[$ \\in 1..(«int» % 3) |-> «int:int»]",
        "«map»",
    ],
    "map": [
        "«int» :> «int»",
        "«map» @@ «map»",
        "[$ \\in «set» |-> «int:int»]",
        "[«map» EXCEPT ![«int»] = «int»]",
        "«seq»",
    ],
    "record": ["[tag |-> «int», on |-> «bool»]", "[«record» EXCEPT !.tag = «int»]"],
    "option": ["«record»", "«record»", "CHOOSE $ \\in «records» : TRUE"],
    "records": [
        "«records» \\cup {«record»}",
        "«records» \\ {«option»}",
        "{$ \\in «records» : «record:bool»}",
        "{«int:record» : $ \\in «set»}",
        "[tag : «set», on : {«bool»}]",
    ],
}


@st.composite
def expressions(draw, kind, depth=3, names=()):
    if kind == "any":
        kind = draw(st.sampled_from(list(_LEAVES)))
    if depth == 0 or draw(st.integers(0, 4)) == 4:
        bound_names = [name for name, name_kind in names if name_kind == kind] * 3
        fields = [f"{name}.tag" for name, name_kind in names if (name_kind, kind) == ("record", "int")] * 3
        return draw(st.sampled_from(bound_names + fields + _LEAVES[kind]))
    template = draw(st.sampled_from([*_TEMPLATES[kind], f"IF «bool» THEN «{kind}» ELSE «{kind}»"]))
    return _fill_template(draw, template, depth, names)


def _fill_template(draw, template, depth, names):
    name = f"x{depth}_{len(names)}"
    text, *segments = template.replace("$", name).split("«")
    for segment in segments:
        placeholder, suffix = segment.split("»")
        binder, _, kind = placeholder.rpartition(":")
        text += draw(expressions(kind, depth - 1, (*names, (name, binder)) if binder else names)) + suffix
    return f"({text})"


@st.composite
def actions(draw, depth=2, names=(), unassigned=tuple(VARIABLES)):
    """Draw an action that assigns the `unassigned` variables in most of its branches."""

    def draw_rest(*assigned, names=names):
        return draw(actions(depth - 1, names, tuple(name for name in unassigned if name not in assigned)))

    def draw_expression(kind):
        return draw(expressions(kind, 2, names))

    if depth < 0 or not unassigned:
        return f"UNCHANGED <<{', '.join(unassigned)}>>"
    variable, name = draw(st.sampled_from(unassigned)), f"y{depth}"
    match draw(st.integers(0, 10)):
        case 0:
            return f"({draw_rest()} \\/ {draw_rest()})"
        case 1:
            return f"({draw_expression('bool')} /\\ {draw_rest()})"
        case 2:
            return f"({draw_rest()} /\\ {draw_expression('bool')})"
        case 3:
            return f"(IF {draw_expression('bool')} THEN {draw_rest()} ELSE {draw_rest()})"
        case 4:
            kind, elements = draw(st.sampled_from([("int", "set"), ("record", "records")]))
            bound_names = (*names, (name, kind))
            return f"(\\E {name} \\in {draw_expression(elements)} : {draw_rest(names=bound_names)})"
        case 5:
            kind, elements = draw(st.sampled_from([("int", "n..(n + 30)"), ("set", "SUBSET (s \\cup 3..7)")]))
            return f"(\\E {name} \\in {elements} : {draw_rest(names=(*names, (name, kind)))})"
        case 6 if "n" in unassigned:
            bound_names = (*names, ("n'", "int"))
            return f"(n' \\in {draw_expression('set')} /\\ {draw_rest('n', names=bound_names)})"
    return f"({variable}' = {draw_expression(VARIABLES[variable])} /\\ {draw_rest(variable)})"


_INITIAL_CONJUNCTS = {
    "n": ["n = 1", "n \\in 0..2", "n \\in -3..40"],
    "b": ["b \\in BOOLEAN"],
    "s": ["s \\in SUBSET (0..2)", "s \\in {{1}, {0, 3}}", "s \\in SUBSET (0..(n % 3)) \\ {{}}"],
    "q": ["q \\in {<<>>, <<1>>, <<2, 0>>}", "q \\in [1..2 -> 0..1] \\cup {<<>>}", "q = <<n>>"],
    "f": ["f \\in [s -> 0..1]", "f \\in {<<>>, (0 :> 2), (1 :> 1 @@ 3 :> 0)}"],
    "r": ["r \\in {Nil} \\cup [tag : 0..1, on : BOOLEAN]", "r \\in {Nil, [tag |-> 2]}"],
    "ms": ["ms \\in SUBSET [tag : 0..1, on : {TRUE}]", "ms \\in {{}, {[tag |-> 2], [tag |-> 0, on |-> b]}}"],
}
initial_predicates = st.tuples(*map(st.sampled_from, _INITIAL_CONJUNCTS.values())).map(" /\\ ".join)
