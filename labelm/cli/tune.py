"""`tune`: the best settings that this bench can really take."""

from pathlib import Path
from typing import Annotated

import typer

from labelm.cli.options import ConfigFile, Json, Set
from labelm.cli.progress import showing_progress
from labelm.cli.terminal import say, say_json, stderr
from labelm.studies import tune as tuner
from labelm.studies.scan_file import settings_text
from labelm.studies.tune import Tuning
from labelm.wording import (
    SIMULATED,
    score_headline,
)


def command(
    config: ConfigFile,
    write: Annotated[Path, typer.Option(metavar="NEW.yaml", help="The config to write. It must not exist.")],
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Find the best settings for this bench, in a simulation of it.

    Searches RF level, encoding and rule on training rows, and scores the result on rows that it did not see.
    Touches no instrument.
    """
    with showing_progress("tuning", "settings") as show:

        def progress(done: int, total: int) -> None:
            show(done, total)
            if done == total:
                say("Scoring the tuned and the untuned config, in a dry run each.", to=stderr)

        tuning = tuner.tune(config, write, overrides or (), progress)
    if not as_json:
        _show(tuning, write)
        return
    say_json(
        {
            "config": str(write),
            "simulated": True,
            "changes": tuning.changes,
            "searched_rows": tuning.searched_rows,
            "results": tuning.tuned.as_json()["results"],
            "untuned": tuning.untuned.as_json()["results"],
            "baselines": tuning.tuned.baselines,
            "notes": tuning.notes,
        }
    )


def _show(tuning: Tuning, config: Path) -> None:
    say(SIMULATED, "bold yellow")
    found = "these changes" if tuning.changes else "nothing clearly better than the config's own settings"
    say(f"On {tuning.searched_rows} training rows, the search found {found}.")
    for key, value in tuning.changes.items():
        say(f"  {settings_text({key: value})}")
    say("On the test rows, which it did not see:")
    for mode, result in tuning.tuned.results.items():
        headline = score_headline(mode, result)
        say(f"  {headline.label}: {headline.with_caveat}", "bold")
        say(f"      untuned {score_headline(mode, tuning.untuned.results[mode]).with_caveat}")
        for line in headline.lines:
            say(f"      {line}")
    for note in tuning.notes:
        say(f"Note: {note}")
    say(f"Config: {config}")
