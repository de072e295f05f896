"""An archive replays elsewhere, and says what was done. test_leaving.py tests what stays in the lab."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lab import DIGITAL, emulator, opened, plan, write_config, write_table
from lab import run as run_plan
from labelm.archive.columns import UNEXPLAINED
from labelm.archive.methods import methods_table
from labelm.archive.own_code import ArchivedCode
from labelm.config import override, to_yaml
from labelm.errors import InputError
from labelm.safety.locks import session_lock
from labelm.session import Session, layout
from labelm.studies.scan_file import Scan, write_scan

SOURCES = {
    "helper.py": "GAIN = 2.0  # measured by zelda at 10.9.8.7\n",
    "mine.py": "import numpy as np\nfrom helper import GAIN\n"
    "def encode(u, lines):\n    return np.exp(1j * GAIN * u@np.cos(np.outer([1, 2], lines))) /2/ 1\n",
    "my_rule.py": "from sklearn.linear_model import Ridge\ndef rule():\n    return Ridge(1e-6)\n",
    "sweep.py": "def sweep(bench):\n    return float(bench.spectrum(name='zelda sweep').sum())\n",
}
SMALL = {"training": {"repartitions": 1}, "readout": {"nodes": 4}}


@pytest.fixture
def lab(cli, tmp_path, monkeypatch):
    """The working folder of a user called zelda."""
    folder = tmp_path / "home" / "zelda" / "Secret Project"
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    for name, text in SOURCES.items():
        Path(name).write_text(text)
    features = np.random.default_rng(0).uniform(size=(24, 2))
    write_table(Path("zelda_rows.csv"), features, np.where(features[:, 0] > 0.5, "high", "low"))
    yield folder
    for module in ("helper", "my_rule"):
        sys.modules.pop(module, None)


def run(cli, name, document):
    document = {"task": {"file": "zelda_rows.csv"}} | SMALL | document
    (summary,) = cli("run", write_config(Path(f"{name}.yaml"), document), "--json").json
    return summary


def unpacked(lab, tmp_path, monkeypatch):
    """Leaves nothing of the lab, and goes to the archive's folder."""
    elsewhere = tmp_path / "elsewhere"
    shutil.unpack_archive(lab / "all.zip", elsewhere)
    monkeypatch.chdir(elsewhere)
    shutil.rmtree(lab)
    for module in ("helper", "my_rule"):
        sys.modules.pop(module, None)
    return Path("README.md").read_text("utf-8")


def test_an_archive_replays_from_an_empty_folder(cli, undrawn, lab, tmp_path, monkeypatch):
    with emulator() as bench:
        emulated = run(cli, "emulated", {"bench": bench.bench})
    run(
        cli,
        "own",
        {"encoding": {"method": "mine.py:encode"}, "training": {"rule": "my_rule:rule", "repartitions": 1}},
    )
    run(cli, "procedure", {"procedure": "sweep.py:sweep"})
    session = Session.read(Path(emulated["session"]))
    (written,) = cli("export", "runs", "--archive", "all.zip", "--json").json
    assert {"code/mine.py", "my_rule.py", "tables/*/rows.csv"} <= written["own_files"].keys()

    readme = unpacked(lab, tmp_path, monkeypatch)
    commands = [line.split()[1:] for line in readme.splitlines() if line.startswith("labelm replay")]
    assert len(commands) == 3
    for command in commands:
        (replayed,) = cli(*command, "--json").json
        assert replayed["reproduced"], command
    (own,) = Path("sessions").glob("*own*")
    assert "names code outside" in cli("replay", own).err
    assert cli("replay", own, "--set", "training.rule=my_rule:rule", "--set", "name=again").status == 0

    (path,) = Path("sessions").glob("*emulated*")
    assert cli("replay", path, "--set", "training.ridge=1e-3").status == 0
    Path("new.csv").write_text("0.2,0.7\n")
    assert cli("predict", path, "new.csv", "--dry-run").status == 0
    copy = Session.read(path)
    assert copy.log.steps.tobytes() == session.log.steps.tobytes()
    assert cli("report", path).status == 0
    assert copy.config.bench.rf.driver == "scpi" and "emulated instruments" in readme


def test_the_methods_and_the_tables_say_what_was_really_used(cli, sessions, lab, tmp_path, monkeypatch):
    document = {"task": {"dataset": "iris"}, "training": {"acquire": "probe"}}
    document["bench"] = {"model": {"theta_rad": 0.4}}
    summary = run(cli, "probes", document)
    session = Session.read(Path(summary["session"]))
    shutil.copy(sessions["partial"], "runs")
    assert cli("export", "runs", "--archive", "all.zip").status == 0
    assert "already there" in cli("export", "runs", "--archive", "all.zip").err
    readme = unpacked(lab, tmp_path, monkeypatch)

    for said in (
        "All of this is SIMULATED",
        f"| λ of the digital weights | {session.get(layout.TRAINED).ridge[0]:.2g}",
        f"| λ of the optical weights | {session.get(layout.OPTICAL_WEIGHTS).ridge[0]:.2g}",
        f"| Training rows computed, and not measured | {summary['computed_rows']}, from",
        "| Training rows | 105 |",
        "| Test rows | 45 |",
        "| One digital inference | 2 settles, 1.04 s",  # 4 nodes on 2 photodiodes
        "| One optical inference | 3 settles, 1.56 s",  # 3 classes
        "θ = 0.4 rad (as simulated)",
        f"| Noise of a photodiode reading, r.m.s. | {100 * session.get(layout.NOISE.of(0)).relative:.2g} %",
        "dB of RF level, which is within the noise",
        "| Rows corrected for drift by the optical model | training rows",
        "PARTIAL: this session was interrupted",
    ):
        assert said in readme
    assert UNEXPLAINED not in readme
    assert f"numpy=={np.__version__}" in Path("requirements.txt").read_text()

    tables = Path("tables", session.path.stem)
    step = pd.read_csv(tables / "steps.csv").query("phase == 'optical 0'").iloc[0]
    filters = pd.read_csv(tables / "filters.csv").set_index(["filter", "quantity"])
    cited = filters.loc[(step["readout_filter"], "attenuation_db")].filter(like="line")
    assert cited.tolist() == pytest.approx(session.log.setting(step["step"]).readout_filter.attenuation_db)


