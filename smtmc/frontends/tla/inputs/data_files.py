"""Reads JSON and CSV files, from the permitted directories only."""

import re
from pathlib import Path

from smtmc.frontends.tla.inputs.conversions import parse_json
from smtmc.model.errors import ConfigError, EvaluationError
from smtmc.model.operators import make_record, require_sequence, require_string
from smtmc.model.request import Request
from smtmc.model.values import Value

# It has the process's environment, and is below the working directory of many containers.
_PROCESS_DIRECTORY = Path("/proc")


class DataFiles:
    """Each file is read once. A relative name is looked up in `directories`, in order."""

    def __init__(self, request: Request) -> None:
        self.directories = [path.resolve() for path in (Path(), request.spec.parent, *request.libraries)]
        self.texts: dict[Path, str] = {}
        # By file name, the line of each record.
        self.line_numbers: dict[str, tuple[int, ...]] = {}
        self.warnings: dict[str, None] = {}

    def read_json(self, name: Value) -> Value:
        return parse_json(self._read_text(name), name)

    def read_ndjson(self, name: Value) -> Value:
        lines = {
            number: line for number, line in enumerate(self._read_text(name).split("\n"), 1) if line.strip()
        }
        self.line_numbers[name] = tuple(lines)
        return tuple(parse_json(line, name, line_number) for line_number, line in lines.items())

    def read_csv(self, columns: Value, delimiter: Value, name: Value) -> Value:
        """As in TLC: `delimiter` is a regular expression, quotes are plain text, extra fields are cut."""
        column_names = list(map(require_string, require_sequence(columns)))
        try:
            pattern = re.compile(require_string(delimiter))
        except re.PatternError as error:
            raise EvaluationError(
                f"the delimiter {delimiter!r} is not a regular expression: {error}"
            ) from None
        if pattern.match(""):
            raise EvaluationError(f"the delimiter {delimiter!r} is a regular expression that matches no text")
        records = {}
        for line_number, line in enumerate(self._read_csv_lines(name), 1):
            fields = pattern.split(line)[:: pattern.groups + 1][: len(column_names)]
            if any(field.startswith('"') for field in fields):
                self.warnings[f"{name} has quoted fields; as in TLC, quotes are read as ordinary text"] = None
            if len(fields) == len(column_names):
                records[line_number] = make_record(column_names, *fields)
            elif line.strip():
                raise EvaluationError(
                    f"{name}:{line_number}: expected {len(column_names)} fields separated by {delimiter!r}, "
                    f"but found {len(fields)}"
                )
        self.line_numbers[name] = tuple(records)
        return tuple(records.values())

    def count_csv_records(self, name: Value) -> int:
        return len(self._read_csv_lines(name))

    def _read_csv_lines(self, name: Value) -> list[str]:
        if not self._resolve_path(name).exists():
            self.warnings[f"there is no file {name}; as in TLC, it counts as a CSV file without records"] = (
                None
            )
            return []
        text = self._read_text(name)
        return text.removesuffix("\n").split("\n") if text else []

    def _read_text(self, name: Value) -> str:
        path = self._resolve_path(name)
        if path not in self.texts:
            if not path.is_file():
                raise EvaluationError(f"there is no file {name}")
            try:
                self.texts[path] = path.read_text(encoding="utf-8-sig")
            except (OSError, UnicodeDecodeError) as error:
                raise EvaluationError(f"cannot read {name} as UTF-8 text: {error}") from None
        return self.texts[path]

    def _resolve_path(self, name: Value) -> Path:
        """Return the real path of the file `name`, without revealing whether a forbidden one exists."""
        try:
            candidates = [(directory / require_string(name)).resolve() for directory in self.directories]
        except ValueError as error:
            raise EvaluationError(f"{name!r} is not a file name: {error}") from None
        paths = [
            path
            for path in candidates
            if any(map(path.is_relative_to, self.directories)) and not path.is_relative_to(_PROCESS_DIRECTORY)
        ]
        if not paths:
            raise ConfigError(
                f"the spec may not read {name}, which is outside its directory and the working directory; "
                "allow a directory with --library DIR"
            )
        return next(filter(Path.exists, paths), paths[0])
