"""Runs the manual. In a `console` block, a line after `$ ` is a command, and what follows is its output.

`...` stands for any text. The commands of one page share a directory with copies of the examples.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from paths import REPOSITORY_ROOT

from smtmc.cli.commands import dispatch_command

PAGES = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]
DOCTEST_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def list_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def list_pages(language):
    return [pytest.param(page, id=page.name) for page in PAGES if list_code_blocks(page, language)]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for directory in ("models", "checks"):
        shutil.copytree(REPOSITORY_ROOT / directory, tmp_path / directory)
    shutil.copy(REPOSITORY_ROOT / "pyproject.toml", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.parametrize("page", list_pages("console"))
def test_commands_print_the_documented_output(page, checkout):
    # A block whose first line is a comment with a file's name is that file.
    for block in [*list_code_blocks(page, "toml"), *list_code_blocks(page, "python")]:
        if header := re.match(r"# (\S+\.(?:toml|py))\n", block):
            Path(header[1]).write_text(block, "utf-8")
    transcript = "".join(list_code_blocks(page, "console"))
    for example in re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]:
        command, _, expected = example.partition("\n")
        process = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=300)
        matches = doctest.OutputChecker().check_output(
            expected.strip(), process.stdout.strip(), DOCTEST_FLAGS
        )
        assert matches, f"$ {command}\n{process.stdout}{process.stderr}"


@pytest.mark.parametrize("page", list_pages("pycon"))
def test_python_examples_print_the_documented_output(page, checkout):
    examples = doctest.DocTestParser().get_doctest(
        "".join(list_code_blocks(page, "pycon")), {}, page.name, None, 0
    )
    failed, attempted = doctest.DocTestRunner(optionflags=DOCTEST_FLAGS).run(examples)
    assert attempted and not failed


def test_every_command_and_option_is_in_the_reference():
    reference = (REPOSITORY_ROOT / "docs/commands.md").read_text("utf-8")
    flags = {
        max(param.opts, key=len)
        for command in dispatch_command.commands.values()
        for param in command.params
        if param.param_type_name == "option"
    }
    names = [*(f"smtmc {name}" for name in dispatch_command.commands), *sorted(flags)]
    assert [name for name in names if not re.search(rf"`{name}[ `]", reference)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    links = re.findall(r"\]\(([\w./-]+\.(?:md|toml|tla)|[\w./-]+/)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
