"""What a session says of how its sittings ended, and of damage."""

import h5py
import pytest

from lab import DIGITAL, SMALL, Interrupter, Saboteur, carry_on, opened, plan, run
from labelm.acquisition import History
from labelm.errors import Stop
from labelm.lifecycle import UnfinishedError, outline, replay
from labelm.session import Session
from labelm.twins.instruments import TwinPhotodiodes
from labelm.twins.light import Light
from labelm_drivers import InstrumentError

pytestmark = pytest.mark.usefixtures("quick")

TINY = SMALL | DIGITAL | {"task.rows": 12, "faults.light_wait_s": 3}


def put_the_light_out(patch):
    power = Light.power
    patch.setattr(Light, "power", lambda *arguments: 0 * power(*arguments))


def break_the_meter(patch):
    def fail(*arguments):
        raise InstrumentError("no answer from 192.0.2.7")

    patch.setattr(TwinPhotodiodes, "_acquire", fail)


@pytest.mark.parametrize(
    ("fault", "step", "why"),
    [
        (put_the_light_out, 100, Stop.LIGHT_LOST),
        (put_the_light_out, 1, Stop.CHECK),
        (break_the_meter, 100, Stop.INSTRUMENT),
    ],
)
def test_a_session_keeps_why_it_stopped(tmp_path, monkeypatch, fault, step, why):
    with pytest.raises(UnfinishedError) as stop:
        run(plan("iris", TINY), tmp_path, Saboteur(step, lambda: fault(monkeypatch)))
    assert stop.value.summary.as_json()["stopped_by"] == why.value
    assert outline(Session.read(stop.value.summary.session), complete=False).stopped_by is why


def test_a_resume_is_an_event_and_results_from_before_any_damage_say_so(tmp_path):
    with pytest.raises(UnfinishedError) as stop:
        run(plan("iris", TINY), tmp_path, Interrupter(100))
    assert stop.value.summary.stopped_by is Stop.INTERRUPTED
    summary = carry_on(stop.value.summary.session)
    session = opened(summary)
    assert [(event.kind, event.step) for event in session.log.events] == [("stop", 100), ("resume", 100)]
    assert (session.stopped_by, summary["events"]) == (None, {"stop": 1})
    assert not session.summary.results_predate_damage

    with h5py.File(session.path, "r+") as file:
        steps = file["log/steps"][:]
        steps["reading"][90] = 0.0
        file["log/steps"][:] = steps
    damaged = opened(summary)
    assert damaged.summary.results_predate_damage
    assert damaged.summary.results == session.summary.results
    replay(damaged)
    assert not damaged.summary.results_predate_damage


def test_drift_that_no_model_could_correct_is_held_against_the_scores(tmp_path, monkeypatch):
    monkeypatch.setattr(History, "corrects", False)
    drifting = TINY | {"readout.nodes": 8, "twin.rf_drift_db_per_hour": 6}
    summary = run(plan("iris", drifting), tmp_path)
    assert summary["comb_drift_db"] > 0.05
    assert f"{summary['comb_drift_db']:.2f} dB" in " ".join(summary["notes"])
