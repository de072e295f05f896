"""The command line. A command imports the heavy libraries itself, so that `labelm --help` is quick."""

from labelm.cli.app import main

__all__ = ["main"]
