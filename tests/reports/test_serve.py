import io
import json
import multiprocessing.connection
import os
import shlex
import shutil
import signal
import socket
import threading
import time
import zipfile
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from unittest import mock

import httpx
import numpy as np
import pandas as pd
import pytest

import lab
from labelm.acquisition import Observer
from labelm.catalog import Index
from labelm.config import load_bench, override, to_yaml
from labelm.emulator import LightFault
from labelm.errors import LabelmError
from labelm.lifecycle import UnfinishedError, plan_files, run_queue
from labelm.lifecycle.connection import Connection
from labelm.lifecycle.stored_queue import Recipe, Run, StoredQueue
from labelm.safety.locks import session_lock
from labelm.serve.access import Access
from labelm.serve.app import make_app
from labelm.serve.board import Board
from labelm.serve.workers import Workers
from labelm.session import Session
from labelm.session.log import checksums


class AtOnce(Executor):
    def submit(self, work, *arguments):
        future = Future()
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class Never(Executor):
    def submit(self, work, *arguments):
        return Future()


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setattr("labelm.serve.board._rest_s", lambda work_s: -1)
    monkeypatch.setattr("labelm.serve.board._INDEXING_S", 600)

    def make(folder=tmp_path, pool=AtOnce, **access):
        workers = Workers(pool)
        return make_app(Board(folder, workers), workers, Access(1, **access)).test_client()

    return make


def watched(client, file=""):
    return client.get("/api/live", query_string={"file": file}).json["run"]


def write_queue(folder, behind):
    runs = [
        Run(name=name, settles=100, bench_seconds=600, simulated=True) for name in ("one", "two", "three")
    ]
    queue = StoredQueue.new(folder / "sweep.queue", runs, [Recipe(load_bench(None), None)] * 3, dry_run=True)
    queue.write()
    with queue.path.open("a") as file:
        file.write("\n" + json.dumps({"run": 0, "session": behind.name}))
    return queue.path


def test_a_run_is_followed_as_it_goes_without_waiting_for_any_analysis(client, tmp_path):
    page, seen = client(pool=Never), []
    looker = lab.Saboteur(100, lambda: seen.append(watched(page)))
    settings = {"readout.nodes": 8, "encoding.method": "random", "encoding.masks": 2}
    path = lab.run(lab.plan("iris", lab.SMALL | lab.DIGITAL | settings), tmp_path, looker)["session"]
    (run,), done = seen, watched(page)
    assert (run["state"], run["settles"], run["phase"], run["alarm"]) == ("running", 100, "hidden", None)
    assert [label for label, _ in run["facts"]] == ["Phase", "Settles", "Time left", "Last reading"]
    assert (run["drift"], run["score"]["scores"]) == (None, [])
    assert (done["state"], len(done["score"]["scores"])) == ("complete", 1)

    row = int(run["hidden"]["text"].removeprefix("Row number ").split()[0])
    stored = lab.opened({"session": path}).contents["hidden/power"][row]
    assert run["hidden"]["measured"] == pytest.approx(stored, rel=1e-3)
    assert 0 < np.linalg.norm(run["hidden"]["model"] - stored) < 0.1 * np.linalg.norm(stored)


def test_a_wait_for_the_light_is_shown_with_no_progress_and_then_its_end(client, tmp_path, monkeypatch):
    monkeypatch.setattr("labelm.acquisition.watch._LOOK_AGAIN_S", 0)
    page = client(pool=Never)
    seen = []

    class Outage(Observer):
        """The laser goes off at step 60, and is back once the run has waited for three steps."""

        since = 0

        def begin(self, progress):
            self.progress = progress

        def step(self):
            has_waited = len(seen) > 3
            if has_waited:
                bench.faults.light.clear()
                self.since += 1
            is_waiting = "WAITING" in self.progress.text and not has_waited
            if len(self.log) == 59 or is_waiting or self.since == 20:
                seen.append((watched(page), self.progress.text))
            if len(self.log) == 60:
                bench.faults.light.append(LightFault("laser-off"))

    with lab.emulator() as bench:
        settings = lab.SMALL | lab.DIGITAL | {"readout.nodes": 6, "bench": dict(bench.bench)}
        lab.run(lab.plan("iris", settings), tmp_path, Outage())
    (before, _), *waits, (after, _) = seen
    assert len({(run["share"], text) for run, text in waits}) == 1
    for run, text in waits:
        assert (run["state"], run["mood"], run["recovery"]) == ("waiting for the light", "held-up", None)
        assert "The light has gone from port" in run["alarm"]["text"]
        assert run["share"] <= before["share"]
        assert "WAITING for the light" in text
    assert (after["state"], after["alarm"]) == ("running", None)
    assert "The light is back" in after["recovery"]


