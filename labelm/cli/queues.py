"""What the terminal says before and after runs that follow each other."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from labelm.cli.notify import Notifier
from labelm.cli.results import command_to_go_on, finish, offering_resume
from labelm.cli.terminal import say, stderr, warn
from labelm.errors import InputError, LabelmError
from labelm.lifecycle import Plan, Summary, UnfinishedError
from labelm.lifecycle.stored_queue import queue_of
from labelm.wording import bench_time_text


def show_costs(plans: Sequence[Plan], dry_run: bool) -> None:
    """Of the runs on a real bench: now, while stopping costs nothing."""
    real = [plan for plan in plans if plan.config.bench.is_real and not dry_run]
    for plan in real:
        say(f"{plan.config.name}: {_cost_text([plan])}", to=stderr)
        for note in plan.notes:
            say(f"Note: {note}", to=stderr)
    if len(real) > 1:
        say(f"In all: {len(real)} runs, {_cost_text(real)}", "bold", to=stderr)


@contextmanager
def following(name: str, notifier: Notifier, as_json: bool) -> Iterator[Callable[[Summary], None]]:
    """Gives the function that ends each run. However the runs end, the way to go on is shown and sent."""
    finished: list[Path] = []
    with notifier.telling(name) as tell, offering_resume(as_json):

        def done(summary: Summary) -> None:
            finished.append(Path(summary["session"]))
            tell(summary)
            finish(summary, as_json)

        try:
            yield done
        except UnfinishedError:
            raise
        except (LabelmError, OSError, KeyboardInterrupt) as error:
            if advice := _what_waits(finished):
                if isinstance(error, LabelmError):
                    error.args = (f"{error}\n{advice}",)
                else:
                    warn(advice)
            raise
    if advice := _what_waits(finished):
        warn(advice)


def _what_waits(finished: list[Path]) -> str | None:
    with suppress(InputError):
        if finished and (queue := queue_of(finished[-1])) and (count := len(queue.waiting)):
            runs = f"{count} runs wait" if count > 1 else "1 run waits"
            return f"{runs} in the queue. To carry on:\n  {command_to_go_on(finished[-1])}"
    return None


def _cost_text(plans: Sequence[Plan]) -> str:
    costs = [plan.cost for plan in plans]
    seconds, has_uploads = sum(c.bench_seconds for c in costs), all(c.includes_uploads for c in costs)
    return f"{sum(cost.settles for cost in costs)} settles, about {bench_time_text(seconds, has_uploads)}"
