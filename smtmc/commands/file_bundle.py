"""The input files of a model, for a cluster worker that has smtmc but none of the user's files."""

import os
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from smtmc import __version__
from smtmc.commands import project
from smtmc.model.request import Request
from smtmc.processes.cluster import check_version
from smtmc.result.result import Result


class FileBundle:
    """File contents by absolute path. Dask does not traverse an instance of a plain class."""

    def __init__(self, request: Request, other_paths: Iterable[Path] = ()) -> None:
        paths = [*other_paths, *project.import_front_end(request.spec).list_source_files(request)]
        self._contents = {
            relocate_path(Path("/"), path): path.read_bytes() for path in paths if path.is_file()
        }
        self._version = __version__

    def run_on_copy(self, run_check: Callable[[Path], Result]) -> Result:
        """Call `run_check` with the root of a copy of the files. Its result gets their original paths."""
        check_version(self._version)
        with tempfile.TemporaryDirectory(prefix="smtmc-") as directory:
            for path, content in self._contents.items():
                copy_path = relocate_path(Path(directory), path)
                copy_path.parent.mkdir(parents=True, exist_ok=True)
                copy_path.write_bytes(content)
            result = run_check(Path(directory))
        return replace(
            result,
            place=result.place and replace(result.place, file=result.place.file.removeprefix(directory)),
            message=result.message.replace(directory, ""),
            warnings=tuple(text.replace(directory, "") for text in result.warnings),
        )


def relocate_path(root: Path, path: Path) -> Path:
    """Return the equivalent of `path` in a copy of the file system under `root`."""
    return root / os.path.relpath(Path(os.path.realpath(path.parent), path.name), "/")
