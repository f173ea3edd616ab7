"""The files of a spec and the ranges of its definitions, for tools that link to the source."""

from pathlib import Path
from typing import NamedTuple

from smtmc.model.errors import SourceLocation


class DefinitionSource(NamedTuple):
    """A definition or a statement of `module`. `body_end` is the location of its last character."""

    name: str  # Empty for an unnamed statement.
    parameters: tuple[str, ...]
    module: str
    location: SourceLocation
    body_start: SourceLocation
    body_end: SourceLocation

    def contains_location(self, location: SourceLocation) -> bool:
        start, end = self.location, self.body_end
        return location.file == start.file and (
            (start.line, start.column) <= (location.line, location.column) <= (end.line, end.column)
        )


class SourceMap(NamedTuple):
    """The user's modules, with the root module first. An enclosing definition follows those in its LET."""

    files: tuple[Path, ...] = ()
    definitions: tuple[DefinitionSource, ...] = ()

    def find_definition(self, name: str, location: SourceLocation | None = None) -> DefinitionSource | None:
        """Return the definition `name`. Of several, prefer one that contains `location`."""
        return min(
            (definition for definition in self.definitions if definition.name == name),
            key=lambda definition: not (location and definition.contains_location(location)),
            default=None,
        )

    def find_enclosing_definition(self, location: SourceLocation) -> DefinitionSource | None:
        """Return the outermost definition or statement that contains `location`."""
        return next((item for item in reversed(self.definitions) if item.contains_location(location)), None)
