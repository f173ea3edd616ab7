"""Finds, parses and resolves the modules that a spec needs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from smtmc.frontends.tla.parsing.parser import parse_module
from smtmc.frontends.tla.parsing.scanner import ModuleText, scan_modules
from smtmc.frontends.tla.parsing.source import read_source
from smtmc.frontends.tla.parsing.syntax import Module, Operator, Use
from smtmc.frontends.tla.resolution.guess import ANY_ELEMENT
from smtmc.frontends.tla.resolution.interning import STANDARD_MODULES, ModuleOutline, list_identifiers
from smtmc.frontends.tla.resolution.primitives import CORE_PRIMITIVES, MODULE_PRIMITIVES
from smtmc.frontends.tla.resolution.resolver import ModuleFinder, ModuleInterface, Resolver
from smtmc.frontends.tla.resolution.stubs import remove_stubs
from smtmc.frontends.tla.resolution.unsupported_operators import (
    PROOF_LIBRARIES,
    UNSUPPORTED_OPERATORS,
    get_unsupported_operators,
)
from smtmc.model.errors import ParseError, SourceLocation, UnsupportedError, format_suggestion
from smtmc.model.source_map import DefinitionSource

# No library predicate has a top-level `\/` or `\E`: as a guard, it would generate one step many times.
LIBRARY_DIRECTORY = Path(__file__).parents[1] / "library"
_CORE = CORE_PRIMITIVES | {ANY_ELEMENT.name: ANY_ELEMENT}
_PRIVATE_MODULES = frozenset({"Walks"})


class ModuleLoader:
    """The root module and its transitive imports. A user's module takes precedence over the library's."""

    def __init__(self, spec: Path, libraries: Sequence[Path] = ()) -> None:
        self.source = read_source(spec)
        self.files = [spec]
        self.definition_sources: list[DefinitionSource] = []
        self._directories = [spec.parent, *libraries]
        texts = scan_modules(self.source)
        if texts[0].name != spec.stem:
            raise ParseError(_describe_name_mismatch(spec, texts[0].name))
        self._texts = {text.name: text for text in reversed(texts)}
        # A module is None here while its imports are being read.
        self._user_modules: dict[str, ModuleInterface | None] = {}
        self._outlines: dict[str, ModuleOutline] = {}
        self.strings: list[str] = []
        self._library: dict[str, ModuleInterface] = {}
        self.root = self.find_module(texts[0].name, None)

    def get_interfaces(self) -> dict[str, ModuleInterface]:
        user_modules = {name: interface for name, interface in self._user_modules.items() if interface}
        submodules = {
            name: module
            for user_module in user_modules.values()
            for name, module in user_module.submodules.items()
        }
        return self._library | submodules | user_modules

    def list_interned_strings(self) -> Iterator[str]:
        """Yield the identifiers and then the string literals, in the order in which TLC interns them."""
        yield from list_identifiers(self.root.name, self._outlines)
        yield from self.strings

    def find_module(self, name: str, location: SourceLocation | None) -> ModuleInterface:
        if name not in self._user_modules:
            self._user_modules[name] = None
            self._reject_java_override(name, location)
            text = self._texts.get(name) or self._read_module(name, location)
            self._user_modules[name] = (
                self._load_user_module(text) if text else self._import_library_module(name, location)
            )
        interface = self._user_modules[name]
        if interface is None:
            raise ParseError(
                f"the module {name} depends on itself; remove the cycle of EXTENDS or INSTANCE", location
            )
        return interface

    def _reject_java_override(self, name: str, location: SourceLocation | None) -> None:
        if path := self._find_file(f"{name}.class"):
            message = (
                f"{path} overrides operators of the module {name} with Java code, which smtmc cannot "
                "run; remove that file to check the module's TLA+ definitions"
            )
            raise UnsupportedError(message, location)

    def _read_module(self, name: str, location: SourceLocation | None) -> ModuleText | None:
        if (path := self._find_file(f"{name}.tla")) is None:
            return None
        self.files.append(path)
        text = scan_modules(read_source(path))[0]
        if text.name != name:
            raise ParseError(_describe_name_mismatch(path, text.name), location)
        return text

    def _find_file(self, file_name: str) -> Path | None:
        return next(filter(Path.is_file, (directory / file_name for directory in self._directories)), None)

    def _load_user_module(self, text: ModuleText) -> ModuleInterface:
        module, strings = parse_module(text)
        self.definition_sources += module.definition_sources
        imports = []

        def find_import(name: str, location: SourceLocation | None) -> ModuleInterface:
            imports.append(name)
            return self.find_module(name, location)

        module, built_ins = remove_stubs(module, lambda: self._load_library_module(text.name).exports)
        interface = _resolve_module(
            module, ModuleInterface(text.name, dict(built_ins), dict(built_ins)), find_import
        )
        extends_count = len(module.extends)
        self._outlines[text.name] = ModuleOutline(
            imports[:extends_count], imports[extends_count:], text.list_identifiers()
        )
        self.strings += strings
        return interface

    def _import_library_module(self, name: str, location: SourceLocation | None) -> ModuleInterface:
        if name not in _list_library_names():
            user_module_names = [
                path.stem for directory in self._directories for path in directory.glob("*.tla")
            ]
            hint = (
                format_suggestion(name, [*_list_library_names(), *user_module_names])
                or "; --library DIR adds a directory to search"
            )
            raise ParseError(f"there is no module {name} beside the spec or in the library{hint}", location)
        self._outlines[name] = STANDARD_MODULES.get(name, ModuleOutline())
        return self._load_library_module(name)

    def _load_library_module(self, name: str, location: SourceLocation | None = None) -> ModuleInterface:
        """Return the library module `name`. Its imports resolve only to other library modules."""
        if name not in self._library:
            primitives = (
                _CORE if name == "Core" else MODULE_PRIMITIVES.get(name, {}) | get_unsupported_operators(name)
            )
            interface = ModuleInterface(
                name, dict(primitives), dict(primitives), has_proof_library=name in PROOF_LIBRARIES
            )
            if (path := LIBRARY_DIRECTORY / f"{name}.tla").is_file():
                module, _ = parse_module(scan_modules(read_source(path))[0], has_locations=False)
            else:
                extends = [
                    Use(None, extended_name) for extended_name in PROOF_LIBRARIES.get(name, "").split()
                ]
                module = Module(None, name, tuple(extends), ())
            self._library[name] = _resolve_module(module, interface, self._load_library_module)
        return self._library[name]


def _describe_name_mismatch(path: Path, module_name: str) -> str:
    return f"{path} contains the module {module_name}, not {path.stem}; rename the file or the module"


def _resolve_module(module: Module, interface: ModuleInterface, find_module: ModuleFinder) -> ModuleInterface:
    Resolver(interface, find_module).resolve_module(module)
    if not interface.declarations:
        for entity in interface.exports.values():
            if isinstance(entity, Operator):
                entity.is_portable = True
    return interface


def _list_library_names() -> set[str]:
    return {
        *MODULE_PRIMITIVES,
        *UNSUPPORTED_OPERATORS,
        *PROOF_LIBRARIES,
        *(path.stem for path in LIBRARY_DIRECTORY.glob("*.tla")),
    } - _PRIVATE_MODULES
