"""The server: its list, downloads and manual, whom it answers, and its process."""

import io
import multiprocessing.connection
import os
import shutil
import signal
import socket
import threading
import time
import zipfile
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from functools import cache
from urllib.parse import urldefrag, urljoin

import httpx
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import lab
from labelm.catalog import Index
from labelm.config import override, to_yaml
from labelm.errors import LabelmError
from labelm.manual import manual_folder, pages
from labelm.serve.access import Access
from labelm.serve.board import Board, Look
from labelm.serve.workers import Workers
from labelm.session import Session
from labelm.studies.scan_file import Scan, write_scan
from web import AtOnce, client, listed, watched, write_queue


def test_the_download_has_the_lists_figures_and_names_what_it_cannot_read(copy_of, tmp_path):
    summary = Session.read(copy_of("iris")).summary.as_json()
    (tmp_path / "cut.h5").write_bytes(b"cut")
    page = client(tmp_path)
    table = pd.read_csv(io.BytesIO(page.get("/session-list.csv").data), index_col="file")
    assert table.index.tolist() == ["iris.h5", "cut.h5"]
    figures = [summary["results"][mode]["mean"] for mode in ("digital", "optical")]
    assert table.loc["iris.h5", ["digital_score", "optical_score"]].tolist() == pytest.approx(figures)
    assert table.loc["iris.h5", "linear_baseline_score"] == pytest.approx(summary["baselines"]["linear"])
    assert "cannot be read" in table.loc["cut.h5", "error"]
    tables = zipfile.ZipFile(io.BytesIO(page.get("/tables.zip?file=iris.h5&file=cut.h5").data))
    assert tables.read("LEFT-OUT.txt").startswith(b"Left out: cut.h5: cannot be read")
    assert page.get("/report?file=cut.h5").text.startswith("Left out: cut.h5")


def test_the_search_box_takes_words_tags_and_conditions(copy_of, tmp_path):
    config = override(Session.read(copy_of("iris")).config, {"tags": ["a b"], "seed": 7, "notes": "x > y"})
    copy_of("iris", {"config": to_yaml(config.model_dump(mode="json"))}, to="other")
    page = client(tmp_path)

    def found(query, sort="file"):
        return listed(page, query, sort)["matching"]

    assert found("", "-seed") == ["other.h5", "iris.h5"]
    assert found('#"a b"') == found("seed > 3 OTHER") == found('notes~"x > y"') == ["other.h5"]
    assert found("created >= 2020-01-01 08:20") == found('created>="2020-01-01 08:20"') == found("") != []
    assert [key for key, _ in listed(page)["headings"]][-2:] == ["linear", "seed"]
    by_d = listed(page, sort="-d")
    assert dict(by_d["headings"])[by_d["sort_key"]] == "lines per feature, d"
    assert page.get("/api/sessions?q=sede=1").text == "sede is no setting, score or fact. Did you mean seed?"


def test_it_changes_nothing_in_the_folder_and_runs_no_code_that_a_session_names(copy_of, tmp_path, undrawn):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\ndef go(bench): ...")
    config = Session.read(copy_of("iris")).config.model_dump(mode="json")
    config = to_yaml(config | {"procedure": f"{tmp_path / 'own.py'}:go"})
    copy_of("partial", {"config": config, "@kind": "procedure"}, to="own")
    shutil.copy(tmp_path / "iris.h5", tmp_path / "iris.h5.new")
    before, page = {path: path.read_bytes() for path in tmp_path.iterdir()}, client(tmp_path)

    assert watched(page, "own.h5")["hidden"]
    assert watched(page, "iris.h5")["drift"]["minutes"]
    both = "file=iris.h5&file=own.h5"
    assert "2 sessions compared" in page.get(f"/report?{both}").text
    names = zipfile.ZipFile(io.BytesIO(page.get(f"/tables.zip?{both}").data)).namelist()
    assert {"sessions.csv", "iris.h5-export/hidden.csv", "own.h5-export/steps.csv"} <= set(names)
    drawings = []
    for query in (both, f"{both}&without_titles=true"):
        figures = zipfile.ZipFile(io.BytesIO(page.get(f"/figures-svg.zip?{query}").data))
        drawings += [figures.read(name).decode() for name in figures.namelist() if name.endswith(".svg")]
    title = undrawn[-1].draw().texts[0].get_text()
    assert [title in drawing for drawing in drawings] == [True, False]
    assert len(page.get("/session-list.csv?q=kind=experiment").text.splitlines()) == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_measured_and_simulated_sessions_are_told_apart_everywhere(copy_of, tmp_path, cli, undrawn):
    copy_of("iris", {"@simulated": False, "@on_twins": False}, to="measured")
    copy_of("iris", to="twin")
    page = client(tmp_path)
    is_simulated = {"measured.h5": False, "twin.h5": True}
    assert {row["file"]: row["simulated"] for row in listed(page)["rows"]} == is_simulated
    assert {file: watched(page, file)["simulated"] for file in is_simulated} == is_simulated
    assert listed(page, "simulated=false")["matching"] == ["measured.h5"]
    table = pd.read_csv(io.BytesIO(page.get("/session-list.csv").data), index_col="file")
    assert table["simulated"].to_dict() == is_simulated
    assert [line.split()[3] for line in cli("list", tmp_path).out.splitlines()] == ["real", "SIMULATED"]
    report = BeautifulSoup(page.get("/report?file=measured.h5&file=twin.h5").text, "html.parser")
    rows = report.find("h2", string="Sessions").find_next("table").select("tr")[1:]
    assert ["simulated" in row.text.lower() for row in rows] == [False, True]


