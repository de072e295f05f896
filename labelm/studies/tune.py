"""Tuning: search on the training rows, score once on the test rows, and write the config."""

import math
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from labelm.acquisition import Observer
from labelm.config import Config, Overrides, load_config, parse_overrides, write_yaml
from labelm.config.code import file_of, named_code
from labelm.config.loading import LEVEL, TASK_FILES, dotted
from labelm.config.own_modules import loading_afresh
from labelm.config.yaml_files import read_yaml
from labelm.errors import InputError
from labelm.experiment.design import make_design
from labelm.folders import refuse_unless_new
from labelm.lifecycle import plan_config, run_queue
from labelm.machine import Machine, Problem
from labelm.machine.problem import fingerprint
from labelm.results import Summary
from labelm.studies import Progress
from labelm.studies.budget import Budget, Choice
from labelm.studies.judge import OWN_LEVEL, Changes, Judge, real_changes, settings_of
from labelm.studies.scan_file import settings_text
from labelm.studies.scan_plan import refuse_own_procedure
from labelm.studies.search import search
from labelm.tables import load_task
from labelm.tasks import Task

_ONE_REPARTITION = {"training.repartitions": 1, "readout.optical_repartitions": 1}
_MOST_SEARCHED_ROWS = 3000  # bounds the wait. They tell two machines apart to about half a point
_SAMPLE_STREAM = 13


@dataclass(frozen=True, eq=False)
class Tuning:
    """`tuned` and `untuned` sum up dry runs of the two configs, on the same test rows."""

    changes: Changes
    searched_rows: int
    tuned: Summary
    untuned: Summary | None
    """None with a budget, which the config as it was need not keep."""
    choices: list[Choice]
    """With a budget: the few best machines, the chosen one first."""
    notes: list[str]


def tune(
    path: Path,
    new_path: Path,
    overrides: Overrides = (),
    progress: Progress = lambda done, total: None,
    budget_s: float | None = None,
) -> Tuning:
    """Searches for better settings on the twins, and writes the config with them to `new_path`.

    The keys of `overrides` are left as they are given. With `budget_s`, it also chooses the machine itself,
    among those whose run takes at most that long.
    """
    refuse_unless_new("--write", new_path)
    given = parse_overrides(overrides)
    fixed = {OWN_LEVEL if key == LEVEL else key for key in dotted(given)}
    settings = given | _ONE_REPARTITION
    original = load_config(path, settings)
    if original.task.is_capacity:
        raise InputError(f"{path}: `tune` improves a task's score. To compare capacities, use `labelm scan`.")
    refuse_own_procedure(original, "tune")
    with loading_afresh(), threadpool_limits(1):
        task = load_task(original.task, original.seed)
        if budget_s is None:
            found = _best_settings(original, task, fixed, progress)
        else:
            found = _best_machine(Budget(original, task, budget_s, fixed), progress)

    config = found.judge.config
    problem = found.problem
    changes = found.changes
    training_rows = fingerprint(problem.task.features[problem.repartitions[0].training])
    record = {"name": f"{config.name}-tuned"[-200:], "training.tuned_on": training_rows}
    notes = [*problem.repartitions.split.notes, *found.notes, *_notes(config, changes)]
    if any(given.get(key, 1) != 1 for key in _ONE_REPARTITION):
        notes.append("The new config has one repartition, since the search saw the others' test rows.")
    if config.training.tuned_on not in (None, training_rows):
        # The earlier fingerprint stays, so that a run goes on saying that its test rows may have been seen.
        del record["training.tuned_on"]
        notes.append(
            "This config was tuned before, on other rows. That search may have seen these test rows."
        )
    settings |= changes | record
    tuned = load_config(path, settings)
    after = _dry_run(tuned, problem.task)
    before = None if found.choices else _dry_run(config, task)
    comment = [
        f"Tuned from {path.name!r} on SIMULATED instruments. Changed: {settings_text(changes) or 'nothing'}.",
        "The search saw the training rows of the first repartition, so only its test rows give a fair score.",
        *notes,
    ]
    write_yaml(new_path, _document(tuned, path, new_path.parent, settings), "\n".join(comment))
    notes = list(dict.fromkeys([*notes, *after.notes]))
    return Tuning(changes, len(found.judge.seen.target), after, before, found.choices, notes)


