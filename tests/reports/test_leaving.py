"""A word that is planted wherever the lab keeps a secret is in no byte of any report, export or archive."""

import io
import re
import shutil
import sys
import zipfile
from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from lab import emulator, write_config, write_table
from labelm.catalog import Index
from labelm.config import BenchConfig, load_bench, override
from labelm.config.public import all_settings, is_public, public_config
from labelm.reports.report import leave_report
from labelm.serve import jobs
from labelm.session import Session, layout

DRIVER = """
from labelm_drivers import Identity, Instrument, InstrumentError

class Amplifier(Instrument):
    def __init__(self, **options):
        self.options, self.fails = options, 1
    def connect(self):
        return Identity("Acme", "EDFA 9", "SN77")
    def close(self):
        pass
    def settings(self):
        return self.options
    def key(self, value):
        pass
    def mode(self, value):
        self.fails -= 1
        if value == "broken" or self.fails == 0:
            raise InstrumentError(f"no reply from {self.options}")
"""
PROCEDURE = """
def steps(bench):
    bench.warn("see COM1 at 10.1.2.3")
    bench.set("edfa", "mode", "APC")
    bench.spectrum()
    bench.set("edfa", "mode", "broken")
"""
RULE = "from sklearn.linear_model import Ridge\ndef rule():\n    return Ridge(1e-6)\n"
EDFA = {
    "driver": "acme:Amplifier",
    "resource": "QZresource",
    "pin": 91827364,
    "login": [{"QZkey": "QZlogin"}],
    "set_at_start": {"key": "QZstart"},
}
SMALL = {"training": {"repartitions": 1}, "readout": {"nodes": 4, "modes": "digital"}}


def parts_of(name, data):
    """Yields a file's name and bytes, and those of all that is packed into it."""
    yield name, name.encode() + data
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as packed:
            for member in packed.namelist():
                yield from parts_of(f"{name}/{member}", packed.read(member))
    for image in re.findall(rb"svg\+xml;base64,([^\"]+)", data):
        yield f"a figure of {name}", b64decode(image)


def leaks(pattern, folder):
    files = [(str(path), path.read_bytes()) for path in Path(folder).rglob("*") if path.is_file()]
    assert files
    found = {name: re.findall(pattern, data)[:3] for file in files for name, data in parts_of(*file)}
    return {name: words for name, words in found.items() if words}


# Each is planted in one place.
PLANTED = rb"QZ(?:resource|key|login|start|folder|sweep|danger)|91827364|127\.0\.0\.1"


@pytest.fixture
def lab(cli, tmp_path, monkeypatch):
    folder = tmp_path / "QZfolder and QZfolder"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name, text in {"acme.py": DRIVER, "steps.py": PROCEDURE, "rule.py": RULE}.items():
        Path(name).write_text(text)
    features = np.random.default_rng(0).uniform(size=(20, 2))
    labels = np.where(features[:, 0] > 0.5, "EC 1.1.1.1", "EC 2.7.1.1")
    write_table(Path("rows.csv"), features, labels, ["COM1", "COM2"])
    yield folder
    sys.modules.pop("acme", None)


def test_a_failed_run_gives_away_no_option_or_message_and_keeps_what_its_code_sent(cli, lab, undrawn):
    with emulator({"faults.retries": 1}) as bench:
        write_config(Path("bench.yaml"), bench.bench | {"instruments": {"edfa": EDFA}})
        config = {"procedure": "steps.py:steps", "bench": "bench.yaml", "notes": "FC/APC, /home/me/a.txt"}
        (summary,) = cli("run", write_config(Path("c.yaml"), config), "--json").json
    path = Path(summary["session"])
    with Session.reopened(path) as session, session.writing():
        session.put({layout.SAFETY: "THE BENCH MAY NOT BE SAFE. QZdanger"})
    assert {event.kind for event in session.log.events if "QZlogin" in event.text} == {"retry", "stop"}
    assert "QZlogin" in session.sittings[0].instruments

    Path("out").mkdir()
    shutil.copy(leave_report(path), "out")
    assert cli("export", path, "--out", "out/one", "--step", "3").status == 0
    assert cli("export", path.absolute(), "--sort", "name", "--out", "out/many").status == 0
    assert cli("export", "runs", "--archive", "out/all.zip").status == 0
    entries = Index(Path("runs")).entries()
    Path("out/tables.zip").write_bytes(jobs.tables(entries))
    Path("out/figures.zip").write_bytes(jobs.figures(entries, "svg"))
    assert leaks(PLANTED, "out") == {}

    shutil.unpack_archive("out/all.zip", "unpacked")
    copy = Session.read(Path("unpacked/sessions", path.name))
    assert not copy.damage and copy.config.notes == config["notes"]
    assert Path("unpacked/code/steps.py").read_text() == PROCEDURE
    assert "see COM1 at 10.1.2.3" in [event.text for event in copy.log.events]
    assert pd.read_csv("out/one/calls.csv")["value"].tolist() == ["APC"]
    assert "SN77" in copy.sittings[0].instruments
    assert "MAY NOT BE SAFE" in cli("list", "unpacked").out


