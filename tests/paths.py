"""The directories that tests read from."""

from pathlib import Path

TEST_DIRECTORY = Path(__file__).parent
REPOSITORY_ROOT = TEST_DIRECTORY.parent
