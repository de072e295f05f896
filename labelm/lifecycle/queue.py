"""New sessions, one after the other."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

from labelm.acquisition import Instruments, Observer, relayed
from labelm.config import Config, make_drivers
from labelm.lifecycle.files import refuse_unwritable
from labelm.lifecycle.planning import Plan
from labelm.lifecycle.sitting import sit
from labelm.lifecycle.summary import Summary
from labelm.safety.interrupts import stop_on_signals


@stop_on_signals()
def run_queue(
    plans: Sequence[Plan],
    out: Path,
    observer: Observer,
    done: Callable[[Summary], None],
    *,
    dry_run: bool = False,
    accept_drift: bool = False,
) -> None:
    """Plans that follow each other on the same instruments share one connection, and the RF stays on."""
    for plan in plans:
        if plan.config.bench.is_real and not dry_run:
            make_drivers(plan.config.bench)  # a lab's own driver is checked before the first run starts
    refuse_unwritable("--out", out)
    waiting, out = [plan.config.name for plan in plans], out.absolute()
    with relayed(observer) as relay:
        try:
            for _, (first, *others) in groupby(plans, lambda plan: _connection(plan.config, dry_run)):
                config = first.config
                instruments = Instruments.of(
                    config.bench, on_twins=dry_run or not config.bench.is_real, seed=config.seed
                )
                with instruments.connected(config.bench, relay):
                    for plan in (first, *others):
                        instruments.check_suits(plan.config.bench)
                        session = plan.new_session(dry_run=dry_run)
                        if instruments.is_emulated:
                            session.mark_emulated()
                        with ExitStack() as file:
                            file.enter_context(session.created_in(out, session.config.name))
                            del waiting[0]
                            summary = sit(
                                plan.procedure,
                                session,
                                file,
                                instruments,
                                session.config.bench,
                                relay,
                                accept_drift,
                            )
                        done(summary)
        finally:
            if 0 < len(waiting) < len(plans):
                relay.warn(f"Not started: {', '.join(waiting)}.")


def _connection(config: Config, dry_run: bool) -> object:
    bench = config.bench
    if dry_run or not bench.is_real:
        return object()
    return bench.rf.max_power_dbm, [(each.driver, each.options) for each in bench.instruments.values()]
