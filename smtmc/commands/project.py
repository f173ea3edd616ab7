"""Finds the spec and cfg of a command, and the front end that loads them."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
lazy import tomllib

from smtmc.model.errors import ConfigError, UsageError

FRONT_ENDS = {".tla": "smtmc.frontends.tla", ".py": "smtmc.frontends.python"}


def import_front_end(spec: Path) -> ModuleType:
    """Return the module that has `load_model`, `load_expressions` and `list_source_files` for `spec`."""
    return import_module(FRONT_ENDS[spec.suffix])


def find_spec(given_path: Path | None) -> Path:
    spec = _find_default_spec() if given_path is None else given_path
    if spec.suffix not in FRONT_ENDS:
        spec = next((path for suffix in FRONT_ENDS if (path := Path(f"{spec}{suffix}")).is_file()), spec)
    if not spec.is_file():
        raise UsageError(
            f"{spec} is a directory; name a spec file" if spec.is_dir() else f"there is no file {spec}"
        )
    if spec.suffix not in FRONT_ENDS:
        raise UsageError(f"{spec} is not a spec: its name should end in {' or '.join(FRONT_ENDS)}")
    return spec


def find_config(given_path: str | Path) -> Path:
    for config in (Path(given_path), Path(f"{given_path}.cfg")):
        if config.is_file():
            return config
    raise ConfigError(f"there is no file {given_path}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not TOML in UTF-8: {error}") from None


def _find_default_spec() -> Path:
    if (project_path := Path("pyproject.toml")).is_file():
        match read_toml(project_path):
            case {"tool": {"smtmc": {"spec": str(spec)}}}:
                return Path(spec)
            case {"tool": {"smtmc": _}}:
                raise ConfigError(f'[tool.smtmc] in {project_path} should name a file: spec = "Spec.tla"')
    specs = sorted(Path().glob("*.tla"))
    # A module without a cfg is usually one that the spec extends.
    specs = [spec for spec in specs if spec.with_suffix(".cfg").is_file()] or specs
    if len(specs) == 1:
        return specs[0]
    candidates = f"several: {', '.join(map(str, specs))}" if specs else "none"
    raise UsageError(
        f"name a spec, or set `spec` under [tool.smtmc] in {project_path}; "
        f"the working directory has {candidates}"
    )
