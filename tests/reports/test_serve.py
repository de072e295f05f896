import io
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
import zipfile
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import pytest

import lab
from labelm.catalog import Index
from labelm.config import override, to_yaml
from labelm.lifecycle.stored_queue import Recipe, Run, StoredQueue
from labelm.safety.locks import session_lock
from labelm.serve.access import Access
from labelm.serve.app import make_app
from labelm.serve.board import Board
from labelm.serve.workers import Workers
from labelm.session import Session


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
    queue = StoredQueue.new(folder / "sweep.queue", runs, [Recipe(config={}, rows=None)] * 3, dry_run=True)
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

    row = int(run["hidden"]["text"].split()[1])
    stored = lab.opened({"session": path}).contents["hidden/power"][row]
    assert run["hidden"]["measured"] == pytest.approx(stored, rel=1e-3)
    assert 0 < np.linalg.norm(run["hidden"]["model"] - stored) < 0.1 * np.linalg.norm(stored)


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
    assert len(page.get("/sessions.csv?q=kind=experiment").text.splitlines()) == 3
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
    for address in ("/", "/api/live", "/static/page.css", "/plotly.js", "/report?token=wrong", "/?token=ü"):
        assert page.get(address).status_code == 401
    assert page.get("/api/live?token=secret", headers={"Host": "other.example"}).status_code == 403
    assert page.get("/api/live?token=secret", headers={"Host": "bench.example:1"}).status_code == 200
    assert page.get("/api/live?token=secret").status_code == page.get("/api/live").status_code == 200


@contextmanager
def served(folder, *options):
    command = [*lab.LABELM, "serve", folder, "--port", "0", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield process, json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()


def test_the_command_serves_the_page_and_its_assets_until_it_is_stopped(copy_of, tmp_path):
    copy_of("iris")
    with served(tmp_path) as (process, url), httpx.Client(base_url=url, trust_env=False, timeout=120) as web:
        assert url.startswith("http://127.0.0.1:")
        assert "default-src 'self'" in web.get("/").headers["Content-Security-Policy"]
        assert "plotly.js v" in web.get("/plotly.js").text[:200]
        assert "iris.h5" in web.get("/sessions.csv?file=iris.h5").text
        if os.name == "posix":
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0


@lab.posix_only
def test_it_ends_when_told_to_while_it_is_still_reading_the_folder(copy_of, tmp_path):
    session = copy_of("iris")
    for number in range(300):
        os.link(session, tmp_path / f"{number}.h5")
    with served(tmp_path) as (process, url), httpx.Client(base_url=url, trust_env=False, timeout=120) as web:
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


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_on_a_phone(copy_of, tmp_path):
    api = pytest.importorskip("playwright.sync_api")
    expect, name = api.expect, "<img src=x onerror=alert(1)>"
    expect.set_options(timeout=120_000)
    config = override(Session.read(copy_of("partial")).config, {"name": name, "tags": ["<b>"]})
    copy_of("partial", {"config": to_yaml(config.model_dump(mode="json"))})
    copy_of("iris")
    with served(tmp_path, "--host", "127.0.0.1") as (process, url), api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, errors = browser.new_page(viewport={"width": 360, "height": 740}), []
        page.context.set_default_timeout(120_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{url}&watch=partial.h5")
        expect(page.locator("#alarm")).to_contain_text("labelm resume")
        expect(page.locator("h1")).to_contain_text(name)
        expect(page.locator("#hidden .bars .point")).to_have_count(8)
        assert "token" not in page.url
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        page.get_by_label("iris.h5").check()
        page.get_by_role("button", name="#<b>").click()
        expect(page.locator("#count")).to_have_text("1 of 2")
        page.get_by_label("partial.h5").check()
        with page.context.expect_page() as opened:
            page.get_by_text("Compare 2").click()
        expect(opened.value.locator("h1")).to_have_text("2 sessions compared")
        with page.expect_download() as download:
            page.get_by_text("Scores (CSV)").click()
        assert download.value.suggested_filename == "sessions.csv"

        process.kill()
        expect(page.locator("#contact")).to_be_visible()
        assert (errors, page.locator("main img").count()) == ([], 0)
