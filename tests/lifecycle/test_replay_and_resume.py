import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from lab import SMALL, Interrupter, carry_on, opened, plan, replay, run, same_within_noise
from labelm.errors import InputError, LabelmError
from labelm.lifecycle import UnfinishedError
from labelm.session import Session
from labelm.twins.light import Light

pytestmark = pytest.mark.usefixtures("quick")


@pytest.fixture(scope="module")
def planned():
    return plan("iris", SMALL | {"readout.optical_repartitions": 2})


@pytest.fixture(scope="module")
def recorded(planned, tmp_path_factory):
    return run(planned, tmp_path_factory.mktemp("recorded"))


def test_a_replay_gives_the_stored_results_and_leaves_the_file_untouched(recorded):
    path = Path(recorded["session"])
    before = path.read_bytes(), list(path.parent.iterdir())
    assert replay(opened(recorded)) == recorded | {
        "reproduced": True,
        "differences": [],
        "older_release": None,
    }
    assert (path.read_bytes(), list(path.parent.iterdir())) == before


@pytest.mark.parametrize(("factor", "reproduced"), [(1 + 1e-13, True), (1.01, False)])
def test_a_replay_forgives_rounding_but_not_other_results(recorded, factor, reproduced):
    session = opened(recorded)
    session.log.steps["reading"][100:110] *= factor
    assert replay(session)["reproduced"] is reproduced


def test_a_replay_notices_changed_optical_weights(recorded):
    session = opened(recorded)
    session.contents["decisions/optical_weights/weights"] *= 2
    assert replay(session)["differences"] == ["/decisions/optical_weights/weights"]


def flipped(recorded, folder, key, index):
    """A copy with one bit of an exponent changed."""
    path = Path(shutil.copy(recorded["session"], folder))
    with h5py.File(path, "r+") as file:
        values = file[key][:]
        numbers = values["reading"] if values.dtype.names else values
        numbers[index] = (np.array(numbers[index]).view(np.uint64) ^ np.uint64(1 << 54)).view(np.float64)
        file[key][:] = values
    return path


@pytest.mark.parametrize(("key", "index"), [("log/steps", (200, 0)), ("hidden/power", (3, 15))])
def test_one_flipped_bit_fails_the_replay_and_is_mended_by_resume(recorded, tmp_path, key, index):
    path = flipped(recorded, tmp_path, key, index)
    assert Session.read(path).state == "damaged"
    assert "damaged" in replay(Session.read(path))["differences"][0]
    mended = opened(carry_on(path))
    assert same_within_noise(mended.contents["hidden/power"], opened(recorded).contents["hidden/power"])
    assert (mended.state, replay(mended)["reproduced"]) == ("complete", True)


def test_one_flipped_bit_in_the_table_is_refused(recorded, tmp_path):
    with pytest.raises(InputError, match="/data/features does not match its checksum"):
        Session.read(flipped(recorded, tmp_path, "data/features", (0, 0)))


def test_readings_of_another_encoding_answer_neither_a_resume_nor_a_replay(planned, tmp_path, monkeypatch):
    with pytest.raises(UnfinishedError) as stop:
        run(planned, tmp_path, Interrupter(200))
    monkeypatch.setattr("labelm.optics.feature_lines.DIMMEST", 2e-3)
    with pytest.raises(LabelmError, match="recorded with another input filter"):
        carry_on(stop.value.summary.session)
    session = opened(stop.value.summary.as_json())
    assert (session.state, len(session.log)) == ("interrupted", 200)
    with pytest.raises(LabelmError, match="recorded with another input filter"):
        replay(session)


def test_new_weights_leave_the_optical_result_out_and_say_why(recorded, tmp_path):
    summary = replay(opened(recorded), ["training.ridge=10"], tmp_path)
    assert list(summary["results"]) == ["digital"]
    assert summary["results"]["digital"]["mean"] < recorded["results"]["digital"]["mean"]
    assert "optical readings that were never taken" in " ".join(summary["notes"])
    again = replay(opened(summary))
    assert (again["reproduced"], again["results"]) == (True, summary["results"])


