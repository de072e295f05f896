"""The command line. `COMMANDS`, in app.py, lists the commands. Each has a module of its name."""

from labelm.cli.app import main

__all__ = ["main"]
