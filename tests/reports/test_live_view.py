"""What the top of the page says of a run."""

import json
import os
import shlex
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from unittest import mock

import h5py
import numpy as np
import pytest

import lab
from labelm.acquisition import Observer
from labelm.catalog import Index
from labelm.config import override
from labelm.errors import LabelmError
from labelm.lifecycle import UnfinishedError, plan_files, run_queue
from labelm.lifecycle.connection import Connection
from labelm.lifecycle.stored_queue import StoredQueue
from labelm.safety.locks import session_lock
from labelm.serve.glance import glance
from labelm.session import Session
from labelm.session.entries import Doing
from labelm.session.log import checksums
from labelm.twins import Light
from web import Never, client, listed, watched, write_queue

TINY = lab.SMALL | lab.DIGITAL | {"task.rows": 20, "readout.nodes": 4}


def test_a_run_is_followed_as_it_goes_without_waiting_for_any_analysis(tmp_path):
    seen = []

    def look():
        seen.append(watched(client(tmp_path, Never)))
        seen.append(glance(next(tmp_path.glob("*.h5"))))

    settings = TINY | {"encoding.method": "random", "encoding.masks": 2}
    summary = lab.run(lab.plan("iris", settings), tmp_path, lab.Saboteur(70, look))
    run, glanced = seen
    facts = dict(run["facts"])
    assert (run["state"], run["settles"], run["alarm"]) == ("running", 70, None)
    assert facts["Now"] == "reading the nodes"
    left_s = summary["bench_seconds"] - lab.opened(summary).log.steps["time_s"][69]
    assert float(facts["Time left"].removesuffix(" s")) == pytest.approx(left_s, rel=0.2)
    done = watched(client(tmp_path))
    assert (done["state"], len(done["scores"]), done.get("rests_on")) == ("complete", 1, None)

    hidden = glanced["hidden"]
    row = int(hidden["text"].removeprefix("Row number ").split()[0])
    stored = lab.opened(summary).contents["hidden/power"][row]
    assert hidden["measured"] == pytest.approx(stored, rel=1e-3)
    assert 0 < np.linalg.norm(hidden["model"] - stored) < 0.1 * np.linalg.norm(stored)


def test_a_wait_for_the_light_is_shown_only_while_it_lasts_even_after_a_kill(tmp_path, monkeypatch):
    runs = tmp_path / "runs"
    page = client(runs, Never)
    seen = []

    class Outage(Observer):
        """The laser goes off at step 50, and is back once the run has been seen waiting three times."""

        def begin(self, progress):
            self.progress = progress

        def step(self):
            is_waiting = "WAITING" in self.progress.text
            if len(self.log) == 50:
                monkeypatch.setattr(Light, "power", lambda light: np.zeros(2))
            if len(self.log) == 50 or (is_waiting and len(seen) < 4) or (len(seen) == 4 and not is_waiting):
                seen.append(watched(page))
            if is_waiting and len(seen) == 4 and Light.power is not power:
                shutil.copy(next(runs.glob("*.h5")), tmp_path / "killed.h5")
                monkeypatch.setattr(Light, "power", power)

    power = Light.power
    lab.run(lab.plan("iris", TINY), runs, Outage())
    before, *waits, after = seen
    assert len({run["share"] for run in waits}) == 1
    for run in waits:
        assert (run["state"], run["mood"]) == ("waiting for the light", "held-up")
        assert "The light has gone from port" in run["alarm"]["text"]
        assert run["share"] <= before["share"]
        assert "Time left" not in dict(run["facts"])
    assert (after["state"], after["alarm"]) == ("running", None)

    page = client(tmp_path, Never)
    assert "killed" in watched(page, "killed.h5")["alarm"]["text"]
    looker = lab.Saboteur(1, lambda: seen.append(watched(page, "killed.h5")))
    lab.carry_on(tmp_path / "killed.h5", observer=looker)
    assert (seen[-1]["state"], seen[-1]["alarm"]) == ("running", None)
    assert "wait" not in json.dumps(seen[-1]).lower()


