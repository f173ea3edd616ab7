"""`python -m smtmc`."""

from smtmc.cli import main

main()
