"""An archive replays elsewhere, and holds nothing private."""

import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lab import Interrupter, emulator, stepping, write_config, write_table
from labelm.archive.columns import UNEXPLAINED
from labelm.archive.redaction import Redactor
from labelm.session import Session, Slot, layout

# Each of these is planted somewhere, and must be in no member.
PRIVATE = ["zelda", "quasar-pc", "Secret Project", "127.0.0.1", "10.9.8.7", "hallway7", "COM17", "wendolin"]
SOURCES = {
    "helper.py": "GAIN = 2.0  # measured by zelda at 10.9.8.7\n",
    "mine.py": "import numpy as np\nfrom helper import GAIN\n"
    "def encode(u, lines):\n    return np.exp(1j * GAIN * u@np.cos(np.outer([1, 2], lines))) /2/ 1\n",
    "my_rule.py": "from sklearn.linear_model import Ridge\ndef rule():\n    return Ridge(1e-6)\n",
    "sweep.py": "def sweep(bench):\n"
    "    bench.warn(r'cannot open C:\\Users\\wendolin\\My Files\\log.txt on COM17')\n"
    "    bench.note(f'in {bench.path}')\n"
    "    return float(bench.spectrum(name='zelda sweep').sum())\n",
}
SMALL = {"training": {"repartitions": 2}, "readout": {"nodes": 4}}


@pytest.fixture
def lab(cli, tmp_path, monkeypatch):
    """The working folder of a user called zelda."""
    folder = tmp_path / "home" / "zelda" / "Secret Project"
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setattr("socket.gethostname", lambda: "quasar-pc.example.org")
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


def test_an_archive_holds_nothing_private_and_replays_from_an_empty_folder(cli, lab, tmp_path, monkeypatch):
    notes = "Zelda at QUASAR-PC, see \\\\hallway7\\share\\x.pdf and https://doi.org/10.1364/OE.433535"
    with emulator() as bench:
        emulated = run(cli, "emulated", {"bench": bench.bench, "notes": notes})
    run(
        cli,
        "own",
        {"encoding": {"method": "mine.py:encode"}, "training": {"rule": "my_rule:rule", "repartitions": 2}},
    )
    run(cli, "procedure", {"procedure": "sweep.py:sweep"})
    # A later release may store what this one does not know.
    traces = np.array([(b"from /mnt/hallway7/a.dat", 1.5)], [("label", "S40"), ("watts", "<f8")])
    with Session.reopened(Path(emulated["session"])) as session, session.writing():
        session.put({Slot("log/novel", np.ndarray): traces, Slot("novel", str): '{"at": "tcp://10.9.8.7"}'})
    assert "session" not in session.summary

    (written,) = cli("export", "runs", "--archive", "all.zip", "--json").json
    assert any("taken out of helper.py" in warning for warning in written["warnings"])
    with zipfile.ZipFile("all.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["the zip file itself"] = Path("all.zip").read_bytes()
    for text in [*PRIVATE, tmp_path.name]:
        assert [name for name, data in members.items() if text.lower().encode() in data.lower()] == [], text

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
    assert copy.contents["log/novel"].tolist() == [(b"from a.dat", 1.5)]
    assert "doi.org/10.1364/OE.433535" in copy.config.notes
    assert copy.config.bench.rf.driver == "scpi" and "emulated instruments" in readme


def test_the_methods_and_the_tables_say_what_was_really_used(cli, lab, tmp_path, monkeypatch):
    document = {"task": {"dataset": "iris"}, "training": {"acquire": "probe"}}
    summary = run(cli, "probes", document)
    session = Session.read(Path(summary["session"]))
    with stepping(Interrupter(60)):
        run(cli, "stopped", {})
    assert cli("export", "runs", "--archive", "all.zip").status == 0
    assert "already there" in cli("export", "runs", "--archive", "all.zip").err
    readme = unpacked(lab, tmp_path, monkeypatch)

    for said in (
        "All of this is SIMULATED",
        f"digital readout had λ = {session.get(layout.TRAINED).ridge[0]:.2g}",
        f"weights in light had λ = {session.get(layout.OPTICAL_WEIGHTS).ridge[0]:.2g}",
        f"For {summary['computed_rows']} training rows they were computed",
        "split once, at random, into 105 training rows and 45 test rows",
        "One inference read out digitally took 2 settles and 1.04 s",  # 4 nodes on 2 photodiodes
        "One inference read out in light took 3 settles and 1.56 s",  # 3 classes
        "PARTIAL: it stopped after 60 of",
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
    session = Session.read(Path(run(cli, "osa", {"bench": bench})["session"]))
    assert cli("export", "runs", "--archive", "all.zip").status == 0
    readme = unpacked(lab, tmp_path, monkeypatch)
    assert "read out digitally took 1 settle and 2.5 s" in readme
    assert UNEXPLAINED not in readme
    copy = Session.read(Path("sessions", session.path.name))
    assert copy.get(layout.SWEEPS).tobytes() == session.get(layout.SWEEPS).tobytes()


def test_a_damaged_session_is_not_given_new_checksums(cli, lab):
    path = Path(run(cli, "c", {})["session"])
    reading = Session.read(path).log.steps["reading"][40].tobytes()
    path.write_bytes(path.read_bytes().replace(reading, bytes(len(reading))))
    assert "is damaged" in cli("export", path, "--archive", "all.zip").err
    assert not list(Path().glob("*.zip")) and not list(Path().glob("tmp*"))


@pytest.mark.parametrize(
    ("private", "public"),
    [
        (r"D:\Jane Doe\lab data\rows.csv: no such file.", "rows.csv: no such file."),
        ("'C:\\\\Users\\\\jdoe\\\\a.py', line 3, by JDoe", "'a.py', line 3, by NN1"),
        ("Saved in /srv/optics group/runs. Or in ~/runs/a.h5", "Saved in [folder]. Or in a.h5"),
        ("/dev/ttyUSB0 or USB0::0x0957::0x2007::MY49::INSTR.", "[folder] or [address]."),
        ("TCPIP::gen-3.lan::5025::SOCKET: gen-3 is silent", "[address]: [address] is silent"),
        ("at 192.0.2.17:80, fe80::1c2d:3e4f and 00:1B:44:11:3A:B7", "at [address], [address] and [address]"),
        ("ask a.b@example.org", "ask [address]"),
        ("3 mW/nm/s on 1/2/2027 at 12:30:45, x / y, labelm 0.3.0, iris",) * 2,
    ],
)
def test_what_is_private_is_known_by_its_form_or_by_the_bench(private, public):
    redactor = Redactor()
    redactor.learn_from(private)
    redactor.learn_name("iris")
    redactor.learn_address("TCPIP::gen-3.lan::5025::SOCKET")
    assert redactor.text(private) == public


def test_a_calibration_replays_without_its_addresses_and_moved_features_are_stated(
    cli, lab, tmp_path, monkeypatch
):
    with emulator() as bench:
        bench.write_bench("bench.yaml")
    assert cli("calibrate", "bench.yaml", "--dry-run", "--write", "new.yaml").status == 0
    on_a_zero_of_j2 = {"task": {"dataset": "iris", "rows": 15}, "bench": {"twin": {"m1": 8.42, "epsilon": 0}}}
    run(cli, "moved", on_a_zero_of_j2 | {"encoding": {"repeat": 1}})
    assert cli("export", "runs", "--archive", "all.zip").status == 0
    assert "strongest placement" in unpacked(lab, tmp_path, monkeypatch)
    (path,) = Path("sessions").glob("*calibration*")
    assert cli("replay", path, "--json").json[0]["reproduced"] is True