def test_compare_tells_of_every_ticked_scan_even_with_no_session(tmp_path, undrawn):
    mean = np.array([0.7, 0.9])
    for name in ("first", "second"):
        write_scan(
            Scan(name, "task: {dataset: iris}", "accuracy", {"model.m2": [1, 2]}, mean, mean, {}), tmp_path
        )
    page = client(tmp_path)
    report = page.get("/report", query_string={"file": listed(page, sort="name")["matching"]}).text
    assert "1. first" in report
    assert "2. second" in report


def test_every_link_of_the_app_and_of_the_manual_leads_to_its_place(copy_of, tmp_path, undrawn):
    copy_of("empty")
    page = client(tmp_path)

    @cache
    def opened(address):
        with page.get(address) as response:
            assert response.status_code == 200, address
            return BeautifulSoup(response.text if response.mimetype == "text/html" else "", "html.parser")

    own = ["/", "/report?file=empty.h5"]
    assert all(opened(address).find("a", string="Help") for address in own)
    manual = [f"/manual/{path.relative_to(manual_folder()).as_posix()}" for path in pages().values()]
    for address in own + manual:
        for element in opened(address).select("a[href], img[src], link[rel=stylesheet]"):
            target, anchor = urldefrag(urljoin(address, element.get("href") or element["src"]))
            if target.startswith("/"):
                assert opened(target) is not None
                assert not anchor or opened(target).find(id=anchor), (address, target, anchor)
    assert opened("/manual/docs/long-runs.md").select("table")
    assert page.get("/manual/docs/live.png").data.startswith(b"\x89PNG")


def test_the_manual_serves_only_its_own_files_and_no_markup_in_them(tmp_path, monkeypatch):
    page = client(tmp_path)
    for name in ("pyproject.toml", "docs/../README.md", "../labelm/manual.py", "docs"):
        assert page.get(f"/manual/{name}").status_code == 404
    monkeypatch.setattr("labelm.serve.help.markdown_of", lambda path: "# <b>Title</b>\n\n<script>1</script>")
    assert not BeautifulSoup(page.get("/manual/README.md").text, "html.parser").select("b, script")


@lab.posix_only
def test_nothing_outside_the_folder_is_served(copy_of, tmp_path):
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


