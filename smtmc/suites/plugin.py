"""The pytest plugin: each case of a file named `*.suite.toml` is a test.

Every run of pytest imports this module, so the rest of smtmc is imported only for a suite.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

lazy from smtmc.model.errors import SmtmcError
lazy from smtmc.processes.runner import INTERRUPTED
lazy from smtmc.result.text import as_text, escape_unprintable
lazy from smtmc.suites.cases import SuiteCase, read_suite


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    return SuiteFile.from_parent(parent, path=file_path) if file_path.name.endswith(".suite.toml") else None


class SuiteFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            cases = read_suite(self.path)
        except SmtmcError as error:
            raise self.CollectError(str(error)) from None
        return (CaseItem.from_parent(self, name=case.name, case=case) for case in cases)


class CaseItem(pytest.Item):
    def __init__(self, *, case: SuiteCase, **node: Any) -> None:
        super().__init__(**node)
        self.case = case

    def runtest(self) -> None:
        result = self.case.run_check()
        if result.message.startswith(INTERRUPTED):
            raise KeyboardInterrupt
        outcome = self.case.compare_result(result)
        if outcome.verdict != "holds":
            pytest.fail(f"{escape_unprintable(outcome.message)}\n\n{as_text(result)}", pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if excinfo.type is pytest.fail.Exception else super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
