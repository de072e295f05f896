"""Kill runs on the emulator at random moments. Is the bench made safe, is every row kept, does each resume?

The emulator's links take one client. On POSIX, every other run has its generator and meter on serial ports.
A time to safety counts from the kill until the RF is off and both filters are blocked.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
from common import arguments

import labelm
from labelm.acquisition import Observer
from labelm.config import load_bench, write_yaml
from labelm.emulator import Emulator
from labelm.lifecycle import replay, resume
from labelm.session import Session

ROWS, SETTLE_MS, GIVE_UP_S = 10, 1, 60


def is_safe(emulator: Emulator) -> bool:
    counts = emulator.counts()
    return counts["filters_blocked"] and not counts["rf_on"]


def start(emulator: Emulator, folder: Path) -> subprocess.Popen[bytes]:
    config = {"task": {"dataset": "iris", "rows": ROWS}, "training": {"repartitions": 2}}
    write_yaml(folder / "c.yaml", config | {"bench": emulator.bench})
    command = [sys.executable, "-m", "labelm", "run", "c.yaml"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not emulator.counts()["rf_on"] and process.poll() is None:
        time.sleep(0.001)
    return process


def kill(emulator: Emulator, folder: Path, after_s: float) -> tuple[float, dict[str, bool]] | None:
    process = start(emulator, folder)
    time.sleep(after_s)
    if is_safe(emulator):  # the run was over
        process.wait()
        return None
    process.kill()
    killed_s = time.perf_counter()
    while not is_safe(emulator) and time.perf_counter() < killed_s + GIVE_UP_S:
        time.sleep(0.001)
    safe_s = time.perf_counter() - killed_s
    process.wait()
    (path,) = (folder / "runs").glob("*.h5")
    with h5py.File(path) as file:
        before, logged = file["hidden/power"][:], int(file["log/count"][0])
        steps = file["log/steps"][: max(logged - 1, 0)]  # the last may not yet have reached its row
    kept, taken = np.isfinite(before).all(axis=1), emulator.reads
    finished = steps["row"][(steps["phase"] == b"hidden") & (steps["part"] == 15)]
    resume(path, (), Observer(), lambda summary: None)
    after = labelm.load(path)
    return safe_s, {
        "safe within 10 s": safe_s < 10,
        "kept every reading but the one in flight": logged >= taken - 1,
        "kept every finished row": bool(kept[finished].all()),
        "resumed, with those rows unchanged": bool((after.hidden[kept] == before[kept]).all()),
        "complete, and reproduced": after.state == "complete" and replay(Session.read(path))["reproduced"],
    }


def emulated(serial: bool) -> Emulator:
    settle = {f"{role}.settle_ms": SETTLE_MS for role in ("input_filter", "readout_filter")}
    return Emulator(load_bench(None, settle).bench, one_client=True, serial=serial, timeout_s=5)


options = arguments(__doc__, kills=300)
with emulated(False) as bench, tempfile.TemporaryDirectory() as scratch, start(bench, Path(scratch)):
    start_s = time.perf_counter()
    while not is_safe(bench):
        time.sleep(0.001)
    whole_s = time.perf_counter() - start_s

random.seed(0)
tally: Counter[str] = Counter()
times_s: list[float] = []
while len(times_s) < options.kills:
    with (
        emulated(len(times_s) % 2 and sys.platform != "win32") as bench,
        tempfile.TemporaryDirectory() as scratch,
    ):
        if found := kill(bench, Path(scratch), random.uniform(0, whole_s)):
            times_s.append(found[0])
            tally.update({what: int(holds) for what, holds in found[1].items()})
print(f"{len(times_s):4} kills of emulated runs")
for what, count in tally.items():
    print(f"{count:4} {what}")
print(f"Time to safety: median {np.median(times_s):.2f} s, longest {max(times_s):.2f} s")
