"""A session holds the user's code as each sitting ran it, and that code cannot end labelm in silence."""

from pathlib import Path

import h5py
import pytest

import labelm
from lab import Interrupter, Saboteur, stepping, write_config
from labelm.config import load_bench
from labelm.config.code import named_code
from labelm.session import Session, layout

SOURCE = "import math\n\ndef go(bench):\n    bench.spectrum()\n    bench.spectrum()\n    return math.pi\n"


def own(source, name="mine"):
    Path(f"{name}.py").write_text(source, encoding="utf-8")
    return write_config(Path(f"{name}.yaml"), {"procedure": f"{name}.py:go"})


@pytest.mark.parametrize("is_format_2", [False, True])
@pytest.mark.parametrize("constant", ["pi", "e"])
def test_each_sitting_keeps_its_whole_file_and_a_change_is_noted(cli, constant, is_format_2):
    with stepping(Interrupter(20)):
        path = Path(cli("run", own(SOURCE), "--json").json[0]["session"])
    with h5py.File(path) as file:
        assert file["procedure"].asstr()[()] == file["sittings/0/code/procedure/text"].asstr()[()] == SOURCE
    if is_format_2:
        with Session.reopened(path) as session, session.writing():
            function = SOURCE[SOURCE.index("def") :]
            session.put({layout.VERSION: 2, layout.CODE.of(0): None, layout.PROCEDURE_SOURCE: function})
    edited = SOURCE.replace("pi", constant)
    own(edited)
    (summary,) = cli("resume", path, "--json").json
    assert Session.read(path).code_of(1)["procedure"].text == edited
    assert any("changed before resume 1" in note for note in summary["notes"]) is (constant == "e")


def test_a_waiting_run_stores_the_code_that_it_ran_and_not_a_later_edit(cli):
    configs = own(SOURCE, "first"), own(SOURCE)
    with stepping(Saboteur(5, lambda: own("edited"))):
        summary = cli("run", *configs, "--json").json[1]
    assert Session.read(Path(summary["session"])).code_of(0)["procedure"].text == SOURCE


def test_a_function_from_python_is_stored_with_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr("labelm.reports.leave_report", lambda path: None)
    path = labelm.run({}, procedure=lambda bench: 1, out=tmp_path).path
    assert Session.read(path).code_of(0)["procedure"].text == Path(__file__).read_text(encoding="utf-8")


def test_the_code_that_a_config_names_is_listed_by_key():
    config = load_bench(None)
    assert named_code(config) == {}
    training = config.training.model_copy(update={"rule": "mine.py:rule"})
    bench = config.bench.model_copy(
        update={"rf": config.bench.rf.model_copy(update={"driver": "lab.Source"})}
    )
    named = named_code(config.model_copy(update={"training": training, "bench": bench}))
    assert named == {"training.rule": "mine.py:rule", "bench.rf.driver": "lab:Source"}


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("import sys\nsys.exit()", 2),
        ("import sys\ndef go(bench): sys.exit()", 2),
        ("import sys\ndef go(bench): bench.planning or sys.exit()", 1),
    ],
)
def test_sys_exit_is_a_failure_that_names_its_line(cli, source, status):
    outcome = cli("run", own(source), own(SOURCE, "second"))
    assert outcome.status == status
    assert "mine.py, line 2: sys.exit() was called" in outcome.err
    assert [Session.read(path).state for path in Path().glob("runs/*.h5")] == (
        ["failed"] if status == 1 else []
    )
