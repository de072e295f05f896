"""Only a procedure knows which kind it is, and only the machine and the config which encoding is in use."""

import re
from pathlib import Path

import pytest

import labelm

SOURCE = Path(labelm.__file__).parent
KINDS = "experiment|prediction|calibration|procedure|notebook|inspection|scan"
COMPARED = r"\s*(?:[!=]==?|(?:not\s+)?in\b)\s*"
ASKS_THE_KIND = re.compile(
    rf"""\bkind\b["'\])]*{COMPARED}[(\[{{]?\s*["'](?:{KINDS})["']"""
    rf"""|(?:session\.kind|procedure\.kind|(?:entry|summary)\["kind"\]){COMPARED}"""
    r"|match \w+\.kind\b|isinstance\([^,]+, \(?(?:OwnProcedure|Experiment|Prediction|Calibration|ByHand)\b"
)
ASKS_THE_ENCODING = re.compile(
    rf"encoding\.method{COMPARED}|(?:[!=]=|match)\s*[\w.]*encoding\.method\b|encoding\.method\.\w+\("
)
# A scan's file is no session. These tell the two apart as they open a file.
OPENS_A_FILE = ("session/session.py", "studies/scan_file.py")


def lines_matching(pattern, except_in):
    found = []
    for file in [*SOURCE.rglob("*.py"), *SOURCE.rglob("*.js")]:
        name = file.relative_to(SOURCE).as_posix()
        if not name.startswith(except_in):
            lines = file.read_text(encoding="utf-8").splitlines()
            found += [f"{name}: {line.strip()}" for line in lines if pattern.search(line)]
    return found


def test_nothing_outside_the_procedures_asks_for_a_sessions_kind():
    assert lines_matching(ASKS_THE_KIND, ("procedures/", *OPENS_A_FILE)) == []


def test_nothing_outside_the_machine_and_the_config_asks_which_encoding_it_is():
    assert lines_matching(ASKS_THE_ENCODING, ("machine/", "config/")) == []


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        (ASKS_THE_KIND, 'if stored.kind != "experiment":'),
        (ASKS_THE_KIND, "if session.kind in BUILT_IN:"),
        (ASKS_THE_KIND, 'if summary["kind"] not in ("prediction", "calibration"):'),
        (ASKS_THE_KIND, 'row.kind !== "experiment"'),
        (ASKS_THE_KIND, "isinstance(procedure, OwnProcedure)"),
        (ASKS_THE_ENCODING, 'if config.encoding.method == "paper":'),
        (ASKS_THE_ENCODING, 'if "paper" != config.encoding.method:'),
    ],
)
def test_the_patterns_find_such_a_branch(pattern, line):
    assert pattern.search(line)
