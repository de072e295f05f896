"""What each command and Python entry point costs, in CPU seconds and peak memory. POSIX only.

Each runs in a process of its own, so that start-up counts, and so do the processes that it starts.
The small and the large table are made here, and every bench is simulated.
This script imports no large library, since a child's peak memory starts from its parent's.
"""

import argparse
import math
import os
import random
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
CONFIGS = HERE.parent / "configs"
ROWS = {"small": 90, "large": 900}
FEATURES = 5
REPARTITIONS = 10  # keeps the whole under three minutes; iris.yaml and nlc.yaml have the usual 100
SCAN_POINTS = {"small": 5, "large": 50}

PLAIN_RUN = f"""
import sys; sys.path.insert(0, {str(HERE)!r})
import numpy as np, other_bench, plain_script
from labelm.clock import VirtualClock
from sklearn.datasets import load_iris
x, y = load_iris(return_X_y=True)
nodes = plain_script.hidden_layer(other_bench.OtherBench(other_bench.Properties(), VirtualClock()), x, 0)
plain_script.accuracy(nodes, y, [np.random.default_rng(n).permutation(150) < 105 for n in range(100)])
"""
YARDSTICKS = {
    "python": "pass",
    "import numpy, h5py": "import numpy, h5py",
    "import numpy, h5py, pandas": "import numpy, h5py, pandas",
    "import sklearn.svm, pyplot": "import h5py, sklearn.svm, matplotlib.pyplot",
    "plain_script.py": PLAIN_RUN,
}
BARE, LIGHT, WITH_TABLES, WITH_FIGURES, PLAIN = YARDSTICKS


class Case(NamedTuple):
    """Something to time. `text` is a command's words, or Python if it begins with `labelm.`."""

    name: str
    text: str
    yardstick: str
    stop_at: str = ""
    """It gets Ctrl-C once it has printed this."""


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float
    """Of the largest process."""


def cases() -> list[Case]:
    """Returns them all. {session} and {stopped} stand for a finished and an interrupted run of a table."""
    found = [
        Case("--help", "--help", BARE),
        Case("init", "init examples", BARE),
        Case("plan iris.yaml", "plan iris.yaml", LIGHT),
        Case("run iris.yaml", "run iris.yaml", PLAIN),
        Case("run nlc.yaml", "run nlc.yaml", WITH_FIGURES),
        Case("check", "check iris.yaml", LIGHT),
        Case("monitor", "monitor iris.yaml --count 100", LIGHT),
        Case("monitor --align", "monitor iris.yaml --align --count 100", LIGHT),
        Case("manual", "manual method", BARE),
        Case("calibrate", "calibrate iris.yaml --write calibrated.yaml", WITH_FIGURES),
        Case("emulate", "emulate", LIGHT, stop_at="Ctrl-C"),
        Case("serve", "serve . --port 0", LIGHT, stop_at="http://"),
        Case("study", "study --task wine --points 4 --repartitions 2", WITH_FIGURES),
        Case("labelm.bench", "labelm.bench(dry_run=True).close()", WITH_TABLES),
    ]
    for size in ROWS:
        table = f"numpy.loadtxt('{size}.csv', delimiter=',', skiprows=1)[:, :-1]"
        for name, text, yardstick in (
            ("plan", f"plan {size}.yaml", LIGHT),
            ("run", f"run {size}.yaml --out {size}", WITH_FIGURES),
            ("resume", "resume {stopped}", WITH_FIGURES),
            ("replay", "replay {session}", WITH_FIGURES),
            ("predict", f"predict {{session}} {size}.csv", WITH_FIGURES),
            ("report", "report {session} --out reports", WITH_FIGURES),
            ("export", "export {session}", WITH_TABLES),
            ("list", "list {session.parent}", LIGHT),
            ("scan", f"scan {size}.yaml --over model.m1=1:12:{SCAN_POINTS[size]}", WITH_FIGURES),
            ("tune", f"tune {size}.yaml --write tuned-{size}.yaml", WITH_FIGURES),
            ("tune --budget", f"tune {size}.yaml --budget 20min --write budget-{size}.yaml", WITH_FIGURES),
            ("analyse", f"analyse {size}.yaml --set task.hidden=1..5", WITH_FIGURES),
            ("calibrate --trace", f"calibrate iris.yaml --trace trace-{size}.csv", WITH_FIGURES),
            ("labelm.analyse", f"labelm.analyse('{size}.yaml', ['task.hidden=1..5'])", WITH_FIGURES),
            ("labelm.plan", f"labelm.plan('{size}.yaml')", WITH_TABLES),
            ("labelm.run", f"labelm.run('{size}.yaml')", WITH_FIGURES),
            ("labelm.resume", "labelm.resume('{stopped}')", WITH_FIGURES),
            ("labelm.replay", "labelm.replay('{session}')", WITH_FIGURES),
            ("labelm.load", "labelm.load('{session}')", WITH_TABLES),
            ("labelm.CombTransformer", f"labelm.CombTransformer().fit_transform({table})", WITH_TABLES),
        ):
            found.append(Case(f"{name}, {size}", text, yardstick))
    return found


