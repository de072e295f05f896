import errno
import io
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from lab import DIGITAL, ROOT, SMALL, Interrupter, carry_on, opened, plan, replay, run
from labelm.acquisition import Observer
from labelm.errors import InputError
from labelm.learning import Scaling, Split
from labelm.learning.dependence import Dependence
from labelm.lifecycle import UnfinishedError
from labelm.machine.own_encoding import OwnEncoder
from labelm.optics import Filters
from labelm.session import Session, empty_log, file, hdf5, layout
from old_files import unpacked

VERSION_1 = Path(__file__).with_name("format-1") / "first.h5"
SHORT = SMALL | {"task.rows": 12, "training.repartitions": 1}


def test_plain_h5py_finds_everything_with_its_units(tmp_path):
    summary = run(plan("iris", SHORT), tmp_path)
    with h5py.File(summary["session"]) as session:
        assert (session.attrs["format_version"], session.attrs["simulated"]) == (4, True)
        assert session["hidden/line"][:].tolist() == list(range(-15, 16))
        assert session["hidden/power"].attrs["unit"] == "fraction of the open-filter reading"
        assert session["software/numpy"].asstr()[()] == np.__version__
        assert "simulated WaveShaper 4000" in session["sittings/0/instruments"].asstr()[()]
        steps = session["log/steps"][: session["log/count"][0]]
        assert len(steps) == summary["settles"]
        assert session["log/steps"].attrs["reading_unit"] == "V"
        notch = session["log/filters"][steps[steps["phase"] == b"hidden"][0]["readout_filter"]]
        assert session["log/line"][notch["port"] > 0].tolist() == [-15, 1]


def test_two_runs_in_one_second_get_two_files_inside_the_folder(tmp_path):
    planned = plan("iris", SHORT | DIGITAL | {"name": "../a:b*\\CON"})
    paths = {Path(run(planned, tmp_path)["session"]) for _ in range(2)}
    assert set(tmp_path.iterdir()) == paths
    assert len(paths) == 2


class Reader(Observer):
    """Opens the file as another program would, at every step."""

    def __init__(self):
        self.rows = []

    def step(self):
        with h5py.File(self.log.file.path) as seen:
            assert seen["log/count"][0] == len(self.log)
            self.rows.append(int(np.isfinite(seen["hidden/power"][:]).all(axis=1).sum()))


def test_the_file_is_whole_after_every_step_also_while_its_log_grows(tmp_path, monkeypatch):
    monkeypatch.setattr("labelm.lifecycle.planning.empty_log", lambda count, *_: empty_log(count, 0, 0))
    reader = Reader()
    summary = run(plan("iris", SHORT | DIGITAL | {"readout.nodes": 16}), tmp_path, reader)
    assert sorted(set(reader.rows)) == list(range(13))
    assert replay(opened(summary))["reproduced"] is True


def test_a_full_disk_leaves_a_valid_file_that_can_be_resumed(tmp_path, monkeypatch):
    def render(contents):
        if "results/summary" in contents:
            raise OSError(errno.ENOSPC, "No space left on device")
        return hdf5.render(contents)

    with monkeypatch.context() as patch:
        patch.setattr(file, "render", render)
        with pytest.raises(UnfinishedError, match="No space left") as stop:
            run(plan("iris", SHORT), tmp_path)
    session = opened(stop.value.summary.as_json())
    assert (session.state, np.isfinite(session.contents["hidden/power"]).all()) == ("failed", True)
    assert session.stopped_by == "disk"
    assert carry_on(session.path)["settles"] == stop.value.summary.settles


@pytest.mark.parametrize("lets_go", [True, False])
def test_a_viewer_that_locks_the_file_as_on_windows_costs_no_reading(tmp_path, cli, monkeypatch, lets_go):
    held, replace = [], Path.replace

    class Viewer(Observer):
        def step(self):
            held.append(None)

    def refuse(path):
        if Path(path).suffix == ".h5" and 50 < len(held) < (160 if lets_go else 10_000):
            raise PermissionError

    class File(io.FileIO):
        def write(self, data):
            refuse(self.name)
            return super().write(data)

    monkeypatch.setattr(Path, "replace", lambda source, target: refuse(target) or replace(source, target))
    monkeypatch.setattr(file.io, "FileIO", File)
    monkeypatch.setattr(file.time, "sleep", lambda seconds: None)
    summary = run(plan("iris", SHORT), tmp_path, Viewer())
    assert replay(opened(summary))["reproduced"] is True
    assert len(list(tmp_path.iterdir())) == (1 if lets_go else 2)
    assert (".h5.new" in cli("resume", summary["session"]).err) is not lets_go
    assert (".h5.new" in cli("list", tmp_path).out) is not lets_go

    held.clear()  # the viewer is closed, long after the run
    assert cli("list", tmp_path, "--json").json[0]["state"] == "complete"
    with h5py.File(summary["session"]) as session:
        assert session["state"][0] == b"complete"
    assert not list(tmp_path.glob("*.new"))


def test_a_second_writer_is_refused_and_a_reader_sees_the_session_running(tmp_path):
    with pytest.raises(UnfinishedError) as stop:
        run(plan("iris", SHORT), tmp_path, Interrupter(50))
    path = Path(stop.value.summary.session)
    with Session.reopened(path) as session, session.writing():
        session.set_state("running")
        assert Session.read(path).state == "running"
        with pytest.raises(Exception, match="in use by another labelm process"):
            carry_on(path)
    assert Session.read(path).state == "killed"


def replaced(key, value):
    def spoil(session):
        del session[key]
        session[key] = value

    return spoil