def test_a_run_that_is_read_all_the_time_stays_whole_and_never_looks_dead(tmp_path):
    index, states = Index(tmp_path), set()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(lab.run, lab.plan("iris", lab.SMALL | {"readout.nodes": 8}), tmp_path)
        while not run.done():
            states |= {entry["state"] for entry in index.entries()}
    assert {"running"} <= states <= {"running", "complete"}
    assert (lab.opened(run.result()).state, lab.opened(run.result()).damage) == ("complete", [])


def test_a_stopped_run_shows_its_reason_its_score_so_far_and_the_way_on(client, copy_of, cli, tmp_path):
    path = copy_of("partial")
    run = watched(client())
    assert run["alarm"]["title"] == "STOPPED: interrupted"
    assert run["alarm"]["text"] == "Interrupted."
    assert run["score"]["text"] == "PARTIAL: from the first 110 settles."
    assert len(run["drift"]["drift_db"]) == len(run["drift"]["trim_db"]) > 0

    write_queue(tmp_path, path)
    view = client(pool=Never).get("/api/live").json
    (queue,) = view["queues"]
    assert [run["name"] for run in queue["runs"]] == ["two", "three"]
    assert queue["title"] == "2 waiting, 20 min of bench time"
    assert queue["command"] == view["run"]["alarm"]["command"]
    assert queue["command"].endswith(" --queue")
    assert [entry["state"] for entry in cli("list", tmp_path, "--json").json] == [
        "interrupted",
        *["waiting"] * 2,
    ]


def test_a_queue_that_died_between_two_runs_is_told_from_one_that_goes_on(client, copy_of, tmp_path):
    queue, page = write_queue(tmp_path, copy_of("iris")), client(pool=Never)
    with session_lock(queue):
        assert page.get("/api/live").json["queues"][0]["command"] is None
    assert "--queue" in page.get("/api/live").json["queues"][0]["command"]


def test_a_silent_run_and_a_killed_one_raise_the_alarm(client, copy_of):
    page, path = client(pool=Never), copy_of("empty")
    with session_lock(path):
        assert watched(page)["alarm"] is None
        os.utime(path, (time.time() - 600,) * 2)
        assert watched(page)["alarm"]["title"] == "SILENT for 10 min"
    assert watched(page)["alarm"]["title"] == "STOPPED: killed"


def test_a_calibration_shows_its_findings_and_a_refused_one_says_so(client, copy_of):
    summary = Session.read(copy_of("calibration")).summary.as_json()
    refusal = {"refusal": "The fit is poor.", "notes": ["The fit is poor.", "The light was dim."]}
    copy_of("calibration", {"results/summary": json.dumps(summary | refusal)}, to="bad")
    page = client()
    good = watched(page, "calibration.h5")
    assert (good["state"], good["alarm"]) == ("complete", None)
    assert good["findings"] == summary["findings"] != []
    bad = watched(page, "bad.h5")
    assert (bad["state"], bad["mood"], bad["alarm"]["text"]) == ("refused", "stopped", "The fit is poor.")
    assert bad["remarks"] == ["The light was dim."]


