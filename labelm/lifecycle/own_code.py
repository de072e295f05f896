"""The record of the user's own code: each file whole, for each sitting."""

import sys
from contextlib import suppress
from pathlib import Path

from labelm.config import Config
from labelm.config.code import file_of, module_of, named_code
from labelm.procedures import Procedure
from labelm.procedures.own import read_source
from labelm.session import Session, layout

Code = dict[str, layout.SourceFile]
"""The key is the config's, such as `procedure`."""


def read_code(config: Config, procedure: Procedure | None = None) -> Code:
    """Returns the files that a config names. Nothing is imported, so a module counts once it is in use."""
    code = {}
    for key, name in named_code(config).items():
        module = sys.modules.get(module_of(name) or "")
        file = file_of(name) or getattr(module, "__file__", None)
        if file and key != "procedure":
            with suppress(OSError):
                code[key] = layout.SourceFile(name, read_source(Path(file)))
    if procedure and procedure.source_file:  # it may be in another file by now
        code["procedure"] = procedure.source_file
    return code


def code_notes(session: Session, first_sitting: int = 0) -> list[str]:
    """Returns a note for each file that differs from what the sitting before it ran."""
    notes = []
    before: dict[str, str] = {}
    for number, sitting in enumerate(session.sittings):
        for key, file in session.code_of(number).items():
            if key in before:
                is_changed = file.text != before[key]
            else:  # older sessions hold the procedure's function alone
                is_changed = (
                    key == "procedure" and (session.find(layout.PROCEDURE_SOURCE) or "") not in file.text
                )
            if is_changed and number >= first_sitting:
                notes.append(
                    f"The code of {key} ({file.name}) changed before resume {number}, which began at "
                    f"step {sitting.first_step}. The session holds both versions."
                )
            before[key] = file.text
    return notes
