"""Finds the modules in a file and blanks all other text, so the grammar never sees a comment or PlusCal."""

import re
from itertools import pairwise
from typing import NamedTuple

from smtmc.frontends.tla.parsing.source import STRING_PATTERN, Source

_HEADER = r"-{4,}\s*MODULE\b\s*(?P<name>\w*)"
_MODULE_START = re.compile(rf"(?<!-){_HEADER}")
_MODULE_TOKEN = re.compile(
    rf"{STRING_PATTERN}|(?P<line>\\\*.*)|(?P<block>\(\*)|(?P<end>={{4,}})|{_HEADER}|-{{4,}}"
)
_CONFIG = re.compile(r"^-{4,}\s*CONFIG\s+(\w+)\s*-{4,}(.*?)(?:^={4,}|\Z)", re.MULTILINE | re.DOTALL)
_IDENTIFIER = re.compile(rf"{STRING_PATTERN}|\\[a-zA-Z]\w*|/\\|\\/|(?:[WS]F_|\]_|>>_)|(\w+)")

_THEOREM = re.compile(r"\b(?:THEOREM|LEMMA|PROPOSITION|COROLLARY)\b")
_PROOF = re.compile(r"(?<!<)<(?:\d+|[*+])>|\b(?:PROOF|BY|OBVIOUS|OMITTED)\b")
_QED = re.compile(r"\bQED\b")
# A keyword or a line that starts a top-level unit of a module.
UNIT_START = re.compile(
    r"\b(?:ASSUME|ASSUMPTION|AXIOM|CONSTANTS?|VARIABLES?|RECURSIVE|LOCAL|INSTANCE|USE|HIDE)\b"
    rf"|{_THEOREM.pattern}|----|====|^.*(?:==|≜)",
    re.MULTILINE,
)


class ModuleText(NamedTuple):
    """A module's code. Each character has the same line and column as in the source."""

    name: str
    source: Source
    code: str

    def list_identifiers(self) -> list[str]:
        return [identifier for identifier in _IDENTIFIER.findall(self.code) if identifier]


def _blank_text(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def remove_proofs(code: str) -> str:
    """Blank the proofs in `code`. A proof is assumed to end at the first unit after its last QED."""
    code_without_strings = re.sub(STRING_PATTERN, lambda string: _blank_text(string[0]), code)
    starts = [theorem.start() for theorem in _THEOREM.finditer(code_without_strings)]
    for start, limit in pairwise([*starts, len(code_without_strings)]):
        if proof := _PROOF.search(code_without_strings, start, limit):
            last_qed_end = max(
                [proof.end(), *(qed.end() for qed in _QED.finditer(code_without_strings, proof.end(), limit))]
            )
            end = (
                unit.start()
                if (unit := UNIT_START.search(code_without_strings, last_qed_end, limit))
                else limit
            )
            code = code[: proof.start()] + _blank_text(code[proof.start() : end]) + code[end:]
    return code


def scan_modules(source: Source) -> list[ModuleText]:
    """Return the top-level modules in `source`. TLC allows several in one file."""
    header = _MODULE_START.search(source.text)
    if header is None:
        raise source.make_error(
            "no module here: a module starts with a line such as ---- MODULE Name ----", 0
        )
    first_module, end = _scan_module(source, header)
    modules = [first_module]
    while header := _MODULE_START.search(source.text, end):
        try:
            module, end = _scan_module(source, header)
        except source.error_type:
            break  # Arbitrary text may follow the first module.
        modules.append(module)
    return modules


def _scan_module(source: Source, header: re.Match[str]) -> tuple[ModuleText, int]:
    text = source.text
    fragments = [_blank_text(text[: header.start()])]
    offset, depth = header.start(), 0
    while token := _MODULE_TOKEN.search(text, offset):
        end = source.find_comment_end(token.start()) if token["block"] else token.end()
        if token["block"] or token["line"]:
            # Keep tabs, because they determine the column of a following bullet.
            fragments += (
                text[offset : token.start()],
                "\t".join(map(_blank_text, text[token.start() : end].split("\t"))),
            )
        else:
            fragments.append(text[offset:end])
        offset = end
        depth += (token["name"] is not None) - bool(token["end"])
        if depth == 0:
            return ModuleText(header["name"], source, "".join(fragments)), end
    raise source.make_error("this module never ends: its last line must be ====", header.start())


def find_embedded_config(source: Source, name: str) -> Source | None:
    """Return the `---- CONFIG name ----` section of `source`, which TLC accepts as a configuration."""
    for section in _CONFIG.finditer(source.text):
        if section[1] == name:
            return Source(source.file, _blank_text(source.text[: section.start(2)]) + section[2])
    return None
