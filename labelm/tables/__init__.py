"""Turn the config's `task` block into arrays: a built-in data set or a table of the user's own."""

from labelm.tables.load import load_task

__all__ = ["load_task"]
