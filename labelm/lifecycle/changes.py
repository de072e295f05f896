"""`--set` on a session that exists: only what its recorded readings allow may change."""

from collections.abc import Callable

from labelm.config import Config, Overrides, override
from labelm.errors import InputError
from labelm.procedures import BUILT_IN, Procedure
from labelm.procedures.own import Function, Own, is_near
from labelm.session import Session, flatten


def changed_config(
    config: Config, overrides: Overrides, may_change: Callable[[str], bool], why: str
) -> Config:
    if not overrides:
        return config
    changed = override(config, overrides)
    before, after = (flatten("", each.model_dump(mode="json")) for each in (config, changed))
    for path in sorted(before.keys() | after.keys()):
        key = path[1:].replace("/", ".").replace("rf_level_dbm", "bench.rf.power_dbm")
        if before.get(path) != after.get(path) and not may_change(key):
            raise InputError(f"--set: {key} cannot change from {before.get(path)}: {why}.")
    return changed


def with_level_kept(config: Config, changes: dict[str, object]) -> dict[str, object]:
    """So that another rf.power_dbm moves the modulators, and not the level that the model is stated for."""
    return (
        config.bench.model_level | changes
        if "bench.rf.power_dbm" in changes and "bench" not in changes
        else changes
    )


def procedure_of(session: Session, changes: dict[str, object], function: Function | None = None) -> Procedure:
    """Takes `procedure` out of the changes, since it only says where the function is now."""
    if session.kind in BUILT_IN:
        return BUILT_IN[session.kind]
    if session.kind == "notebook" or not (name := session.config.procedure):
        raise InputError(f"{session.path}: was measured by hand, so it has no procedure to go through again.")
    if "procedure" in changes:
        return Own.named(str(changes.pop("procedure")))
    if function:
        return Own.of(function)
    if ":" in name and not is_near(name):
        raise InputError(
            f"{session.path}: names a procedure outside this folder, {name}. If you trust that file, "
            "name it yourself with --set procedure=file.py:function."
        )
    return Own.named(name)