class _Found(NamedTuple):
    """What a search has found, and on which rows."""

    problem: Problem
    judge: Judge
    changes: Changes
    choices: list[Choice]
    notes: list[str]


def _best_settings(config: Config, task: Task, fixed: set[str], progress: Progress) -> _Found:
    problem = Problem.of(config, task, count=1)
    make_design(Machine.of(config), problem)  # to refuse at once what a run would
    judge = _judge(config, problem, progress)
    return _Found(problem, judge, real_changes(settings_of(config), search(judge, {}, fixed)), [], [])


def _best_machine(whole: Budget, progress: Progress) -> _Found:
    budget, fewer_rows = whole.with_rows_that_fit()
    judge = _judge(budget.config, budget.problem, progress)
    choices = [
        replace(each, changes=real_changes(settings_of(whole.config), fewer_rows | each.changes))
        for each in budget.best_choices(judge)
    ]
    note = (
        f"No machine can test all {whole.test_rows:,} test rows in time, so {budget.test_rows:,} are tested. "
        f"The confidence interval is about {math.sqrt(whole.test_rows / budget.test_rows):.1f} times as wide."
    )
    return _Found(budget.problem, judge, choices[0].changes, choices, [note] if fewer_rows else [])


def _judge(config: Config, problem: Problem, progress: Progress) -> Judge:
    """Returns a judge that knows the training rows alone, and of a long table only a sample of those."""
    training = problem.repartitions[0].training
    rng = np.random.default_rng([config.seed, _SAMPLE_STREAM])
    rows = np.sort(rng.permutation(training)[:_MOST_SEARCHED_ROWS])
    return Judge(config, problem.task.take(rows), problem.repartitions.split.together(rows), progress)


def _notes(config: Config, changes: Changes) -> list[str]:
    bench = config.bench
    notes = []
    if OWN_LEVEL in changes:
        notes.append(
            f"The RF level goes from {bench.rf.power_dbm:g} to {changes[OWN_LEVEL]:g} dBm. Amplifiers "
            "compress, so it wants a new calibration: `labelm calibrate TUNED.yaml --write NEW.yaml`, and "
            "then `labelm run TUNED.yaml --set bench=NEW.yaml`."
        )
    if bench.rf.max_power_dbm is None:
        notes.append(
            f"No rf.max_power_dbm is stated, so no level above {bench.rf.power_dbm:g} dBm was tried."
        )
    if bench.is_real and not bench.model.calibrated:
        notes.append(
            "The model is not calibrated, so these settings may not suit your bench, and it cannot have "
            "trained masks. Run `labelm calibrate` first."
        )
    return notes


def _dry_run(config: Config, task: Task) -> Summary:
    summaries: list[Summary] = []
    with tempfile.TemporaryDirectory() as folder:
        run_queue([plan_config(config, task=task)], Path(folder), Observer(), summaries.append, dry_run=True)
    return summaries[0]


def _document(tuned: Config, source: Path, folder: Path, settings: Changes) -> dict[str, Any]:
    """Only what was set. A bench file that needs no change stays a file, for a later calibration to reach."""
    document = tuned.model_dump(mode="json", exclude_unset=True)
    for key in TASK_FILES:
        file = getattr(tuned.task, key)
        if file:
            document["task"][key] = _seen_from(folder, file)
    for key, name in named_code(tuned).items():
        section, _, field = key.partition(".")
        file = file_of(name)
        if file and section in ("encoding", "training"):
            document[section][field] = f"{_seen_from(folder, file)}:{name.rpartition(':')[2]}"
    bench = read_yaml(source).get("bench")
    if isinstance(bench, str) and not any(key.partition(".")[0] == "bench" for key in settings):
        document["bench"] = _seen_from(folder, source.parent / bench)
    return document


def _seen_from(folder: Path, path: Path) -> str:
    path = path.resolve()
    with suppress(ValueError):  # on Windows, another drive has no relative path
        path = Path(os.path.relpath(path, folder.resolve()))
    return path.as_posix()