def test_a_foreign_host_or_site_is_refused(tmp_path):
    page = client(tmp_path)
    hosts = {"localhost:1": 200, "127.0.0.1:1": 200, "[::1]:1": 200, "": 403, "[": 403}
    hosts |= dict.fromkeys(["other.example", "localhost.example:1", "192.0.2.1"], 403)
    assert {host: page.get("/api/live", headers={"Host": host}).status_code for host in hosts} == hosts
    assert page.get("/api/live", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403


def test_with_a_host_everything_needs_the_token(tmp_path):
    page = client(tmp_path, host="bench.example", token="secret")
    for address in (
        "/",
        "/api/live",
        "/static/page.css",
        "/manual/README.md",
        "/report?token=wrong",
        "/?token=ü",
    ):
        assert page.get(address).status_code == 401
    assert page.get("/api/live?token=secret", headers={"Host": "other.example"}).status_code == 403
    assert page.get("/api/live?token=secret", headers={"Host": "bench.example:1"}).status_code == 200
    assert page.get("/api/live?token=secret").status_code == page.get("/api/live").status_code == 200


def test_the_command_serves_until_ctrl_c_even_while_it_is_still_reading_the_folder(copy_of, tmp_path):
    session = copy_of("iris")
    for number in range(300):
        os.link(session, tmp_path / f"{number}.h5")
    with (
        lab.served(tmp_path) as (process, url),
        httpx.Client(base_url=url, trust_env=False, timeout=120) as web,
    ):
        assert url.startswith("http://127.0.0.1:")
        assert "default-src 'self'" in web.get("/").headers["Content-Security-Policy"]
        assert "drawHidden" in web.get("/static/plots.js").text
        assert web.get("/api/sessions").status_code == 200
        if os.name == "posix":
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0


def test_closing_waits_for_the_file_that_is_being_read(tmp_path, monkeypatch):
    reading = threading.Event()
    released = threading.Event()

    def read_slowly(index, within_s):
        reading.set()
        assert released.wait(30)
        return []

    monkeypatch.setattr(Index, "entries", read_slowly)
    board = Board(tmp_path)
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


@pytest.mark.parametrize(
    ("host", "shown"),
    [(None, "127.0.0.1"), ("0.0.0.0", "bench-pc"), ("::", "bench-pc"), ("::1", "[::1]"), ("lab", "lab")],
)
def test_the_printed_address_is_one_that_the_server_answers(tmp_path, monkeypatch, host, shown):
    monkeypatch.setattr(socket, "gethostname", lambda: "bench-pc")
    token = host and "secret"
    url = Access(1, host, token).url
    assert url == f"http://{shown}:1/" + ("?token=secret" if host else "")
    with client(tmp_path, host=host, token=token).get(url) as response:  # a test client opens no socket
        assert response.status_code == 200


def test_a_download_is_of_all_that_was_asked_for_or_is_refused(copy_of, tmp_path, monkeypatch):
    copy_of("empty", to="a")
    copy_of("capacity", to="b")
    page = client(tmp_path)
    total = Session.read(tmp_path / "b.h5").summary.capacity.total
    table = pd.read_csv(io.BytesIO(page.get("/session-list.csv?file=b.h5").data))
    assert (table.file.tolist(), table.capacity_total[0]) == (["b.h5"], pytest.approx(total))
    (score,) = listed(page, "kind=capacity")["rows"][0]["own_scores"]
    assert (score["name"], score["value"]) == ("capacity", f"{total:.1f}")
    assert page.get("/session-list.csv?q=nowhere").status_code == 404
    monkeypatch.setattr("labelm.serve.app._MOST_EXPORTED", 1)
    assert "at most 1 " in page.get("/tables.zip?file=a.h5&file=b.h5").text
    monkeypatch.setattr("web.FreshBoard.look", lambda board: Look([], unread=2))
    assert "still being indexed" in page.get("/session-list.csv").text


class Dying(AtOnce):
    """A pool whose process dies in its first job. After that it takes none, as Python's own does."""

    has_died = False

    def submit(self, work, *arguments):
        def die():
            raise BrokenExecutor

        if self.has_died:
            die()
        self.has_died = True
        return super().submit(die)


def test_a_worker_that_dies_costs_one_request():
    workers = Workers(iter([Dying(), AtOnce()]).__next__)
    with pytest.raises(LabelmError, match="Try again"):
        workers.result(abs, -1)
    assert workers.result(abs, -1) == 1
    workers.close()


def test_a_glance_that_fails_is_shown_and_tried_again_after_a_rest(monkeypatch):
    def glance(path):
        calls.append(path)
        if len(calls) == 1:
            raise OSError("the share is gone")
        return {"scores": []}

    calls = []
    entry = {"session": "a.h5", "created": "", "state": "complete", "settles": 1, "activity": None}
    workers = Workers(AtOnce)
    assert [workers.latest(glance, entry) for _ in range(2)] == [{"error": "the share is gone"}] * 2
    later_s = time.monotonic() + 60
    monkeypatch.setattr(time, "monotonic", lambda: later_s)
    assert workers.latest(glance, entry) == {"scores": []}
    workers.close()
