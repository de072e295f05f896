"""A session holds the user's code as each sitting ran it, and that code cannot end labelm in silence."""

import os
import py_compile
import sys
from importlib import import_module
from pathlib import Path

import h5py
import pytest

import labelm
from lab import Interrupter, Saboteur, stepping, write_config
from labelm.archive.own_code import ArchivedCode
from labelm.config import load_bench
from labelm.config.code import named_code
from labelm.config.importing import load_named
from labelm.config.own_modules import loading_afresh
from labelm.session import Session, layout

pytestmark = pytest.mark.usefixtures("quick")

SOURCE = "import math\n\ndef go(bench):\n    bench.spectrum()\n    bench.spectrum()\n    return math.pi\n"


def own(source, name="mine"):
    Path(f"{name}.py").write_text(source, encoding="utf-8")
    return write_config(Path(f"{name}.yaml"), {"procedure": f"{name}.py:go"})


def write(files):
    for path, text in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")


def stored(path, sitting=0):
    code = Session.read(Path(path)).get(layout.CODE.of(sitting))
    return {file.path: file.text for file in code.values()}


def changes(summary):
    return [note for note in summary["notes"] if "changed before" in note]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder that the caller imports from, as a notebook does."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for module in ("helper", "script", "installed"):
        sys.modules.pop(module, None)


@pytest.mark.parametrize(("constant", "is_format_2"), [("e", False), ("pi", True), ("e", True)])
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
    assert stored(path, 1) == {"mine.py": edited}
    assert any("changed before resume 1" in note for note in summary["notes"]) is (constant == "e")


def test_a_waiting_run_runs_and_stores_the_code_that_was_planned(cli):
    files = {"helper.py": "VALUE = 1", "mine.py": "import helper\ndef go(bench): return helper.VALUE"}
    write(files)
    configs = own(SOURCE, "first"), own(files["mine.py"])
    with stepping(Saboteur(5, lambda: write({"helper.py": "VALUE = 2", "mine.py": "half edited"}))):
        summary = cli("run", *configs, "--json").json[1]
    assert (summary["returned"], stored(summary["session"])) == (1, files)


def test_imports_are_stored_before_they_run_and_the_archive_has_the_last_that_ran(cli):
    late = "from pathlib import Path\nif not Path('go-on').exists(): raise KeyboardInterrupt\nVALUE = 1"
    files = {
        "tools/late.py": late,
        "mine.py": "import numpy\nrng = numpy.random.default_rng(0)\ndef go(bench):\n"
        "    bench.spectrum(phase_rad=rng.uniform(0, 6, 31))\n"
        "    if not bench.planning:\n        from tools import late\n        return late.VALUE",
    }
    write(files | {"unused.py": ""})
    path = cli("run", own(files["mine.py"]), "--json").json[0]["session"]
    edited = files | {"tools/late.py": late + "0"}
    write(edited | {"go-on": ""})
    (resumed,) = cli("resume", path, "--json").json
    assert (resumed["returned"], stored(path, 0), stored(path, 1)) == (10, files, edited)
    assert ["tools/late.py changed before resume 1" in note for note in changes(resumed)] == [True]
    write({"tools/late.py": late + "00"})
    (replayed,) = cli("replay", path, "--json").json
    assert replayed["returned"] == 100
    assert "tools/late.py changed before replay 1" in changes(replayed)[-1]
    session = Session.read(Path(path))
    archived = ArchivedCode()
    assert archived.add(session.config, session) == {"procedure": "code/mine.py:go"}
    assert archived.files == {f"code/{name}": text for name, text in edited.items()}
    assert (archived.packages, archived.warnings) == ({"numpy"}, [])


def test_a_prediction_says_if_the_rule_is_not_the_one_that_was_trained(cli):
    rule = "from sklearn.linear_model import Ridge\ndef rule(): return Ridge(1e-6)"
    write({"mine.py": rule, "new.csv": "5.1,3.5,1.4,0.2"})
    config = {
        "task": {"dataset": "iris", "rows": 12},
        "training": {"rule": "mine.py:rule", "repartitions": 1},
        "readout": {"modes": ["digital"], "nodes": 4},
    }
    path = cli("run", write_config(Path("c.yaml"), config), "--json").json[0]["session"]
    assert changes(cli("predict", path, "new.csv", "--json").json[0]) == []
    write({"mine.py": rule.replace("1e-6", "1e-2")})
    (note,) = changes(cli("predict", path, "new.csv", "--json").json[0])
    assert "training.rule (mine.py:rule)" in note


def test_a_loading_takes_no_stale_module_and_gives_the_callers_back(folder):
    write({"helper.py": "VALUE = 1", "mine.py": "def go():\n    import helper\n    return helper.VALUE"})
    py_compile.compile("helper.py")
    callers = import_module("helper")
    before = Path("helper.py").stat()
    write({"helper.py": "VALUE = 2"})
    os.utime("helper.py", ns=(before.st_atime_ns, before.st_mtime_ns))  # so Python would trust the .pyc
    finders = list(sys.meta_path)
    with loading_afresh():
        assert load_named("procedure", "mine.py:go")() == 2
    write({"other/helper.py": "VALUE = 3", "other/mine.py": Path("mine.py").read_text()})
    with loading_afresh():
        assert load_named("procedure", "other/mine.py:go")() == 3
    assert (sys.modules["helper"], callers.VALUE, sys.meta_path) == (callers, 1, finders)


def test_a_folder_that_the_code_adds_is_the_users_but_a_virtual_environment_is_not(folder, monkeypatch):
    mine = "import sys\nsys.path.append('../shared')\nimport helper, installed\ngo = print"
    write({"lab/mine.py": mine, "shared/helper.py": "", "lab/venv/Lib/site-packages/installed.py": ""})
    monkeypatch.syspath_prepend(folder / "lab/venv/Lib/site-packages")
    monkeypatch.chdir("lab")
    for _ in range(2):
        with loading_afresh() as loading:
            load_named("procedure", "mine.py:go")
        assert [source.path for source in loading.sources.values()] == ["mine.py", "helper.py"]
        assert ("installed" in sys.modules, "helper" in sys.modules) == (True, False)


def test_a_function_from_python_keeps_its_callers_modules_and_is_stored_with_them(folder):
    files = {
        "helper.py": "VALUE = 1",
        "script.py": "def go(bench):\n    import helper\n    return helper.VALUE\n",
    }
    write(files)
    import_module("helper").VALUE = 5
    results = labelm.run({}, procedure=import_module("script").go)
    assert (results.summary["returned"], stored(results.path)) == (5, files)
    session = Session.read(results.path)
    assert not any(file.is_exact for file in session.latest_code.values())


def test_a_stored_path_cannot_lead_out_of_an_archive(cli):
    session = Session.read(Path(cli("run", own("def go(bench): pass"), "--json").json[0]["session"]))
    session.put({layout.CODE.of(0): {"procedure": layout.SourceFile("a.py:go", "", "../a.py")}})
    with pytest.raises(labelm.InputError, match="no path inside"):
        ArchivedCode().add(session.config, session)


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