def test_sweeps_scans_and_predictions_give_away_no_value_or_folder_and_keep_the_data(cli, lab, undrawn):
    config = SMALL | {"task": {"file": "rows.csv"}, "bench": {"instruments": {"edfa": EDFA}}}
    write_config(Path("c.yaml"), config)
    rule = f"training.rule={lab / 'rule.py'}:rule"
    over = "instruments.edfa.set_at_start.key=QZsweep1,QZsweep2"
    first, _ = cli("run", "c.yaml", "--dry-run", "--set", rule, "--over", over, "--json").json
    assert first["name"] == "c key=#1"
    assert cli("predict", first["session"], lab / "rows.csv", "--dry-run").status == 0
    assert cli("scan", "c.yaml", "--over", f"{rule},ridge").status == 0
    older = Session.read(Path(first["session"]))
    older.reconfigure(override(older.config, {"name": "c key=QZsweep1 file=QZfolder/rows.csv pin=mine"}))
    with older.created_in(Path("runs"), older.config.name):
        pass

    assert cli("report", *Path("runs").glob("*.h5"), "--out", "out").status == 0
    assert cli("export", "runs", "--out", "out").status == 0
    assert cli("export", "runs", "--archive", "out/all.zip").status == 0
    assert cli("report", older.path, "--out", "out").status == 0
    texts = [text.get_text() for chart in undrawn for text in chart.draw().findobj(Text)]
    Path("out/figures.txt").write_text("\n".join(texts), "utf-8")
    assert leaks(PLANTED, "out") == {}
    comparison = next(Path("out").glob("*-more.html")).read_text("utf-8")
    assert "bench.variant" in comparison and "c key=# file=rows.csv pin=mine" in comparison

    shutil.unpack_archive("out/all.zip", "unpacked")
    rows = pd.read_csv(Path("unpacked/tables", Path(first["session"]).stem, "rows.csv"))
    pd.testing.assert_frame_equal(rows[["COM1", "COM2", "y"]], pd.read_csv("rows.csv"))


@pytest.mark.parametrize("kept", ["format-1/files.zip", "format-2/files.zip", "format-3/masks.zip"])
def test_older_files_give_away_no_address_or_folder(cli, lab, kept):
    shutil.unpack_archive(Path(__file__).parents[1] / "session" / kept, "runs")
    names = ("emulated*", "calibration", "procedure", "prediction", "regression", "scan", "random")
    paths = [path for name in names for path in Path("runs").glob(f"{name}.h5")]
    Path("out").mkdir()
    assert cli("export", *paths, "--archive", "out/all.zip").status == 0
    assert leaks(rb"127\.0\.0\.1|/tmp/|/home/|/work/|TCPIP", "out") == {}


def test_every_key_of_the_bench_that_labelm_knows_is_listed_or_meant_to_stay():
    bench = BenchConfig(spectrometer={"port": 1}, laser_power_dbm=0, rf={"max_power_dbm": 0})
    config = load_bench(None).model_copy(update={"bench": bench})
    assert [key for key in all_settings(config) if not is_public(key)] == []
    assert BenchConfig.model_validate(public_config(config)["bench"]) == bench
