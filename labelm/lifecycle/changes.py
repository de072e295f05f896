"""`--set` on a session that exists: only what its recorded readings allow may change."""

from collections.abc import Callable

from labelm.config import Config, Overrides, override, parse_overrides
from labelm.config.code import CODE_KEYS
from labelm.errors import InputError
from labelm.lifecycle.power_limit import LIMIT, overruling_its_file
from labelm.lifecycle.trust import code_as_named, refuse_untrusted_code
from labelm.procedures import BUILT_IN, Procedure
from labelm.procedures.own import Function, OwnProcedure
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
    if LIMIT in parse_overrides(overrides):
        return changed.model_copy(update={"bench": overruling_its_file(changed.bench)})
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
    named_keys = {*changes, "procedure"} if function or session.kind != "procedure" else set(changes)
    refuse_untrusted_code(session.config, session.path, named_keys)
    find_moved_code(session, changes)
    if session.kind in BUILT_IN:
        return BUILT_IN[session.kind]
    if session.kind != "procedure" or not (name := session.config.procedure):
        raise InputError(f"{session.path}: was measured by hand, so it has no procedure to go through again.")
    if "procedure" in changes:
        return OwnProcedure.named(str(changes.pop("procedure")))
    if function:
        return OwnProcedure.of(function)
    return OwnProcedure.named(name)


def find_moved_code(session: Session, changes: dict[str, object]) -> None:
    """Takes out of the changes those that only say where the session's own encoding or rule is now."""
    named = [(key, str(changes[key])) for key in CODE_KEYS if key in changes and key != "procedure"]
    moved = code_as_named(session.config, named)
    for key in moved:
        del changes[key]
    if moved:
        session.config = override(session.config, moved).model_copy(update={"bench": session.config.bench})
