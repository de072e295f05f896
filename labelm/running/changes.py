"""`--set` on a session that exists: only what its recorded readings allow may change."""

from collections.abc import Callable

from labelm.config import Config, Overrides, override
from labelm.errors import InputError
from labelm.session import flatten


def changed_config(
    config: Config, overrides: Overrides, may_change: Callable[[str], bool], why: str
) -> Config:
    if not overrides:
        return config
    changed = override(config, overrides)
    before, after = (flatten("", each.model_dump(mode="json")) for each in (config, changed))
    for path in sorted(before.keys() | after.keys()):
        key = path[1:].replace("/", ".")
        if before.get(path) != after.get(path) and not may_change(key):
            raise InputError(f"--set: {key} cannot change from {before.get(path)}: {why}.")
    return changed
