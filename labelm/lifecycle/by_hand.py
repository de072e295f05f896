"""A bench that stays open between a notebook's cells. The user calls it step by step."""

import atexit
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Any, ClassVar, Self

from labelm.acquisition import Analysis, Bench, Instruments, Observer, Station, relayed
from labelm.config import Config
from labelm.config.importing import loading_drivers
from labelm.errors import InputError, LabelmError
from labelm.folders import refuse_unwritable
from labelm.lifecycle.own_code import keeping_code
from labelm.lifecycle.sitting import UnfinishedError, sitting
from labelm.lifecycle.summary import keep_results
from labelm.optics import NODES
from labelm.procedures import ByHand
from labelm.safety.interrupts import stop_on_signals
from labelm.session import Session, empty_log, layout, task_values
from labelm.tables import load_task
from labelm.tasks import Task


class OpenBench(Bench):
    """A bench that the user calls step by step.

    It is made safe by `close`, the end of `with`, an interrupted or failed reading, or Python's end.
    """

    _real: ClassVar["OpenBench | None"] = None

    def __init__(
        self, config: Config, out: Path, observer: Observer, *, dry_run: bool, task: Task | None = None
    ) -> None:
        refuse_unwritable("out", out)
        if task is None and config.has_task:
            task = load_task(config.task, config.seed)
        values = task_values(task, NODES) if task else {}
        on_twins = dry_run or not config.bench.is_real
        if not on_twins and OpenBench._real:  # a cell that is run again would find its own lock
            OpenBench._real.close()
        self._signals = ExitStack()
        with stop_on_signals(), _unwrapped(), loading_drivers(config.bench), ExitStack() as stack:
            relay = stack.enter_context(relayed(observer))
            instruments = Instruments.of(config.bench, on_twins=on_twins, seed=config.seed)
            stack.enter_context(instruments.connected(config.bench, relay))
            instruments.check_suits(config.bench)
            log = empty_log(len(config.bench.read_ports), steps=1000, filters=100, settles=1000)
            session = Session.new(ByHand.kind, config, log, values, dry_run=dry_run)
            if instruments.is_emulated:
                session.mark_emulated()
            file = stack.enter_context(ExitStack())
            file.enter_context(session.created_in(out, config.name))
            self._live = stack.enter_context(sitting(session, file, instruments, session.config.bench, relay))
            super().__init__(Station(self._live, guard=self._at_the_bench), Analysis())
            with keeping_code(session, layout.CODE.of(0), ByHand(), {}):
                self._live.get_ready()
            self._open: ExitStack | None = stack.pop_all()
        atexit.register(self.close)
        if not on_twins:
            OpenBench._real = self

    def __enter__(self) -> Self:
        self._signals.enter_context(stop_on_signals())
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._signals:
            self._close(error)

    def close(self) -> None:
        """Switches the RF off, blocks the filters, and completes the session."""
        with stop_on_signals():
            self._close(None)

    def set(self, instrument: str, name: str, value: object) -> None:
        """Sets a value as `Bench.set` does. A failure closes the bench."""
        with self._at_the_bench():
            super().set(instrument, name, value)

    def ask(self, instrument: str, name: str, *, simulated: object = None) -> Any:
        """Returns a value as `Bench.ask` does. A failure closes the bench."""
        with self._at_the_bench():
            return super().ask(instrument, name, simulated=simulated)

    def store(self, name: str, values: object) -> None:
        """Keeps an array among the session's results, and saves it at once."""
        with self._at_the_bench():
            super().store(name, values)
            self._save(complete=False)

    def note(self, text: str) -> None:
        """Keeps a note beside the session's results, and saves it at once."""
        with self._at_the_bench():
            super().note(text)
            self._save(complete=False)

    def _save(self, *, complete: bool) -> None:
        """Saves the results at once, since no replay could make them again."""
        keep_results(self._analysis, self._live, complete=complete)

    @contextmanager
    def _at_the_bench(self) -> Iterator[None]:
        if not self._open:
            raise InputError("This bench is closed, and its RF is off. Open it again with labelm.bench(...).")
        with stop_on_signals():
            try:
                yield
            except (LabelmError, OSError, KeyboardInterrupt) as error:
                if not isinstance(error, InputError):
                    self._close(error)
                raise

    def _close(self, error: BaseException | None) -> None:
        stack = self._open
        self._open = None
        atexit.unregister(self.close)
        if stack and isinstance(error, Exception | KeyboardInterrupt):
            with suppress(UnfinishedError):  # the caller gets the error itself
                stack.__exit__(type(error), error, error.__traceback__)
        elif stack:
            with _unwrapped(), stack:
                self._save(complete=True)


@contextmanager
def _unwrapped() -> Iterator[None]:
    """There is nothing to resume, so the cause is all there is to say."""
    try:
        yield
    except UnfinishedError as error:
        raise error.__cause__ or error from None
