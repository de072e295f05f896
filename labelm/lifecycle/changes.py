"""`--set` on a session that exists: only what its recorded readings allow may change."""

from collections.abc import Callable

from labelm.config import Config, Overrides, override, parse_overrides
from labelm.config.code import CODE_KEYS
from labelm.config.loading import LEVEL
from labelm.config.public import all_settings
from labelm.errors import InputError
from labelm.lifecycle.power_limit import LIMIT, overruling_its_file
from labelm.lifecycle.trust import code_as_named, refuse_untrusted_code
from labelm.procedures import Procedure, procedure_class
from labelm.procedures.base import Function
from labelm.session import Session


def changed_config(
    config: Config, overrides: Overrides, may_change: Callable[[str], bool], why: str
) -> Config:
    """Returns the config with the overrides. Refuses one that may not change, with `why` as the reason."""
    if not overrides:
        return config
    changed = override(config, overrides)
    has_new_bench = "bench" in parse_overrides(overrides)
    if has_new_bench and changed.bench.has_photodiodes and not config.bench.spectrometer:
        # The file may have an analyser that the run left out as too slow. Its nodes were read without it.
        bench = changed.bench.model_copy(update={"spectrometer": None})
        changed = changed.model_copy(update={"bench": bench})
    # An archive's paths are relative, and any override makes them absolute.
    before = all_settings(override(config, {}))
    after = all_settings(changed)
    for setting in sorted(before.keys() | after.keys()):
        key = setting.replace("rf_level_dbm", LEVEL)
        if before.get(setting) != after.get(setting) and not may_change(key):
            raise InputError(f"--set: {key} cannot change from {before.get(setting)}: {why}.")
    if LIMIT in parse_overrides(overrides):
        return changed.model_copy(update={"bench": overruling_its_file(changed.bench)})
    return changed


def with_level_kept(config: Config, changes: dict[str, object]) -> dict[str, object]:
    """Returns the changes, so that a new rf.power_dbm leaves the level that the model is stated for."""
    if LEVEL in changes and "bench" not in changes:
        return config.bench.model_level | changes
    return changes


def procedure_of(session: Session, changes: dict[str, object], function: Function | None = None) -> Procedure:
    """Returns the session's procedure. Takes out of the changes those that only say where its code is now."""
    its_class = procedure_class(session.kind)
    loads_a_file = its_class.is_users_code and function is None
    named_keys = set(changes) if loads_a_file else {*changes, "procedure"}
    refuse_untrusted_code(session.config, session.path, named_keys)
    find_moved_code(session, changes)
    name = None
    if its_class.is_users_code and "procedure" in changes:
        name = str(changes.pop("procedure"))
    return its_class.of_session(session, name, function)


def find_moved_code(session: Session, changes: dict[str, object]) -> None:
    """Takes out of the changes those that only say where the session's own encoding or rule is now."""
    named = [(key, str(changes[key])) for key in CODE_KEYS if key in changes and key != "procedure"]
    moved = code_as_named(session.config, named)
    for key in moved:
        del changes[key]
    if moved:
        session.config = override(session.config, moved).model_copy(update={"bench": session.config.bench})
