"""How fast `labelm serve` lists many sessions, and how far its live view is behind a long run.

With --browser, the page itself is timed in Chromium, which needs `pip install playwright`.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import numpy as np
from common import plan, row, run

from labelm.catalog import Index
from labelm.lifecycle import UnfinishedError
from labelm.session import Log, Session

LABELM = [sys.executable, "-m", "labelm"]
STEP_S, PAGE_PAUSE_S = 0.05, 0.45
PLAIN_LOOP = """
import json, pathlib, sys, h5py, yaml
for path in sorted(pathlib.Path(sys.argv[1]).glob("*.h5")):
    with h5py.File(path) as file:
        print(json.loads(file["results/summary"][()])["results"], yaml.safe_load(file["config"][()])["name"])
"""


@contextmanager
def served(folder: Path) -> Iterator[httpx.Client]:
    command = [*LABELM, "serve", str(folder), "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            with httpx.Client(base_url=url, trust_env=False, timeout=600) as web:
                yield web
        finally:
            server.terminate()


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start_s = clock()
    work()
    return clock() - start_s


def cpu_of_children_s() -> float:
    return sum(os.times()[2:4])


def listing(folder: Path, count: int, page: Any) -> None:
    first = Path(run(plan("iris", {"training.repartitions": 5}), folder)["session"])
    for number in range(1, count):
        shutil.copy(first, folder / f"{number}.h5")
    time.sleep(3)  # a file that has only just changed is not trusted to the index

    def command() -> None:
        assert subprocess.check_output([*LABELM, "list", str(folder)]).count(b"\n") == count

    def answer() -> None:
        asked = {"q": "iris digital>0.5", "sort": "-optical", "rows": count}
        assert len(web.get("/api/sessions", params=asked).json()["rows"]) == count

    def load() -> None:
        page.goto(str(web.base_url), wait_until="commit")
        page.wait_for_selector(f"#count:text-is('{count}')")

    def plain_loop() -> None:
        subprocess.check_output([sys.executable, "-c", PLAIN_LOOP, str(folder)])

    plain_s = seconds(plain_loop, cpu_of_children_s)
    cold_s = seconds(command, cpu_of_children_s)
    row(f"{count} sessions: CPU time of a plain h5py loop", f"{plain_s:.1f} s", "")
    row("CPU time of the first `labelm list`", f"{cold_s:.1f} s", f"{cold_s / plain_s:.2f} times the loop")
    row("CPU time of `labelm list`, indexed", f"{seconds(command, cpu_of_children_s):.2f} s", "")
    os.utime(first, (time.time() - 10,) * 2)
    row("CPU time of `labelm list`, with one new session", f"{seconds(command, cpu_of_children_s):.2f} s", "")
    with served(folder) as web:
        ways = {"`labelm list`, indexed": command, "the server's answer, filtered and sorted": answer}
        for name, way in (ways | ({"loading the page": load} if page else {})).items():
            way()
            took_s = median(time.sleep(0.5) or seconds(way) for _ in range(7))
            row(name, f"{took_s:.2f} s", "")


def long_run(folder: Path, steps: int, is_long: Any, is_over: Any) -> None:
    """On twins, at full speed up to so many steps, and from then on at a steady pace."""
    add_step = Log.add_step

    def paced(log: Log, *arguments: Any) -> None:
        add_step(log, *arguments)
        if log.file and len(log) >= steps:
            is_long.set()
            if is_over.wait(STEP_S):
                raise KeyboardInterrupt

    Log.add_step = paced
    with suppress(UnfinishedError):
        run(plan("nlc", {"task.rows": steps // 16 + 1000, "model.room": "ordinary"}), folder)


def live(folder: Path, steps: int, watch_s: float, page: Any) -> None:
    def shown() -> int:
        if page:
            time.sleep(0.05)
            return int(page.get_attribute("#status", "data-settles") or 0)
        time.sleep(PAGE_PAUSE_S)
        return int(web.get("/api/live").json()["run"]["settles"])

    spawn = multiprocessing.get_context("spawn")
    is_long, is_over = spawn.Event(), spawn.Event()
    bench = spawn.Process(target=long_run, args=(folder, steps, is_long, is_over), daemon=True)
    bench.start()
    while not is_long.wait(1):
        assert bench.is_alive()
    time.sleep(watch_s / 2)
    alone_until_s, samples = time.time(), []
    with served(folder) as web:
        if page:
            page.goto(str(web.base_url))
        while not (before := shown()):
            pass
        start_s = time.time()
        while time.time() < start_s + watch_s:
            now = shown()
            samples.append((time.time(), before))  # what was on show until this moment
            before = now
    index = Index(folder)
    cpu_s = [seconds(index.entries, time.process_time) for _ in range(3)]
    row("CPU time of one look at the run", f"{median(cpu_s):.2f} s", "")
    is_over.set()
    bench.join()
    taken_s = Session.read(next(folder.glob("*.h5"))).log.steps["unix_time_s"]
    lags_s = [at_s - taken_s[min(count, len(taken_s) - 1)] for at_s, count in samples]
    row(f"live view behind {steps:,} steps", f"{median(lags_s):.2f} s", f"at worst {max(lags_s):.2f} s")
    paced_s = taken_s[steps:]
    spells = paced_s < alone_until_s, (paced_s > start_s) & (paced_s < start_s + watch_s)
    alone, watched = (np.diff(paced_s[spell]).mean() for spell in spells)
    row("a step, watched over not watched", f"{watched / alone:.3f}", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=40, help="how long to watch")
    parser.add_argument("--browser", action="store_true")
    options, page = parser.parse_args(), None
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["LABELM_CACHE"] = str(scratch / "cache")
        if options.browser:
            from playwright.sync_api import sync_playwright

            chromium = stack.enter_context(sync_playwright()).chromium
            page = chromium.launch(executable_path=shutil.which("chromium")).new_page()
        if options.sessions:
            listing(scratch / "many", options.sessions, page)
        if options.steps:
            live(scratch / "long", options.steps, options.seconds, page)
