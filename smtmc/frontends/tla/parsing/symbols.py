"""The operator symbols of TLA+: one spelling for each, and SANY's precedence."""

from typing import NamedTuple


class OperatorSymbol(NamedTuple):
    """Two operators whose precedence ranges overlap need parentheses, unless equal and associative."""

    spelling: str
    low: int
    high: int
    is_associative: bool


# Each row: low and high precedence, left associativity, then pairs of grammar name and spelling.
_TABLE = r"""
1 1 no    implies =>
2 2 no    equiv <=> iff <=> leads_to ~> plus_arrow -+->
3 3 yes   land /\ lor \/
4 4 yes   lnot ~
4 15 no   always [] eventually <> enabled ENABLED unchanged UNCHANGED
5 5 no    eq = neq # lt < gt > leq <= geq >= in \in notin \notin subseteq \subseteq subset \subset
5 5 no    supset \supset supseteq \supseteq rs_ttile |- rd_ttile |= ls_ttile -| ld_ttile =| assign :=
5 5 no    bnf_rule ::= prec \prec succ \succ preceq \preceq succeq \succeq sim \sim simeq \simeq ll \ll
5 5 no    gg \gg asymp \asymp approx \approx cong \cong doteq \doteq propto \propto sqsubset \sqsubset
5 5 no    sqsubseteq \sqsubseteq sqsupset \sqsupset sqsupseteq \sqsupseteq
5 14 yes  cdot \cdot
6 6 yes   compose @@
7 7 no    map_to :> map_from <:
8 8 no    setminus \
8 8 yes   cap \cap cup \cup
9 9 no    dots_2 .. dots_3 ...
9 13 yes  dol $ doldol $$ qq ?? hashhash ## uplus \uplus sqcap \sqcap sqcup \sqcup
9 13 no   excl !!
9 14 no   wr \wr
10 10 yes plus + plusplus ++ oplus (+)
10 11 yes vert | vertvert || modmod %%
10 11 no  mod %
10 13 yes times \X
10 13 no  powerset SUBSET union UNION domain DOMAIN
11 11 yes minus - minusminus -- ominus (-)
12 12 no  negative -.
13 13 yes mul * mulmul ** amp & ampamp && odot (.) otimes (\X) star \star circ \o bigcirc \bigcirc
13 13 yes bullet \bullet
13 13 no  slash / slashslash // oslash (/) div \div
14 14 no  pow ^ powpow ^^
15 15 no  prime ' sup_plus ^+ asterisk ^* sup_hash ^#
"""

SYMBOLS = {
    grammar_name: OperatorSymbol(spelling, int(low), int(high), associativity == "yes")
    for low, high, associativity, *names in map(str.split, _TABLE.strip().splitlines())
    for grammar_name, spelling in zip(names[::2], names[1::2], strict=True)
}

# Alternative spellings of the symbols that a configuration can override.
SYNONYMS = {
    "=<": "<=",
    r"\leq": "<=",
    r"\geq": ">=",
    r"\circ": r"\o",
    r"\oplus": "(+)",
    r"\ominus": "(-)",
    r"\odot": "(.)",
    r"\oslash": "(/)",
    r"\otimes": r"(\X)",
}
