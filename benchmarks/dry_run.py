"""What a dry run costs from the shell: time a step, memory, scaling, and `labelm --help`. POSIX only."""

import json
import os
import subprocess
import sys
import tempfile
import time

from common import CONFIGS, arguments, row


def timed(*words: object) -> tuple[float, float, str]:
    """Seconds, peak megabytes and output."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "labelm", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


options = arguments(__doc__)
runs = {
    "banknote": [
        CONFIGS / "banknote.yaml",
        *(["--set", f"task.file={options.banknote}"] if options.banknote else []),
    ],
    "nlc, 1,000 rows": [CONFIGS / "nlc.yaml", "--set", "task.rows=1000"],
    "nlc, 10,000 rows": [CONFIGS / "nlc.yaml", "--set", "task.rows=10000"],
}
times = []
row("Dry run, with start-up, baselines and report", "Steps", "Seconds", "ms a step", "Peak MB")
with tempfile.TemporaryDirectory() as scratch:
    for name, words in runs.items():
        seconds, megabytes, output = timed("run", *words, "--json", "--out", scratch)
        steps = json.loads(output)["settles"]
        row(name, steps, f"{seconds:.1f}", f"{1000 * seconds / steps:.2f}", f"{megabytes:.0f}")
        times.append(seconds)
print(f"Ten times the rows take {times[2] / times[1]:.1f} times as long.")
print(f"labelm --help: {min(timed('--help')[0] for _ in range(5)):.2f} s")
