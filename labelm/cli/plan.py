"""`plan`: what a config will do and cost."""

from pathlib import Path
from typing import Any

from rich.table import Table

from labelm.cli.options import ConfigFile, Json, Over, Set
from labelm.cli.terminal import plain, say, say_json
from labelm.lifecycle import describe, plan_files
from labelm.wording import PHASE_PURPOSES, bench_time_text, counted, duration_text


def command(config: ConfigFile, overrides: Set = None, over: Over = None, as_json: Json = False) -> None:
    """Check a config, and show its steps and bench time.

    Touches no instrument.
    """
    described = [describe(each) for each in plan_files([config], overrides or (), over or ())]
    for each in described:
        if as_json:
            say_json(each)
        else:
            _show(each)
    if len(described) > 1 and not as_json:
        settles = sum(each["settles"] for each in described)
        seconds = sum(each["bench_seconds"] for each in described)
        say(
            f"In all: {len(described)} sessions, {counted(settles, 'settle')}, {duration_text(seconds)}",
            "bold",
        )


def _show(plan: dict[str, Any]) -> None:
    mark = " (on a SIMULATED bench)" if plan["simulated"] else ""
    say(f"{plan['name']}: {plan['source']}{mark}", "bold")
    if "encoding" in plan:
        _show_rows(plan)
    table = Table("phase", "settles", "for", box=None)
    for phase, settles in plan["phases"].items():
        table.add_row(plain(phase), f"{settles:7}", PHASE_PURPOSES.get(phase, ""))
    say(table)
    time = bench_time_text(plan["bench_seconds"], plan["includes_uploads"])
    say(f"\n{counted(plan['settles'], 'settle')}, {time}", "bold")
    if "encoding" in plan:
        say(f"Up to {duration_text(plan['longest_seconds'])} if the bench drifts, or differs from its model")
    for note in plan["notes"]:
        say(f"Note: {note}")
    say()


def _show_rows(plan: dict[str, Any]) -> None:
    classes = f": {', '.join(plan['classes'])}" if plan["classes"] else ""
    say(f"{plan['rows']} rows; target {plan['target']} ({plan['kind']}{classes})")
    sides = f"{plan['training_rows']} training rows, {counted(plan['test_rows'], 'test row')}"
    say(f"{plan['split']} split: {sides}, {counted(plan['repartitions'], 'repartition')}\n")
    lines = plan.get("mask_lines")
    if lines:
        inputs = f"{len(plan['encoding'])} inputs on lines {lines[0]} to {lines[-1]}"
        masks = counted(plan["masks"], f"{Path(plan['method']).name} mask")
        say(f"{masks}: {inputs}, {counted(plan['hidden_units'], 'node')}\n")
        return
    table = Table("feature", "lines", "share of the comb", "", box=None)
    for feature in plan["encoding"]:
        lines = " ".join(map(str, feature["lines"]))
        remark = "faint" if feature["faint"] else ""
        table.add_row(plain(feature["name"]), lines, f"{feature['power']:7.2%}", remark)
    say(table)
    say()