def test_warming_up_and_what_a_procedure_announces_are_shown(copy_of, tmp_path, cli, monkeypatch):
    page = client(tmp_path, Never)
    with Session.reopened(copy_of("empty")) as session:
        session.reconfigure(override(session.config, {"bench.rf.warm_up_s": 900}))
        with session.writing():
            later_s = time.time() + 600
            monkeypatch.setattr(time, "time", lambda: later_s)
            session.log.set_activity(Doing.WARMING_UP, "The RF is on. Warming up for 900 s.")
            run = watched(page)
            assert (dict(run["facts"])["Now"], run["alarm"]) == ("warming up", None)
            session.log.set_activity(Doing.ANNOUNCED, "fitting my model")
            assert dict(watched(page)["facts"])["Now"] == "fitting my model"
            assert "fitting my model" in cli("list", tmp_path).out
    assert "Now" not in dict(watched(page)["facts"])


def test_a_run_that_lost_its_light_leads_with_that_and_says_nothing_of_its_power(copy_of, tmp_path):
    copy_of("dark")
    run = watched(client(tmp_path))
    assert run["alarm"]["text"].startswith("The light has gone")
    assert "light" not in run["drift"]["text"]
    assert "-0" not in run["drift"]["text"]


def test_a_damaged_sessions_old_scores_say_so_wherever_they_are_shown(copy_of, tmp_path, cli):
    path = copy_of("iris")
    page = client(tmp_path)
    assert not any("damage" in score["caveat"] for score in watched(page)["scores"])
    with h5py.File(path, "r+") as file:
        step = file["log/steps"][100:101]
        step["reading"] = 0
        file["log/steps"][100:101] = step
    run = watched(page)
    (row,) = listed(page)["rows"]
    assert run["alarm"]["text"].startswith("Damaged")
    assert ["before the damage" in each["caveat"] for each in run["scores"] + row["cells"][:2]] == [True] * 4
    line = cli("list", tmp_path).out
    assert line.index("Damaged") < line.index("accuracy") < line.index("before the damage")


def test_a_run_that_is_read_all_the_time_stays_whole_and_never_looks_dead(tmp_path):
    index, states = Index(tmp_path), set()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(lab.run, lab.plan("iris", TINY), tmp_path)
        while not run.done():
            states |= {entry["state"] for entry in index.entries()}
            wait([run], 0.02)  # or the reader would take most of the time
    assert {"running"} <= states <= {"running", "complete"}
    assert (lab.opened(run.result()).state, lab.opened(run.result()).damage) == ("complete", [])


def test_a_stopped_run_shows_its_reason_its_score_so_far_and_the_way_on(copy_of, cli, tmp_path):
    path = copy_of("partial")
    run = watched(client(tmp_path))
    assert run["alarm"]["title"] == "STOPPED"
    assert run["alarm"]["text"] == "Interrupted."
    assert run["rests_on"] == "PARTIAL: from the first 110 settles."
    assert (len(run["scores"]), run["remarks"]) == (1, [])
    assert len(run["drift"]["drift_db"]) == len(run["drift"]["trim_db"]) > 0

    write_queue(tmp_path, path)
    view = client(tmp_path, Never).get("/api/live").json
    (queue,) = view["queues"]
    assert [run["name"] for run in queue["runs"]] == ["two", "three"]
    assert queue["title"] == "2 waiting, 20 min of bench time"
    assert queue["command"] == view["run"]["alarm"]["command"]
    assert queue["command"].endswith(" --queue")
    assert [entry["state"] for entry in cli("list", tmp_path, "--json").json] == [
        "interrupted",
        *["waiting"] * 2,
    ]


def test_a_queue_that_died_between_two_runs_is_told_from_one_that_goes_on(copy_of, tmp_path):
    queue, page = write_queue(tmp_path, copy_of("iris")), client(tmp_path, Never)
    with session_lock(queue):
        assert page.get("/api/live").json["queues"][0]["command"] is None
    assert "--queue" in page.get("/api/live").json["queues"][0]["command"]


