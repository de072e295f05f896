"""The example tasks' scores on the default twins, beside their baselines, at seed 0.

The paper's four have 100 digital and 20 optical repartitions. The series are split once, in time.
"""

from common import TASKS, arguments, plan, row, run

from labelm.results import Result
from labelm.wording import BASELINE_NAMES, rival_text, score_text, verdict_lines

SERIES = ("mackey-glass", "narma10")

options = arguments(__doc__, seed=0)
row(
    "Task (simulated)",
    "Readout",
    "Score",
    "95 % interval",
    *BASELINE_NAMES.values(),
    "Differences",
    "Verdict",
)
for task in (*TASKS, *SERIES):
    settings = {"seed": options.seed, "readout.optical_repartitions": 1 if task in SERIES else 20}
    for mode, fields in run(plan(task, settings, options.banknote))["results"].items():
        result = Result(**fields)
        mean, low, high = (score_text(result.metric, each) for each in (result.mean, *result.interval))
        rivals = (rival_text(result, name) if name in result.same_rows else "" for name in BASELINE_NAMES)
        row(task, mode, mean, f"{low} to {high}", *rivals, *verdict_lines(result))
