import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
import yaml

import labelm

DECLARATION = """\
    cubic_rad: Annotated[Number, Field(ge=-0.01, le=0.01), Traits(usual_error=5e-4, mirrored="negated")] = 0.0
"""
EFFECT = "        phase_rad += known.cubic_rad * lines**3\n"
COMMANDS = """
import json, sys
from labelm.cli import main

for arguments in json.loads(sys.argv[1]):
    sys.argv = ["labelm", *arguments, "--json"]
    try:
        main()
    except SystemExit as stop:
        assert not stop.code, arguments
"""


def insert_before(text, start, new):
    assert text.count(start) == 1
    return text.replace(start, new + start)


def test_a_parameter_that_is_added_to_one_file_is_scanned_calibrated_and_stored(tmp_path):
    shutil.copytree(Path(labelm.__file__).parent, tmp_path / "copy" / "labelm")
    source = tmp_path / "copy" / "labelm" / "optics" / "model.py"
    text = insert_before(source.read_text("utf-8"), "    laser_offset_ghz: ", DECLARATION)
    source.write_text(insert_before(text, "        sidebands = self._sidebands(", EFFECT), "utf-8")
    (tmp_path / "c.yaml").write_text("task: {dataset: nlc, rows: 600}\ntraining: {repartitions: 2}\n")

    commands = [
        ["scan", "c.yaml", "--over", "model.cubic_rad=0,0.005", "--jobs", "1"],
        ["calibrate", "c.yaml", "--set", "twin.cubic_rad=0.0004", "--write", "new.yaml"],
    ]
    done = subprocess.run(
        [sys.executable, "-c", COMMANDS, json.dumps(commands)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "copy")},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    scan, calibration = map(json.loads, done.stdout.splitlines())
    assert scan["mean"][0] != scan["mean"][1]
    assert "no imperfection but model.cubic_rad" in scan["notes"][0]

    written = yaml.safe_load((tmp_path / "new.yaml").read_text("utf-8"))
    assert written["model"]["cubic_rad"] == pytest.approx(4e-4, abs=5e-5)
    assert written["twin"]["cubic_rad"] == 4e-4
    assert calibration["uncertainty"]["cubic_rad"] < 5e-5
    assert any(line.startswith("cubic_rad: 0.000") for line in calibration["findings"])

    with h5py.File(tmp_path / calibration["session"]) as session:
        stored = json.loads(session["results/summary"][()])
    assert stored["model"]["cubic_rad"] == written["model"]["cubic_rad"]