def link_out(session):
    session["data/more"] = h5py.ExternalLink("other.h5", "/")


def store_outside(session):
    session.create_dataset("more", (4,), "u1", external=[("other.bin", 0, 4)])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda session: session.attrs.modify("format_version", 5), "version 5, newer"),
        (lambda session: session.attrs.pop("format_version"), "not one that labelm wrote"),
        (lambda session: session.pop("config"), "its config or log cannot be read"),
        (lambda session: session.pop("log"), "damaged"),
        (lambda session: session.pop("decisions/design/nodes"), "damaged"),
        (
            lambda session: session.create_dataset("huge", (10**12,), chunks=(10,), dtype="f8"),
            "holds more than",
        ),
        (replaced("results/summary", "not JSON"), "damaged"),
        (replaced("data/classes", np.array([b"A", b"B", b"C"])), "damaged"),
        (replaced("data/features", np.zeros((3, 2))), "damaged"),
        (replaced("data/target", np.zeros((3, 2))), "damaged"),
        (link_out, "follows none"),
        (store_outside, "follows none"),
    ],
)
def test_a_foreign_or_damaged_file_gets_a_clear_message(tmp_path, spoil, message):
    path = Path(shutil.copy(VERSION_1, tmp_path))
    with h5py.File(path, "r+") as session:
        spoil(session)
    with pytest.raises(InputError, match=message):
        replay(Session.read(path))


@pytest.mark.parametrize(
    ("size", "message"), [(0, "not an HDF5 file"), (100, "truncated"), (50_000, "truncated")]
)
def test_a_truncated_file_gets_a_clear_message(tmp_path, size, message):
    (tmp_path / "cut.h5").write_bytes(VERSION_1.read_bytes()[:size])
    with pytest.raises(InputError, match=message):
        Session.read(tmp_path / "cut.h5")


def test_only_the_session_package_spells_a_sessions_paths():
    spelled = re.compile(r"""["'](@|data/|hidden/|decisions/|results/|log/|sittings/)\w""")
    sources = [
        path for path in (ROOT / "labelm").rglob("*.py") if path.relative_to(ROOT).parts[1] != "session"
    ]
    assert [path.name for path in sources if spelled.search(path.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    ("kind", "released"),
    [
        (layout.GOAL.kind, "kind classes spread balanced test_spread"),
        (layout.NOISE.kind, "relative floor upload resolution readings"),
        (layout.READOUT.kind, "weights intercept rule ridge"),
        (layout.CAPACITIES.kind, "degrees capacity variance noise_variance repeated_rows"),
        (layout.TASK.kind, "classes notes groups is_test last_value overlap output_names clock named_groups"),
        (layout.TRAINING_ROWS.kind, "scaled target hidden drift together variance"),
        (Scaling, "low high projection clips"),
        (Split, "kind dependence is_test unused notes"),
        (Dependence, "groups series"),
        (Filters, "attenuation_db port phase_rad shift_ghz window_ghz"),
        (OwnEncoder, "scaling learnt_from learnt fields"),
    ],
)
def test_a_field_that_is_renamed_keeps_its_name_in_the_file(kind, released):
    """One that has a default would otherwise be passed over in an older file, with no error."""
    assert set(released.split()) <= set(layout.stored_names(kind).values())


def test_a_file_beyond_the_limit_or_with_garbled_checksums_is_refused(cli, monkeypatch):
    path = unpacked(3, "experiment")
    with h5py.File(path, "r+") as session:
        replaced("checksums", "[")(session)
    with pytest.raises(InputError, match="/checksums does not match"):
        Session.read(path)
    monkeypatch.setattr("labelm.limits.SESSION_BYTES", 1000)
    with pytest.raises(InputError, match="larger than the 1,000 bytes"):
        hdf5.read_contents(unpacked(3, "scan"))


def test_a_virus_scanner_that_holds_each_new_file_for_a_moment_costs_nothing(tmp_path, monkeypatch):
    holds = [PermissionError()] * 3
    replace = Path.replace

    def unless_held(source, target):
        if holds:
            raise holds.pop()
        return replace(source, target)

    session = Session.read(VERSION_1)
    monkeypatch.setattr(Path, "replace", unless_held)
    monkeypatch.setattr(file.time, "sleep", lambda seconds: None)
    with session.created_in(tmp_path, "copy"):
        pass
    assert (holds, len(Session.read(session.path).log)) == ([], len(session.log))


def test_a_real_runs_file_that_is_emptied_is_whole_after_the_very_next_write(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "_LOOK_EVERY_S", 1e9)
    session = Session.read(VERSION_1)
    session.on_twins = False
    with session.created_in(tmp_path, "copy"):
        session.set_state("running")
        session.path.write_bytes(b"")
        session.log.add_event("note", "kept", 0.0)
        assert Session.read(session.path).log.events[-1].text == "kept"


def test_a_log_that_cannot_grow_on_a_full_disk_still_takes_the_reason_for_the_stop(tmp_path, monkeypatch):
    def refuse(contents):
        raise OSError(errno.ENOSPC, "No space left on device")

    session = Session.read(VERSION_1)
    with session.created_in(tmp_path, "copy"):
        monkeypatch.setattr(file, "render", refuse)
        with pytest.raises(OSError, match="No space"):
            for _ in range(10_000):
                session.log.add_event("retry", "", 0.0)
        with pytest.raises(OSError, match="No space"):
            session.log.add_event("stop", "The disk is full.", 0.0)
    stored = Session.read(session.path)
    assert (stored.log.events, stored.damage) == (session.log.events, [])
    assert stored.log.events[-1].kind == "stop"