def write_inputs(folder: Path) -> None:
    """Writes the examples, and for each size a config and a table of three classes with curved borders."""
    for name in ("iris.yaml", "nlc.yaml"):
        (folder / name).write_bytes((CONFIGS / name).read_bytes())
    rng = random.Random(0)
    for size, rows in ROWS.items():
        lines = [",".join([*(f"x{n}" for n in range(FEATURES)), "class"])]
        for _ in range(rows):
            x = [rng.random() for _ in range(FEATURES)]
            height = math.sin(3 * x[0]) * x[1] + x[2] ** 2 + rng.gauss(0, 0.05)
            lines.append(",".join([*(f"{each:.4f}" for each in x), str((height > 0.4) + (height > 0.85))]))
        (folder / f"{size}.csv").write_text("\n".join(lines))
        config = f"task: {{file: {size}.csv}}\ntraining: {{repartitions: {REPARTITIONS}}}\n"
        (folder / f"{size}.yaml").write_text(config)
        (folder / f"trace-{size}.csv").write_text(trace(depth=4 + rows / 30, samples=30 * rows))


def trace(depth: float, samples: int) -> str:
    """Returns a phase modulator's comb on the paper's grid, as an analyser would save it."""
    reach = round(depth) + 8
    angles = [math.pi * (n + 0.5) / 200 for n in range(200)]
    powers = {
        line: (sum(math.cos(line * angle - depth * math.sin(angle)) for angle in angles) / len(angles)) ** 2
        for line in range(-reach, reach + 1)
    }
    rows = ["frequency (THz),level (dBm)"]
    for sample in range(samples):
        place = reach * (2 * sample / samples - 1)
        power = powers[round(place)] * math.exp(-(((place - round(place)) / 0.1) ** 2)) + 1e-6
        rows.append(f"{193.4145 + 0.0169686 * place:.6f},{10 * math.log10(power):.3f}")
    return "\n".join(rows)


class Installation:
    """A Python with labelm in it, and the folder that it works in."""

    def __init__(self, python: str, folder: Path) -> None:
        self._python = python
        self._folder = folder
        write_inputs(folder)

    def cost(self, case: Case) -> Cost:
        """Runs the case. The sessions that it needs are made first, and not counted."""
        size = case.name.rpartition(" ")[2]
        paths = {}
        if "{session" in case.text:
            paths["session"] = self._session(size, size)
        if "{stopped}" in case.text:
            paths["stopped"] = self._session(size, f"stopped-{case.name.split(',')[0]}-{size}", "writing")
        text = case.text.format(**paths)
        if text.startswith("labelm."):
            return self.python(["-c", f"import numpy, labelm; {text}"])
        return self.python(["-m", "labelm", *shlex.split(text)], case.stop_at)

    def python(self, words: list[str], stop_at: str = "") -> Cost:
        """Runs Python with these words. A failure ends the benchmark."""
        output = []
        is_stopped = False
        with subprocess.Popen(
            [self._python, *words],
            cwd=self._folder,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # A job in the background would hand on its deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            for line in process.stdout:
                output.append(line)
                if stop_at and stop_at in line and not is_stopped:
                    process.send_signal(signal.SIGINT)
                    is_stopped = True
            _, status, usage = os.wait4(process.pid, 0)
        if status and not is_stopped:
            sys.exit(f"{shlex.join(words)} failed:\n{''.join(output)}")
        bytes_a_unit = 1 if sys.platform == "darwin" else 1024
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_a_unit / 1e6)

    def _session(self, size: str, out: str, stop_at: str = "") -> Path:
        if not (self._folder / out).exists():
            self.python(["-m", "labelm", "run", f"{size}.yaml", "--out", out], stop_at)
        return min((self._folder / out).glob("*.h5")).relative_to(self._folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the cases whose name has this regex")
    parser.add_argument("--beside", metavar="PYTHON", help="also time the labelm that this Python has")
    options = parser.parse_args()
    chosen = [case for case in cases() if re.search(options.pattern, case.name)]
    if not chosen:
        parser.error(f"no case matches. They are: {'; '.join(case.name for case in cases())}")

    heading = ["Case (SIMULATED)", "CPU s", "Peak MB", "Yardstick", "Its CPU s", "Ratio"]
    if options.beside:
        heading += ["Other labelm's CPU s", "Ratio"]
    print("|", " | ".join(heading), "|")
    yardsticks_s: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as there:
        ours = Installation(sys.executable, Path(here))
        other = Installation(options.beside, Path(there)) if options.beside else None
        for case in chosen:
            if case.yardstick not in yardsticks_s:
                yardsticks_s[case.yardstick] = ours.python(["-c", YARDSTICKS[case.yardstick]]).cpu_s
            plain_s = yardsticks_s[case.yardstick]
            cpu_s, peak_mb = ours.cost(case)
            cells = [case.name, f"{cpu_s:.2f}", f"{peak_mb:.0f}"]
            cells += [case.yardstick, f"{plain_s:.2f}", f"{cpu_s / plain_s:.1f}"]
            if other:
                other_s = other.cost(case).cpu_s
                cells += [f"{other_s:.2f}", f"{cpu_s / other_s:.2f}"]
            print("|", " | ".join(cells), "|", flush=True)
    used = os.times()
    print(f"In all: {used.children_user + used.children_system:.0f} CPU s")


if __name__ == "__main__":
    main()