def test_a_silent_run_and_a_killed_one_raise_the_alarm(copy_of, tmp_path):
    page, path = client(tmp_path, Never), copy_of("empty")
    with session_lock(path):
        assert watched(page)["alarm"] is None
        os.utime(path, (time.time() - 600,) * 2)
        assert watched(page)["alarm"]["title"] == "SILENT for 10 min"
    assert watched(page)["alarm"]["title"] == "STOPPED"


def test_a_calibration_shows_its_findings_and_a_refused_one_says_so(copy_of, tmp_path):
    summary = Session.read(copy_of("calibration")).summary.as_json()
    refusal = {"refusal": "The fit is poor.", "notes": ["The fit is poor.", "The light was dim."]}
    copy_of("calibration", {"results/summary": json.dumps(summary | refusal)}, to="bad")
    page = client(tmp_path)
    good = watched(page, "calibration.h5")
    assert (good["state"], good["alarm"]) == ("complete", None)
    assert good["findings"] == summary["findings"] != []
    bad = watched(page, "bad.h5")
    assert (bad["state"], bad["mood"], bad["alarm"]["text"]) == ("refused", "stopped", "The fit is poor.")
    assert bad["remarks"] == ["The light was dim."]


def test_the_pages_command_finishes_a_users_procedure_from_another_folder(cli, tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(
        "def go(bench):\n"
        "    for row in range(8): bench.read()\n"
        "    bench.note('The fibre is new.')\n"
        "    return {'rows': 8}\n"
    )
    (plan,) = plan_files([lab.write_config(tmp_path / "own.yaml", {"procedure": "own.py:go"})])
    with pytest.raises(UnfinishedError):
        lab.run(plan, tmp_path / "runs", lab.Interrupter(5))
    page = client(tmp_path)
    command = watched(page)["alarm"]["command"]
    monkeypatch.chdir(tmp_path / "runs")
    assert cli(*shlex.split(command.replace("\\", "/"))[1:]).status == 0
    run = watched(page)
    assert (run["returned"], run["remarks"]) == ('{"rows": 8}', ["The fibre is new."])


def test_of_two_runs_the_one_that_started_last_is_followed_whichever_reads(copy_of, tmp_path):
    paths = [copy_of("partial", {"@created": f"2026-01-0{day}T08:00:00+00:00"}, to=day) for day in "12"]
    page = client(tmp_path, Never)
    with Session.reopened(paths[0]) as first, Session.reopened(paths[1]) as second:
        for later_s, session in enumerate((second, first, second), 1):
            with session.writing():
                session.set_state("running")
                steps = session.log.steps
                steps["unix_time_s"][-1] = time.time() + later_s
                steps["checksum"] = checksums(steps)
                session.put({})
            view = page.get("/api/live").json
            assert view["run"]["file"] == view["tabs"][0]["file"] == "2.h5"


def test_a_folder_that_is_not_there_yet_is_waited_for(copy_of, tmp_path):
    page = client(tmp_path / "runs", Never)
    assert "There is no folder" in page.get("/api/live").json["problem"]
    (tmp_path / "runs").mkdir()
    copy_of("iris", to="runs/first")
    assert watched(page)["file"] == "first.h5"


def test_a_queue_that_cannot_connect_says_why(tmp_path, monkeypatch):
    plans = [lab.plan("iris", TINY | {"readout.nodes": 2})] * 2

    def unplug(summary):
        monkeypatch.setattr(Connection, "to", mock.Mock(side_effect=LabelmError("rf does not answer.")))

    with pytest.raises(LabelmError):
        run_queue(plans, tmp_path, Observer(), unplug)
    (queue,) = client(tmp_path, Never).get("/api/live").json["queues"]
    assert queue["reason"] == "rf does not answer."
    (path,) = tmp_path.glob("*.queue")
    with StoredQueue.read(path).keeping_why_it_stops():
        assert StoredQueue.read(path).stop_reason == ""
