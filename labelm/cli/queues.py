"""What the terminal says before and after runs that follow each other."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from labelm.cli.notify import Notifier
from labelm.cli.results import command_to_go_on, finish, offering_resume
from labelm.cli.terminal import say, stderr, warn
from labelm.errors import InputError, LabelmError
from labelm.lifecycle import Plan, UnfinishedError
from labelm.lifecycle.stored_queue import queue_of
from labelm.results import Summary
from labelm.wording import bench_time_text, counted


def show_costs(plans: Sequence[Plan], dry_run: bool) -> None:
    """Prints what the runs on a real bench will take, while stopping still costs nothing."""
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
            finished.append(summary.session)
            tell(summary)
            finish(summary, as_json)

        try:
            yield done
        except UnfinishedError:
            raise
        except (LabelmError, OSError, KeyboardInterrupt) as error:
            advice = _what_waits(finished)
            if advice and isinstance(error, LabelmError):
                error.args = (f"{error}\n{advice}",)
            elif advice:
                warn(advice)
            raise
    advice = _what_waits(finished)
    if advice:
        warn(advice)


def _what_waits(finished: list[Path]) -> str | None:
    if not finished:
        return None
    with suppress(InputError):
        queue = queue_of(finished[-1])
        count = len(queue.waiting) if queue else 0
        if count:
            runs = counted(count, "run waits", "runs wait")
            return f"{runs} in the queue. To carry on:\n  {command_to_go_on(finished[-1])}"
    return None


def _cost_text(plans: Sequence[Plan]) -> str:
    costs = [plan.cost for plan in plans]
    seconds = sum(cost.bench_seconds for cost in costs)
    has_uploads = all(cost.includes_uploads for cost in costs)
    settles = counted(sum(cost.settles for cost in costs), "settle")
    return f"{settles}, about {bench_time_text(seconds, has_uploads)}"
