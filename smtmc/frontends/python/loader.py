"""Executes a model file and selects the checks that a request names."""

import ast
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import LazyImportType, ModuleType
from typing import Any

from smtmc.frontends.python.assembly import CheckSelection, assemble_model
from smtmc.frontends.python.cpython_bridge import CPythonBridge
from smtmc.frontends.python.imports import compile_file, isolate_imports
from smtmc.frontends.python.modeling.machine import PARAMETER_OVERRIDES, Machine, Property, PropertyRole
from smtmc.frontends.python.modeling.marks import MARKS, Mark, find_unexecuted_marks
from smtmc.frontends.python.modeling.parameters import ParameterOverrides
from smtmc.frontends.python.modeling.proofs import FunctionProof, find_proofs, get_proof, proof
from smtmc.frontends.python.modeling.sources import (
    describe_exception,
    find_syntax_tree,
    get_function_name,
    is_standard_module,
    locate_exception,
    locate_function,
)
from smtmc.frontends.python.modeling.truthiness import check_assertions
from smtmc.frontends.python.proof_model import build_proof_model
from smtmc.model.errors import (
    ConfigError,
    ParseError,
    SmtmcError,
    SourceLocation,
    UsageError,
    format_suggestion,
)
from smtmc.model.model import Model
from smtmc.model.request import Request
from smtmc.model.terms import Foreign, Term, Var
lazy from smtmc.frontends.python.equivalence import are_modules_equivalent


@contextmanager
def _override_parameters(override_texts: dict[str, str]) -> Iterator[ParameterOverrides]:
    """Apply `override_texts` in the block. Deferred annotations may read a parameter after the file ran."""
    overrides = ParameterOverrides(override_texts)
    with PARAMETER_OVERRIDES.set(overrides):
        yield overrides
    overrides.check_all_used()


@contextmanager
def prepare_process(request: Request) -> Iterator[None]:
    """Give imports and `parameter` calls the same meaning during a check as during loading."""
    with (
        nullcontext() if request.spec_object else isolate_imports([request.spec.parent, *request.libraries]),
        PARAMETER_OVERRIDES.set(ParameterOverrides(dict(request.constants))),
    ):
        yield


