"""The arguments with which a front end loads a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from smtmc.model.errors import SmtmcError


@dataclass(frozen=True)
class Request:
    """`invariants` and `properties` replace the model's checks, deadlock included. `reach` adds to them."""

    spec: Path
    config: Path | None = None
    # The names of the initial predicate, the next-state action and the predicate on constants.
    init: str | None = None
    next: str | None = None
    cinit: str | None = None
    invariants: tuple[str, ...] = ()
    properties: tuple[str, ...] = ()
    reach: tuple[str, ...] = ()
    # The names to put in `Model.predicates`.
    predicates: tuple[str, ...] = ()
    # Each is a name and the text of its value.
    constants: tuple[tuple[str, str], ...] = ()
    deadlock: bool = True
    libraries: tuple[Path, ...] = ()
    # The name and value of each environment variable that the spec may read.
    environment: tuple[tuple[str, str], ...] = ()
    is_simulation: bool = False
    # A Python machine or proof that stands in for the file `spec`, which then only names it.
    spec_object: Any = None
    # Why a Python model must not be translated, if an earlier attempt has shown that.
    refusal: SmtmcError | None = None

    @property
    def has_entry_points(self) -> bool:
        return bool(self.init or self.next or self.cinit)

    @property
    def is_selective(self) -> bool:
        return bool(self.invariants or self.properties)
