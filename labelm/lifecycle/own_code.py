"""The record of the user's own code: each file whole, as each sitting and replay loaded it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from labelm.config import Config
from labelm.config.code import analysis_code, module_of, named_code
from labelm.config.importing import load_named
from labelm.config.own_modules import Sources, innermost, loading_afresh
from labelm.errors import InputError
from labelm.procedures import Procedure
from labelm.session import Session, Slot, layout


def load_code(procedure: Procedure, config: Config) -> None:
    """Loads the procedure, the encoding and the rule now, so that a change in them is known at the start."""
    procedure.load(config)
    for key, name in analysis_code(config).items():
        if key != "procedure":
            with suppress(InputError):  # it may not be needed, and is refused where it is
                load_named(key, name)


def checked_code(procedure: Procedure, config: Config) -> Sources:
    """Returns the user's files as they are now. Refuses a procedure that cannot be loaded."""
    with loading_afresh() as loading:
        load_code(procedure, config)
    return loading.sources


@contextmanager
def keeping_code(
    session: Session,
    slot: Slot[layout.Code],
    procedure: Procedure,
    earlier: Sources,
    warn: Callable[[str], None] = lambda text: None,
) -> Iterator[None]:
    """Loads the user's code afresh for the block, and stores each file in this slot before it runs.

    `earlier` has the files that were planned or checked. They run as they were then, even if edited since.
    `warn` is told of each file that differs from the session's.
    """
    thread = threading.current_thread()
    said = set(code_notes(session))
    of_drivers = innermost.get()
    drivers = of_drivers.sources if of_drivers else {}

    def keep() -> None:
        is_drivers_thread = threading.current_thread() is not thread  # which must not write the session
        if is_drivers_thread or not (drivers or loading.sources):
            return
        names = named_code(session.latest_config) | procedure.named_code
        code = _by_key(drivers, names, layout.DRIVERS_IMPORT) | _by_key(loading.sources, names, layout.IMPORT)
        if code != session.get(slot):
            first = code.get("procedure") if slot == layout.CODE.of(0) else None
            session.put({slot: code, layout.PROCEDURE_SOURCE: first.text} if first else {slot: code})
        for note in code_notes(session):
            if note not in said:
                said.add(note)
                warn(note)

    with loading_afresh(earlier) as loading:
        load_code(procedure, session.config)
        keep()
        loading.on_load = keep
        try:
            yield
        finally:
            with suppress(OSError):
                keep()


def code_notes(session: Session) -> list[str]:
    """Returns a note for each file that differs from the version that the session holds before it."""
    notes = []
    before: layout.Code = {}
    for when, code in session.code_versions.items():
        for key, file in code.items():
            if key in before and not _is_same(before[key], file):
                what = file.path if is_imported(key) else f"{key} ({file.name})"
                notes.append(f"The code of {what} changed before {when}, so the results may differ.")
        before |= code
    return notes


def is_imported(key: str) -> bool:
    """Returns whether this is the key of a file that no config names."""
    return key.startswith((layout.IMPORT, layout.DRIVERS_IMPORT))


def _is_same(before: layout.SourceFile, now: layout.SourceFile) -> bool:
    """What has no path is only a part of a file: a notebook's cell, or one function."""
    return before.text == now.text if before.path else before.text in now.text


def _by_key(sources: Sources, names: dict[str, str], prefix: str) -> layout.Code:
    """Returns the files by the config's keys that name them, and the others by `prefix` and their path.

    No name has a folder, so that the record may leave the lab.
    """
    code = {}
    for place, source in sources.copy().items():
        naming = {key: name for key, name in names.items() if (name.rpartition(":")[0] or name) == place}
        for key, name in naming.items():
            short = name if module_of(name) else name.replace("\\", "/").rpartition("/")[2]
            code[key] = layout.SourceFile(short, source.text, source.path, source.is_exact)
        if not naming:
            key = prefix + source.path.replace("/", ".")
            code[key] = layout.SourceFile(source.path, source.text, source.path, source.is_exact)
    return code