def _execute_file(path: Path, libraries: Iterable[Path] = ()) -> tuple[ModuleType, list[Mark]]:
    """Execute `path` as a new module that can import from its directory and from `libraries`."""
    marks: list[Mark] = []
    module = ModuleType(f"smtmc_model_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    directories = [str(directory.resolve()) for directory in (path.parent, *libraries)]
    original_path = list(sys.path)
    sys.path[:0] = directories
    try:
        with MARKS.set(marks):
            exec(compile_file(str(path)), vars(module))
            _resolve_lazy_imports(module, directories)
    except SmtmcError as error:
        error.location = error.location or locate_exception(error)
        raise
    except SyntaxError as error:
        raise ParseError(error.msg, _locate_syntax_error(error, path)) from None
    except (Exception, SystemExit) as error:
        raise ParseError(
            f"{path} cannot be run: {describe_exception(error)}", locate_exception(error)
        ) from None
    finally:
        # At the front of the path, user files would shadow libraries that the engines import later.
        sys.path[:] = dict.fromkeys([*original_path, *sys.path])
    return module, marks


def _list_unresolved_imports(module: ModuleType) -> list[str]:
    return [name for name, value in vars(module).items() if type(value) is LazyImportType]


def _resolve_lazy_imports(model: ModuleType, directories: list[str]) -> None:
    """Resolve the lazy imports of user modules while the model's `sys.path` and parameters are in effect."""
    user_packages = {
        path.stem
        for directory in directories
        for path in Path(directory).glob("*")
        if not is_standard_module(path.stem)
    }
    attempted: set[tuple[ModuleType, str]] = set()

    def find_lazy_imports() -> Iterator[tuple[ModuleType, str]]:
        modules = {
            name: module
            for name, module in sys.modules.items()
            if module and name.partition(".")[0] in user_packages
        }
        for module in model, *modules.values():
            yield from ((module, name) for name in _list_unresolved_imports(module))
        # After `lazy import package.module`, the package has no entry for the module.
        for package, _, name in (name.rpartition(".") for name in sorted(sys.lazy_modules)):
            if package in modules:
                yield modules[package], name

    while pending := [entry for entry in find_lazy_imports() if entry not in attempted]:
        attempted.update(pending)
        for module, name in pending:
            try:
                getattr(module, name)
            except (ImportError, AttributeError) as error:
                # A missing module is an error only when used. One that fails to execute could hide proofs.
                if locate_exception(error):
                    raise


def _locate_syntax_error(error: SyntaxError, path: Path) -> SourceLocation:
    return SourceLocation(
        str(error.filename or path),
        error.lineno or 1,
        max(error.offset or 1, 1),
        (error.text or "").rstrip("\n"),
    )


def _get_machine(module: ModuleType, marks: list[Mark]) -> Machine[Any]:
    machines = {id(value): name for name, value in vars(module).items() if isinstance(value, Machine)}
    if len(machines) != 1:
        description = f"several: {', '.join(machines.values())}" if machines else "none, and no @smtmc.proof"
        raise ConfigError(
            f"{module.__file__} should have one smtmc.Machine at its top level, but has {description}"
        )
    machine: Machine[Any] = getattr(module, *machines.values())
    _check_marks_used(module, marks, machine)
    return machine


def _check_marks_used(module: ModuleType, marks: list[Mark], machine: Machine[Any]) -> None:
    """Raise ConfigError for a function of `module` that is marked for its states, but is not in `machine`."""
    marked_code = {getattr(mark.function, "__code__", None) for mark in marks if mark.owner is machine}
    for function, owner, _ in marks:
        if (
            owner
            and getattr(function, "__module__", None) == module.__name__
            and getattr(function, "__code__", None) not in marked_code
            and set(map(type, owner.initial)) == set(map(type, machine.initial))
        ):
            raise ConfigError(
                f"{get_function_name(function)} would not be checked, because it is marked on another "
                "Machine than the one at the top level; mark every function on one Machine",
                locate_function(function),
            )
    find_unexecuted_marks(module, marks, lambda decorator: getattr(decorator, "__self__", None) is machine)


def load_machine(path: str | Path, **constants: object) -> Machine[Any]:
    """Return the machine that the file `path` defines, with its parameters set to `constants`."""
    override_texts = {
        name: value.name if hasattr(value, "name") else repr(value) for name, value in constants.items()
    }
    path = Path(path)
    with _override_parameters(override_texts):
        with isolate_imports([path.parent]) as copies:
            machine = _get_machine(*_execute_file(path))
        # The caller compares states with instances of its own classes, so its modules are used if current.
        if copies and are_modules_equivalent(sys.modules, copies):
            with isolate_imports([path.parent], shared={name: sys.modules[name] for name in copies}):
                machine = _get_machine(*_execute_file(path))
    return machine


def load_expressions(request: Request, expressions: Sequence[str]) -> tuple[Model, list[Term]]:
    """Return the model and a term for each of `expressions`, which can refer to state fields by name."""
    if request.has_entry_points:
        raise UsageError("--init, --next and --cinit name TLA+ definitions; a Python model declares its own")
    if request.config:
        raise UsageError("a Python model takes no cfg; set its parameters with --const NAME=VALUE")
    if request.spec_object:
        return _build_from_object(request, expressions)
    with _override_parameters(dict(request.constants)) as overrides:
        model, terms = _build_model(request, expressions, *_execute_file(request.spec, request.libraries))
    return replace(
        model, constants={name: repr(value) for name, value in overrides.resolved_values.items()}
    ), terms


def _build_model(
    request: Request, expressions: Sequence[str], module: ModuleType, marks: list[Mark]
) -> tuple[Model, list[Term]]:
    proofs, imported_proofs = find_proofs(module, marks)
    warnings = [
        f"the proof {name} at {location} is not checked, because its definition did not run"
        for name, location in find_unexecuted_marks(module, marks, lambda decorator: decorator is proof)
    ]
    terms: list[Term] = []
    if selected_proofs := _select_proofs(vars(module), proofs, request):
        if missing := _list_unresolved_imports(module):
            raise ParseError(f"{request.spec} cannot import {missing[0]}, which could be a proof")
        model = _build_proofs(request, expressions, selected_proofs)
        warnings += [
            f"the proof {function.__qualname__} of the module {function.__module__} is not checked; "
            "import it by name to include it"
            for function in imported_proofs
        ]
    else:
        model, terms = _build_machine(request, expressions, _get_machine(module, marks), vars(module))
    return replace(model, warnings=(*model.warnings, *warnings)), terms


def _build_proofs(request: Request, expressions: Sequence[str], proofs: list[FunctionProof]) -> Model:
    if expressions:
        raise UsageError("function proofs have no state to evaluate expressions in; remove --show")
    return build_proof_model(request.spec.stem, proofs, request.refusal)


def _build_machine(
    request: Request, expressions: Sequence[str], machine: Machine[Any], namespace: dict[str, Any]
) -> tuple[Model, list[Term]]:
    selection = _select_checks(request, machine, namespace)
    model, bridge = assemble_model(request.spec.stem, machine, selection, request.refusal)
    return model, [_compile_expression(text, model, bridge, namespace) for text in expressions]


def _build_from_object(request: Request, expressions: Sequence[str]) -> tuple[Model, list[Term]]:
    """Build the model of a machine or a proof that the calling process has already created."""
    if request.constants or request.libraries:
        raise UsageError("constants and libraries apply only to a file; the parameters are already evaluated")
    if sys.flags.optimize:
        raise UsageError("python -O removes assertions; run without it, or pass the path of the file")
    machine, marked_proof = request.spec_object, get_proof(request.spec_object)
    functions = (
        [marked_proof.function]
        if marked_proof
        else [
            *(action.function for action in machine.rules.values()),
            *(function for definition in machine.properties for function in definition.functions),
        ]
    )
    # Unmarked predicates are looked up beside the marked functions.
    namespace = dict(vars(sys.modules["__main__"]))
    for function in filter(inspect.isfunction, functions):
        if locate_function(function):
            namespace |= function.__globals__
            if node := find_syntax_tree(function.__code__):
                check_assertions(node, function.__code__.co_filename)
    if marked_proof:
        proofs = _select_proofs({}, {marked_proof.name: marked_proof}, request)
        return _build_proofs(request, expressions, proofs), []
    return _build_machine(request, expressions, machine, namespace)


def _select_proofs(
    namespace: Mapping[str, Any], proofs: dict[str, FunctionProof], request: Request
) -> list[FunctionProof]:
    has_machine = any(isinstance(value, Machine) for value in namespace.values())
    names = [*request.invariants, *request.properties, *request.reach]
    if proofs and has_machine and not names:
        raise ConfigError(
            f"{request.spec} has both a machine and proofs; choose with --property, or split it"
        )
    if not proofs or (has_machine and proofs.keys().isdisjoint(names)):
        return []
    if request.reach or request.predicates:
        raise ConfigError("function proofs can be chosen only with --property or --invariant")
    return [_look_up_definition("proof", name, proofs) for name in dict.fromkeys(names or proofs)]


def _look_up_definition(kind: str, name: str, definitions: Mapping[str, Any]) -> Any:
    if name not in definitions:
        raise ConfigError(f"there is no {kind} {name}{format_suggestion(name, definitions)}")
    return definitions[name]


def _select_checks(request: Request, machine: Machine[Any], namespace: Mapping[str, Any]) -> CheckSelection:
    checked_properties = {
        definition.name: definition for definition in machine.properties if definition.is_checked
    }
    excluded_names = machine.rules.keys() | {
        name for name, definition in checked_properties.items() if definition.role == "step"
    }
    predicates: dict[str, Callable[..., Any]] = {
        name: machine.wrap_predicate(value)
        for name, value in namespace.items()
        if hasattr(value, "__code__") and name not in excluded_names
    }
    predicates |= {
        name: definition.functions[0]
        for name, definition in checked_properties.items()
        if definition.role in ("invariant", "reach")
    }

    def select_state_predicates(role: PropertyRole, selected_names: Iterable[str]) -> list[Property]:
        return [
            Property(role, name, (_look_up_definition("state predicate", name, predicates),))
            for name in dict.fromkeys(selected_names)
        ]

    selected = [
        *select_state_predicates("invariant", request.invariants),
        *(_look_up_definition("property", name, checked_properties) for name in request.properties),
    ]
    properties = [
        *(selected if request.is_selective else checked_properties.values()),
        *select_state_predicates("reach", request.reach),
    ]
    return CheckSelection(
        list(dict.fromkeys(properties)),
        {name: _look_up_definition("state predicate", name, predicates) for name in request.predicates},
        request.deadlock and not request.is_selective,
    )


def _compile_expression(text: str, model: Model, bridge: CPythonBridge, namespace: dict[str, Any]) -> Term:
    try:
        code = compile(text.strip(), "<expression>", "eval")
    except (SyntaxError, ValueError) as error:
        raise ParseError(f"{text} is not a Python expression: {error}") from None

    def evaluate_expression(state: Any) -> Any:
        return eval(
            code,
            namespace | {"state": state} | {name: getattr(state, name) for name in bridge.field_names},
        )

    return Foreign(
        bridge.wrap_function(evaluate_expression, bridge.codec.encode_value), tuple(map(Var, model.variables))
    )


def list_source_files(request: Request) -> list[Path]:
    """Return the spec and its transitive imports from its directory and from `request.libraries`."""
    files, directories = [request.spec], [request.spec.parent, *request.libraries]
    for file in files:
        try:
            tree = ast.parse(file.read_bytes())
        except SyntaxError, ValueError:
            continue
        for package_path in (
            directory / name.partition(".")[0]
            for name in _find_imported_modules(tree)
            for directory in directories
        ):
            candidates = [package_path.with_suffix(".py"), *sorted(package_path.rglob("*.py"))]
            files += [path for path in candidates if path.is_file() and path not in files]
    return files


def _find_imported_modules(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
