"""`python -m labelm` does what the `labelm` command does."""

from labelm.cli import main

main()