def test_more_repartitions_keep_the_optical_result(recorded):
    summary = replay(opened(recorded), ["training.repartitions=9", "readout.optical_repartitions=5"])
    assert summary["results"]["digital"]["repartitions"] == 9
    assert summary["results"]["optical"] == recorded["results"]["optical"]
    assert "Only 2 of 5" in " ".join(summary["notes"])


def test_fewer_repartitions_are_also_fewer_in_light(recorded):
    results = replay(opened(recorded), ["training.repartitions=1"])["results"]
    assert [results[mode]["repartitions"] for mode in ("digital", "optical")] == [1, 1]


@pytest.mark.parametrize("change", ["encoding.repeat=3", "model.m1=5", "task.rows=20"])
def test_a_replay_refuses_what_the_readings_were_taken_with(recorded, change):
    with pytest.raises(InputError, match="cannot change"):
        replay(opened(recorded), [change])


@pytest.mark.parametrize("steps", [1, 16, 300, 495, 510, 560, 660])
def test_a_run_stopped_anywhere_replays_in_part_and_resumes_without_repeating_a_finished_row(
    planned, recorded, tmp_path, steps
):
    with pytest.raises(UnfinishedError) as stop:
        run(planned, tmp_path, Interrupter(steps))
    assert stop.value.exit_status == 130
    partial = opened(stop.value.summary.as_json())
    before = partial.contents["hidden/power"].copy()
    finished = np.isfinite(before).all(axis=1)
    part = replay(partial)
    assert (part["complete"], "digital" in part["results"]) == (False, steps >= 300)

    summary = carry_on(partial.path)
    session = opened(summary)
    assert (session.contents["hidden/power"][finished] == before[finished]).all()
    assert same_within_noise(session.contents["hidden/power"], opened(recorded).contents["hidden/power"])
    assert (
        summary["settles"] <= recorded["settles"] + 21 + 15 + 6 + 32
    )  # the checks, a row, a reference, anchors
    assert summary["results"]["optical"]["repartitions"] == 2
    assert replay(session)["reproduced"] is True


@pytest.mark.parametrize(("dimmed", "stopped"), [(100, 150), (480, 503), (490, 507)])
def test_rows_from_light_that_dimmed_before_the_stop_and_was_put_right_are_measured_again(
    planned, recorded, tmp_path, monkeypatch, dimmed, stopped
):
    interrupter, power = Interrupter(stopped), Light.power
    with monkeypatch.context() as patch, pytest.raises(UnfinishedError) as stop:
        patch.setattr(
            Light, "power", lambda light: power(light) * (1 if stopped - interrupter.left < dimmed else 0.85)
        )
        run(planned, tmp_path, interrupter)
    summary = carry_on(stop.value.summary.session)
    assert (opened(summary).log.steps["status"][dimmed:stopped] == 2).any()
    assert same_within_noise(
        opened(summary).contents["hidden/power"], opened(recorded).contents["hidden/power"]
    )
    assert replay(opened(summary))["reproduced"] is True


def test_resuming_a_complete_session_changes_nothing(recorded):
    before = Path(recorded["session"]).read_bytes()
    assert carry_on(recorded["session"]) == recorded
    assert Path(recorded["session"]).read_bytes() == before


def test_a_resume_changes_only_the_bench_and_the_change_holds_for_the_next_resume(planned, tmp_path):
    with pytest.raises(UnfinishedError) as stop:
        run(planned, tmp_path, Interrupter(200))
    path = Path(stop.value.summary.session)
    for change in ("training.ridge=1", "rf.frequency_ghz=17", "readout_filter.ports=[2,1]"):
        with pytest.raises(InputError, match="cannot change"):
            carry_on(path, [change])
    changes = {"readout_filter.settle_ms": 800, "model.m1": 7.95, "model.readout_filter.width_ghz": 9}
    with pytest.raises(UnfinishedError):
        carry_on(path, changes, Interrupter(50))
    session = opened(carry_on(path))
    assert session.log.steps["wait_s"][-1] == pytest.approx(0.8)
    assert replay(session)["reproduced"] is True
