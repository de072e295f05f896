"""`tune`: the best settings that this bench can really take."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from labelm.cli.options import ConfigFile, Json, Set
from labelm.cli.progress import showing_progress
from labelm.cli.terminal import plain, say, say_json
from labelm.studies.budget import Choice, seconds_of
from labelm.studies.scan_file import settings_text
from labelm.studies.tune import Tuning, tune
from labelm.wording import METRIC_NAMES, SIMULATED, counted, duration_text, score_headline, score_text


def command(
    config: ConfigFile,
    write: Annotated[
        Path | None,
        typer.Option(metavar="NEW.yaml", help="The new config. Default: NAME-tuned.yaml beside the config."),
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Also choose the machine, for a run of at most 1h or 40min, say."),
    ] = None,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Find the best settings for this bench, in a simulation of it.

    Searches RF level, encoding and rule on training rows, and scores the result on rows that it did not see.
    It leaves alone what --set has fixed, and touches no instrument.
    """
    budget_s = None if budget is None else seconds_of(budget)
    write = write or config.with_name(f"{config.stem}-tuned.yaml")
    with showing_progress("tuning", "settings") as show:
        tuning = tune(config, write, overrides or (), show, budget_s)
    if not as_json:
        _show(tuning, write)
        return
    say_json(
        {
            "config": str(write),
            "simulated": True,
            "changes": tuning.changes,
            "searched_rows": tuning.searched_rows,
            "choices": list(map(asdict, tuning.choices)),
            "results": tuning.tuned.as_json()["results"],
            "untuned": tuning.untuned.as_json()["results"] if tuning.untuned else None,
            "baselines": tuning.tuned.baselines,
            "notes": tuning.notes,
        }
    )


def _show(tuning: Tuning, config: Path) -> None:
    say(SIMULATED, "bold yellow")
    rows = counted(tuning.searched_rows, "training row")
    if tuning.choices:
        metric = next(iter(tuning.tuned.results.values())).metric
        say(f"The best machines, by their {METRIC_NAMES[metric]} in cross-validation on {rows}:")
        say(_table_of(tuning.choices, metric))
        say("Of those that chance cannot tell from the best, the quickest in light comes first.")
    found = "these changes" if tuning.changes else "nothing clearly better than the config's own settings"
    say("The first has these changes." if tuning.choices else f"On {rows}, the search found {found}.")
    for key, value in tuning.changes.items():
        say(f"  {settings_text({key: value})}")
    say("On the test rows, which the search did not see:")
    for mode, result in tuning.tuned.results.items():
        headline = score_headline(mode, result)
        say(f"  {headline.label}: {headline.with_caveat}", "bold")
        if tuning.untuned:
            say(f"      untuned {score_headline(mode, tuning.untuned.results[mode]).with_caveat}")
        for line in headline.lines:
            say(f"      {line}")
    for note in tuning.notes:
        say(f"Note: {note}")
    say(f"Config: {config}")


def _table_of(choices: list[Choice], metric: str) -> Table:
    table = Table("score", "at most", "machine", box=None)
    for each in choices:
        time = duration_text(each.longest_seconds) + ("" if each.fits else ", over the budget")
        table.add_row(score_text(metric, each.score), time, plain(each.machine))
    return table
