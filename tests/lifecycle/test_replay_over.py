"""Fewer nodes, and whole curves, from readings that are already there."""

from pathlib import Path

import numpy as np
import pytest

from lab import DIGITAL, SMALL, opened, plan, replay, run
from labelm.errors import InputError
from labelm.session import Session

pytestmark = pytest.mark.usefixtures("quick", "undrawn")

IDEAL = SMALL | {"task.rows": 15, "model.ideal": True, "training.ridge": 1e-6}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return Path(run(plan("iris", IDEAL), tmp_path_factory.mktemp("whole"))["session"])


def test_a_replay_on_fewer_nodes_is_the_run_that_reads_only_those(whole, tmp_path):
    direct = opened(run(plan("iris", IDEAL | DIGITAL | {"readout.nodes": 3}), tmp_path))
    before = Session.read(whole).contents
    summary = replay(session := Session.read(whole), ["readout.nodes=3"])
    lines = session.contents["hidden/line"]
    assert lines.tolist() == direct.contents["hidden/line"].tolist()
    assert (session.contents["hidden/power"] == before["hidden/power"][:, lines + 15]).all()
    np.testing.assert_allclose(*(s.contents["results/digital/outputs"] for s in (session, direct)), atol=1e-6)
    assert list(summary["results"]) == ["digital"]
    assert any("3 of the 31 nodes" in note for note in summary["notes"])


def test_nodes_that_were_never_read_are_refused(tmp_path):
    few = run(plan("iris", IDEAL | DIGITAL | {"readout.nodes": 6}), tmp_path)
    with pytest.raises(InputError, match="only 6 nodes were read"):
        replay(opened(few), ["readout.nodes=7"])
    replay(session := opened(few), ["readout.nodes=2"])
    assert set(session.contents["hidden/line"]) < set(opened(few).contents["hidden/line"])
    optical = run(plan("iris", IDEAL | {"readout.nodes": 6, "readout.modes": "optical"}), tmp_path)
    with pytest.raises(InputError, match="only in light"):
        replay(opened(optical), ["readout.nodes=2"])


def test_a_sweep_of_replays_gives_a_curve_and_sessions_that_stand_alone(cli, whole):
    before = whole.read_bytes()
    assert cli("replay", whole, "--over", "readout.nodes=2,32", "--out", "no").status == 2
    assert not list(Path("no").glob("*"))
    few, every = cli("replay", whole, "--over", "readout.nodes=2,31", "--out", "points", "--json").json
    assert (few["settings"], few["name"]) == ({"readout.nodes": 2}, "iris nodes=2")
    assert every["results"] == Session.read(whole).summary.as_json()["results"]
    assert whole.read_bytes() == before
    assert len(list(Path("points").glob("*-over-nodes.html"))) == 1
    assert replay(opened(few))["reproduced"] is True
    assert replay(opened(few), ["readout.nodes=31"])["results"]["digital"] == every["results"]["digital"]
    assert cli("report", few["session"]).status == 0
