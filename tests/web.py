"""The app of `labelm serve`, in the test's own process."""

import json
import math
from concurrent.futures import Executor, Future
from unittest import mock

from labelm.config import load_bench
from labelm.lifecycle.stored_queue import Recipe, Run, StoredQueue
from labelm.serve.access import Access
from labelm.serve.app import make_app
from labelm.serve.board import Board
from labelm.serve.workers import Workers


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


class FreshBoard(Board):
    """Each look is a new one, and of the whole folder."""

    def look(self):
        with (
            mock.patch("labelm.serve.board._INDEXING_S", math.inf),
            mock.patch("labelm.catalog.index._COARSEST_CLOCK_S", -1),
        ):
            return super().look(is_urgent=True)


def client(folder, pool=AtOnce, **access):
    return make_app(FreshBoard(folder), Workers(pool), Access(1, **access)).test_client()


def watched(page, file=""):
    return page.get("/api/live", query_string={"file": file}).json["run"]


def listed(page, query="", sort=""):
    return page.get("/api/sessions", query_string={"q": query, "sort": sort}).json


def write_queue(folder, behind):
    runs = [
        Run(name=name, settles=100, bench_seconds=600, simulated=True) for name in ("one", "two", "three")
    ]
    queue = StoredQueue.new(folder / "sweep.queue", runs, [Recipe(load_bench(None), None)] * 3, dry_run=True)
    queue.write()
    with queue.path.open("a") as file:
        file.write("\n" + json.dumps({"run": 0, "session": behind.name}))
    return queue.path
