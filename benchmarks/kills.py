"""Kill runs on the emulator at random moments. Is the bench made safe, is every row kept, does each resume?

A moment lies between the RF going on and the safe state. The emulator's links take one client. On POSIX,
every other run has its generator and meter on serial ports. Every third kill takes the run's whole process
tree, as an editor does that restarts a notebook. A time to safety counts from the kill until the
RF is off and both filters are blocked. The files of a kill that fails are kept, and --first
with its number repeats it. --driver pymeasure or qcodes puts the adapter in place of labelm's own driver
of the generator.
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import psutil
from common import arguments

import labelm
from labelm.acquisition import Observer
from labelm.config import load_bench, write_yaml
from labelm.emulator import Emulator
from labelm.lifecycle import replay, resume
from labelm.session import Session

ROWS, SETTLE_MS, GIVE_UP_S = 10, 1, 120

GENERATORS: dict[str, dict[str, object]] = {
    "scpi": {"driver": "scpi"},
    "pymeasure": {
        "driver": "adapter",
        "wraps": "pymeasure.instruments.agilent:Agilent8257D",
        "arguments": {"read_termination": "\n"},
        "output": "is_enabled",
        "enable": "enable",
        "disable": "disable",
    },
    "qcodes": {
        "driver": "adapter",
        "wraps": "qcodes.instrument_drivers.agilent:AgilentE8267C",  # its constructor sets 0 dBm
        "output": "output_rf",
        "enable": {"output_rf": "ON"},
        "disable": {"output_rf": "OFF"},
    },
}


def emulated(serial: bool) -> Emulator:
    settle = {f"{role}.settle_ms": SETTLE_MS for role in ("input_filter", "readout_filter")}
    return Emulator(load_bench(None, settle).bench, one_client=True, serial=serial, timeout_s=5)


def is_safe(emulator: Emulator) -> bool:
    return not emulator.twins.light.rf_on and emulator.counts()["filters_blocked"]


def seconds_until(condition: Callable[[], bool]) -> float:
    start_s = time.perf_counter()
    while not condition() and time.perf_counter() < start_s + GIVE_UP_S:
        time.sleep(0.005)
    return time.perf_counter() - start_s


def start(emulator: Emulator, folder: Path, driver: str) -> subprocess.Popen[bytes]:
    """Returns once the RF is on."""
    config = {"task": {"dataset": "iris", "rows": ROWS}, "training": {"repartitions": 2}}
    rf = {key: value for key, value in emulator.bench["rf"].items() if key != "timeout_s"}
    write_yaml(folder / "c.yaml", config | {"bench": emulator.bench | {"rf": rf | GENERATORS[driver]}})
    command = [sys.executable, "-m", "labelm", "run", "c.yaml"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    seconds_until(lambda: emulator.twins.light.rf_on or process.poll() is not None)
    if process.poll():
        sys.exit(process.communicate()[1].decode())
    return process


def whole_run(driver: str) -> tuple[int, float]:
    """The readings that it takes, and the time for one."""
    with emulated(serial=False) as emulator, tempfile.TemporaryDirectory() as scratch:
        process = start(emulator, Path(scratch), driver)
        whole_s = seconds_until(partial(is_safe, emulator))
        process.communicate()
        return emulator.steps, whole_s / emulator.steps


def takes_tree(number: int) -> bool:
    return number % 3 == 0


def end(process: subprocess.Popen[bytes], whole_tree: bool) -> None:
    if whole_tree:
        with suppress(psutil.NoSuchProcess):
            for descendant in psutil.Process(process.pid).children(recursive=True):
                descendant.kill()
    process.kill()


def after_effects(emulator: Emulator, folder: Path) -> dict[str, bool]:
    (path,) = (folder / "runs").glob("*.h5")
    with h5py.File(path) as file:
        before, logged = file["hidden/power"][:], int(file["log/count"][0])
        steps = file["log/steps"][: max(logged - 1, 0)]  # the last may not yet have reached its row
    kept = np.isfinite(before).all(axis=1)
    finished = steps["row"][(steps["phase"] == b"hidden") & (steps["part"] == 15)]
    found = {
        "still safe once the guardian has ended": is_safe(emulator),
        "recorded as safe": labelm.load(path).summary["safe"],
        "kept every reading but the one in flight": logged >= emulator.steps - 1,
        "kept every finished row": bool(kept[finished].all()),
    }
    try:
        with chdir(folder):  # an adapter's class is trusted only where it was run
            resume(path, (), Observer(), lambda summary: None)
    except labelm.LabelmError as error:
        print(error, file=sys.stderr)
    after = labelm.load(path)
    is_complete = after.state == "complete"
    return found | {
        "resumed to the end, and safe again": is_complete and is_safe(emulator),
        "with those rows unchanged": bool((after.hidden[kept] == before[kept]).all()),
        "reproduced by a replay": is_complete and replay(Session.read(path)).reproduced,
    }


def kill(driver: str, reads: int, read_s: float, number: int) -> tuple[float, dict[str, bool]]:
    """A moment is a count of readings and then a time, so that load on the PC does not shift it."""
    dice = random.Random(number)
    while True:
        folder = Path(tempfile.mkdtemp(prefix="labelm-kill-"))
        with emulated(serial=number % 2 == 1 and sys.platform != "win32") as emulator:
            process, due = start(emulator, folder, driver), dice.randint(0, reads)
            seconds_until(lambda: emulator.steps >= due)  # noqa: B023
            time.sleep(dice.uniform(0, 2 * read_s))
            was_over = is_safe(emulator)
            end(process, whole_tree=takes_tree(number))
            safe_s = seconds_until(partial(is_safe, emulator))
            process.communicate()  # which ends when the guardian does
            found = {} if was_over else {"safe within 10 s": safe_s < 10} | after_effects(emulator, folder)
        if failed := [what for what, holds in found.items() if not holds]:
            print(f"Kill {number}, in {folder}, was not: {'; '.join(failed)}", file=sys.stderr)
        else:
            shutil.rmtree(folder)
        if found:
            return safe_s, found


def main() -> None:
    options = arguments(__doc__, kills=300, first=0, jobs=1, driver="scpi")
    tally: Counter[str] = Counter()
    times_s: list[float] = []
    with ProcessPoolExecutor(options.jobs) as pool:
        seeds = range(options.first, options.first + options.kills)
        for safe_s, found in pool.map(partial(kill, options.driver, *whole_run(options.driver)), seeds):
            times_s.append(safe_s)
            tally.update({what: int(holds) for what, holds in found.items()})
            print(f"{len(times_s)} of {options.kills}: {safe_s:.2f} s", file=sys.stderr)
    print(f"{len(times_s):4} kills of emulated runs, {sum(map(takes_tree, seeds))} of the whole tree")
    for what, count in tally.items():
        print(f"{count:4} {what}")
    print(f"Time to safety: median {np.median(times_s):.2f} s, longest {max(times_s):.2f} s")
    sys.exit(min(tally.values()) < options.kills)


if __name__ == "__main__":
    main()