def test_the_pages_command_finishes_a_users_procedure_from_another_folder(client, cli, tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(
        "def go(bench):\n"
        "    for row in range(8): bench.read()\n"
        "    bench.note('The fibre is new.')\n"
        "    return {'rows': 8}\n"
    )
    (plan,) = plan_files([lab.write_config(tmp_path / "own.yaml", {"procedure": "own.py:go"})])
    with pytest.raises(UnfinishedError):
        lab.run(plan, tmp_path / "runs", lab.Interrupter(5))
    page = client(pool=Never)
    command = watched(page)["alarm"]["command"]
    monkeypatch.chdir(tmp_path / "runs")
    assert cli(*shlex.split(command.replace("\\", "/"))[1:]).status == 0
    run = watched(page)
    assert (run["returned"], run["remarks"]) == ('{"rows": 8}', ["The fibre is new."])


def test_of_two_runs_the_one_that_started_last_is_followed_whichever_reads(client, copy_of):
    paths = [copy_of("partial", {"@created": f"2026-01-0{day}T08:00:00+00:00"}, to=day) for day in "12"]
    page = client(pool=Never)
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


def test_a_folder_that_is_not_there_yet_is_waited_for(client, copy_of, tmp_path):
    page = client(tmp_path / "runs", Never)
    assert "There is no folder" in page.get("/api/live").json["problem"]
    (tmp_path / "runs").mkdir()
    copy_of("iris", to="runs/first")
    assert watched(page)["file"] == "first.h5"


def test_a_queue_that_cannot_connect_says_why(client, tmp_path, monkeypatch):
    plans = [lab.plan("iris", lab.SMALL | lab.DIGITAL | {"readout.nodes": 2})] * 2

    def unplug(summary):
        monkeypatch.setattr(Connection, "to", mock.Mock(side_effect=LabelmError("rf does not answer.")))

    with pytest.raises(LabelmError):
        run_queue(plans, tmp_path, Observer(), unplug)
    (queue,) = client(pool=Never).get("/api/live").json["queues"]
    assert queue["reason"] == "rf does not answer."
    (path,) = tmp_path.glob("*.queue")
    with StoredQueue.read(path).keeping_why_it_stops():
        assert StoredQueue.read(path).stop_reason == ""


def test_the_download_has_the_lists_figures_and_names_what_it_cannot_read(client, copy_of, tmp_path):
    summary = Session.read(copy_of("iris")).summary.as_json()
    (tmp_path / "cut.h5").write_bytes(b"cut")
    page = client()
    table = pd.read_csv(io.BytesIO(page.get("/session-list.csv").data), index_col="file")
    assert table.index.tolist() == ["iris.h5", "cut.h5"]
    figures = [summary["results"][mode]["mean"] for mode in ("digital", "optical")]
    assert table.loc["iris.h5", ["digital_score", "optical_score"]].tolist() == pytest.approx(figures)
    assert table.loc["iris.h5", "linear_baseline_score"] == pytest.approx(summary["baselines"]["linear"])
    assert "cannot be read" in table.loc["cut.h5", "error"]
    tables = zipfile.ZipFile(io.BytesIO(page.get("/tables.zip?file=iris.h5&file=cut.h5").data))
    assert tables.read("LEFT-OUT.txt").startswith(b"Left out: cut.h5: cannot be read")
    assert page.get("/report?file=cut.h5").text.startswith("Left out: cut.h5")


def test_the_search_box_takes_words_tags_and_conditions(client, copy_of):
    config = override(Session.read(copy_of("iris")).config, {"tags": ["a b"], "seed": 7, "notes": "x > y"})
    copy_of("iris", {"config": to_yaml(config.model_dump(mode="json"))}, to="other")
    page = client()

    def found(query, sort="file"):
        return [
            row["file"]
            for row in page.get("/api/sessions", query_string={"q": query, "sort": sort}).json["rows"]
        ]

    assert found("", "-seed") == ["other.h5", "iris.h5"]
    assert found('#"a b"') == found("seed > 3 OTHER") == found('notes~"x > y"') == ["other.h5"]
    assert found("created >= 2020-01-01 08:20") == found('created>="2020-01-01 08:20"') == found("") != []
    assert page.get("/api/sessions").json["columns"] == ["seed"]
    assert page.get("/api/sessions?q=sede=1").text == "sede is no setting, score or fact. Did you mean seed?"


def test_it_changes_nothing_in_the_folder_and_runs_no_code_that_a_session_names(client, copy_of, tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\ndef go(bench): ...")
    config = Session.read(copy_of("iris")).config.model_dump(mode="json")
    config = to_yaml(config | {"procedure": f"{tmp_path / 'own.py'}:go"})
    copy_of("partial", {"config": config, "@kind": "procedure"}, to="own")
    shutil.copy(tmp_path / "iris.h5", tmp_path / "iris.h5.new")
    before, page = {path: path.read_bytes() for path in tmp_path.iterdir()}, client()

    assert watched(page, "own.h5")["hidden"]
    assert watched(page, "iris.h5")["drift"]["minutes"]
    both = "file=iris.h5&file=own.h5"
    assert "2 sessions compared" in page.get(f"/report?{both}").text
    names = zipfile.ZipFile(io.BytesIO(page.get(f"/tables.zip?{both}").data)).namelist()
    assert {"sessions.csv", "iris.h5-export/hidden.csv", "own.h5-export/steps.csv"} <= set(names)
    names = zipfile.ZipFile(io.BytesIO(page.get(f"/figures-svg.zip?{both}").data)).namelist()
    assert any(name.endswith(".svg") for name in names)
    assert len(page.get("/session-list.csv?q=kind=experiment").text.splitlines()) == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@lab.posix_only
def test_nothing_outside_the_folder_is_served(client, copy_of, tmp_path):
    outside, served = copy_of("iris"), tmp_path / "served"
    served.mkdir()
    (served / "link.h5").symlink_to(outside)
    (served / "folder").symlink_to(tmp_path)
    (served / "link.queue").symlink_to(write_queue(tmp_path, outside))
    (served / "spare.h5").touch()
    (served / "spare.h5.new").symlink_to(outside)
    page = client(served)
    assert page.get("/api/sessions").json["rows"] == page.get("/api/live").json["queues"] == []
    for file in ("../iris.h5", outside, "link.h5", "folder/iris.h5", "spare.h5"):
        assert page.get("/report", query_string={"file": file}).status_code == 404
        assert watched(page, file) is None


def test_a_foreign_host_or_site_is_refused(client):
    page = client()
    hosts = {"localhost:1": 200, "127.0.0.1:1": 200, "[::1]:1": 200, "": 403, "[": 403}
    hosts |= dict.fromkeys(["other.example", "localhost.example:1", "192.0.2.1"], 403)
    assert {host: page.get("/api/live", headers={"Host": host}).status_code for host in hosts} == hosts
    assert page.get("/api/live", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403


def test_with_a_host_everything_needs_the_token(client):
    page = client(host="bench.example", token="secret")
    for address in ("/", "/api/live", "/static/page.css", "/report?token=wrong", "/?token=ü"):
        assert page.get(address).status_code == 401
    assert page.get("/api/live?token=secret", headers={"Host": "other.example"}).status_code == 403
    assert page.get("/api/live?token=secret", headers={"Host": "bench.example:1"}).status_code == 200
    assert page.get("/api/live?token=secret").status_code == page.get("/api/live").status_code == 200


def test_the_command_serves_the_page_and_its_assets_until_it_is_stopped(copy_of, tmp_path):
    copy_of("iris")
    with (
        lab.served(tmp_path) as (process, url),
        httpx.Client(base_url=url, trust_env=False, timeout=120) as web,
    ):
        assert url.startswith("http://127.0.0.1:")
        assert "default-src 'self'" in web.get("/").headers["Content-Security-Policy"]
        assert "drawHidden" in web.get("/static/plots.js").text
        assert "iris.h5" in web.get("/session-list.csv?file=iris.h5").text
        if os.name == "posix":
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0


@lab.posix_only
def test_it_ends_when_told_to_while_it_is_still_reading_the_folder(copy_of, tmp_path):
    session = copy_of("iris")
    for number in range(300):
        os.link(session, tmp_path / f"{number}.h5")
    with (
        lab.served(tmp_path) as (process, url),
        httpx.Client(base_url=url, trust_env=False, timeout=120) as web,
    ):
        assert web.get("/api/sessions").status_code == 200
        assert web.get("/").status_code == 200
        process.terminate()
        assert process.wait(60) == 0


def test_closing_waits_for_the_file_that_is_being_read(tmp_path, monkeypatch):
    reading = threading.Event()
    released = threading.Event()

    def read_slowly(index, within_s):
        reading.set()
        assert released.wait(30)
        return []

    monkeypatch.setattr(Index, "entries", read_slowly)
    board = Board(tmp_path, Workers(AtOnce))
    with ThreadPoolExecutor() as pool:
        look = pool.submit(board.look)
        assert reading.wait(30)
        closed = pool.submit(board.close)
        with pytest.raises(TimeoutError):
            closed.result(0.1)
        released.set()
        assert (look.result().entries, closed.result()) == ([], None)


def test_a_port_in_use_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("labelm.serve.server.give_way", lambda: None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("serve", tmp_path, "--port", taken.getsockname()[1])
    assert outcome.status == 2
    assert "Cannot listen on 127.0.0.1" in outcome.err


def test_closing_the_workers_ends_their_processes_and_no_other():
    other = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(60,))
    other.start()
    try:
        workers = Workers()
        pid = workers.result(os.getpid)
        (own,) = (child for child in multiprocessing.active_children() if child.pid == pid)
        workers.close()
        assert multiprocessing.connection.wait([own.sentinel], 20)
        assert other.is_alive()
    finally:
        other.kill()
        other.join()