def test_an_analysers_traces_are_carried_along_and_its_sweep_counts_as_one_settle(
    cli, lab, tmp_path, monkeypatch
):
    bench = {"spectrometer": {"port": 3, "sweep_s": 2}, "averaging": 1}
    readout = {"nodes": 12, "modes": "digital"}  # the photodiodes would read fewer sooner
    session = Session.read(Path(run(cli, "osa", {"bench": bench, "readout": readout})["session"]))
    assert cli("export", "runs", "--archive", "all.zip").status == 0
    readme = unpacked(lab, tmp_path, monkeypatch)
    assert "| One digital inference | 1 settle, 2.5 s" in readme
    assert UNEXPLAINED not in readme
    copy = Session.read(Path("sessions", session.path.name))
    assert copy.get(layout.SWEEPS).tobytes() == session.get(layout.SWEEPS).tobytes()


def test_a_damaged_session_is_not_given_new_checksums(cli, copy_of):
    path = copy_of("iris")
    reading = Session.read(path).log.steps["reading"][40].tobytes()
    path.write_bytes(path.read_bytes().replace(reading, bytes(len(reading))))
    assert "is damaged" in cli("export", path, "--archive", "all.zip").err
    assert not list(Path().glob("*.zip")) and not list(Path().glob("tmp*"))


def test_a_calibration_replays_without_its_addresses(cli, copy_of, lab, tmp_path, monkeypatch):
    with emulator() as bench:
        drivers = {
            role: bench.bench[role] for role in ("rf", "input_filter", "readout_filter", "photodiodes")
        }
    config = Session.read(copy_of("calibration")).config.model_dump(mode="json")
    for role, block in drivers.items():
        config["bench"][role] |= {key: value for key, value in block.items() if key != "settle_ms"}
    assert "127.0.0.1" in str(config)
    path = copy_of("calibration", {"config": to_yaml(config)})
    assert cli("export", path, "--archive", "all.zip").status == 0
    unpacked(lab, tmp_path, monkeypatch)
    assert "127.0.0.1" not in Path("configs/calibration.yaml").read_text()
    assert cli("replay", "sessions/calibration.h5", "--json").json[0]["reproduced"] is True


def test_features_that_were_moved_to_other_lines_are_stated(tmp_path):
    on_a_zero_of_j2 = {"task.rows": 15, "twin.m1": 8.42, "twin.epsilon": 0, "encoding.repeat": 1}
    few = DIGITAL | {"training.repartitions": 1, "readout.nodes": 4}
    session = opened(run_plan(plan("iris", on_a_zero_of_j2 | few), tmp_path))
    assert session.config.encoding.placement == "central"
    assert "strongest placement" in dict(methods_table(session, session.summary))["Encoding"]


def test_a_running_session_and_a_name_that_is_no_zip_are_refused(cli, copy_of):
    path = copy_of("empty")
    assert "all.tar must end in .zip" in cli("export", path, "--archive", "all.tar").err
    with session_lock(path):
        assert "empty.h5: is still running" in cli("export", path, "--archive", "all.zip").err
    assert not list(Path().glob("all.*"))


def test_two_versions_of_a_file_are_kept_apart_and_those_of_a_module_are_refused(sessions):
    def add(code, name, text):
        session = Session.read(sessions["empty"])
        file = layout.SourceFile(name, text, "mine.py", is_exact=True)
        session.put({layout.CODE.of(0): {"training.rule": file}})
        return code.add(override(session.config, {"training.rule": name}), session)

    code = ArchivedCode()
    names = [add(code, "mine.py:rule", text)["training.rule"] for text in ("A = 1", "A = 2", "A = 1")]
    assert names == ["code/mine.py:rule", "code-2/mine.py:rule", "code/mine.py:rule"]
    add(code, "mine:rule", "A = 1")
    with pytest.raises(InputError, match=r"different versions of mine\.py"):
        add(code, "mine:rule", "A = 2")


def test_a_scans_code_is_taken_from_the_working_folder_only(cli, lab, tmp_path, monkeypatch):
    outside = shutil.copy("my_rule.py", tmp_path)
    config = {"task": {"dataset": "iris"}, "encoding": {"method": "mine.py:encode"}}
    text = to_yaml(config | {"training": {"rule": f"{outside}:rule"}})
    mean = np.array([0.7, 0.9])
    path = write_scan(Scan("s", text, "accuracy", {"model.m2": [1, 2]}, mean, 0 * mean, {}), lab)
    assert cli("export", path, "--archive", "all.zip").status == 0
    readme = unpacked(lab, tmp_path, monkeypatch)
    assert [file.as_posix() for file in Path().rglob("*.py")] == ["code/mine.py"]
    assert "training.rule is left out" in readme
    assert "2 points over model.m2" in readme
