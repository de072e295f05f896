"""The four tasks' scores on the default twins: 100 digital and 20 optical repartitions, at seed 0."""

from common import TASKS, arguments, plan, row, run

from labelm.wording import score_text

options = arguments(__doc__)
row("Task (simulated)", "Digital", "Optical", "Digital, same rows", "Linear readout", "SVM")
for task in TASKS:
    summary = run(plan(task, {"readout.optical_repartitions": 20}, options.banknote))
    digital, optical = summary["results"]["digital"], summary["results"]["optical"]
    scores = digital["mean"], optical["mean"], optical["same_rows"]["digital"], *summary["baselines"].values()
    row(task, *(score_text(digital["metric"], score) for score in scores))
