"""Setting and asking the further instruments, so that a resume and a replay find the same values."""

import math
from typing import Any

from labelm import limits
from labelm.acquisition.recording import OtherSettingError, Recording
from labelm.acquisition.request import NotRecordedError
from labelm.config.instruments import FURTHER
from labelm.errors import InputError
from labelm.session.entries import CALL, Call
from labelm_drivers import Instrument
from labelm_drivers.members import is_member_name


class FurtherInstruments:
    """Answers a call from the log if that has it, and otherwise makes it and logs it.

    A logged `set` is not sent at once. The runner sends the latest of each before it next uses the bench.
    """

    def __init__(self, source: Recording) -> None:
        self._source = source
        self._blocks = source.session.config.bench.instruments
        self._last_set = {
            (instrument, name): value
            for instrument, block in self._blocks.items()
            for name, value in block.set_at_start.items()
        }
        self.count = 0
        """How many calls the procedure has made."""
        self._logged = {call.number: call for _, call in source.log.calls}

    def set(self, instrument: str, name: str, value: object) -> None:
        """Sets a value, or notes that an earlier sitting did."""
        call = self._next("set", instrument, name, value)
        if call.value is None or (isinstance(call.value, float) and not math.isfinite(call.value)):
            raise InputError(f"{instrument}.{name} cannot be set to {value!r}. Nothing was sent.")
        is_new = self._find(call) is None
        self._last_set[instrument, name] = call.value
        runner = self._source.runner
        if runner and not self._source.session.on_twins:
            send = runner.set_now if is_new else runner.set_later
            send(FURTHER + instrument, name, call.value)
        if is_new:
            self._log(call)
        # A change of the light is now meant, so the next measurement gets a reference of its own.
        self._source.expect_a_change()

    def ask(self, instrument: str, name: str, simulated: object, rf_db: float) -> Any:
        """Returns a value. `rf_db` is the level that the procedure has set."""
        call = self._next("ask", instrument, name, None)
        logged = self._find(call)
        if logged:
            return logged.value
        runner = self._source.runner
        value = self._last_set.get((instrument, name), math.nan) if simulated is None else simulated
        if runner and not self._source.session.on_twins:
            if len(self._source.log) and runner.instruments.rf_setting is None:
                runner.set_rf(rf_db)  # an earlier sitting had it on by this point
            value = runner.read_value(FURTHER + instrument, name)
        call = call._replace(value=value).as_logged()
        self._log(call)
        return call.value

    def _next(self, action: str, instrument: str, name: str, value: object) -> Call:
        if not isinstance(instrument, str) or instrument not in self._blocks:
            known = ", ".join(self._blocks) or "none"
            raise InputError(f"There is no {instrument!r} under the bench's `instruments:`. It has {known}.")
        if not is_member_name(name) or name == "make_safe" or hasattr(Instrument, name):
            raise InputError(
                f"{name!r} is no name of a value of {instrument}. Give a public one of its driver's."
            )
        if self.count >= limits.INSTRUMENT_CALLS:
            raise InputError(
                f"This run would `set` and `ask` over the limit of {limits.INSTRUMENT_CALLS:,} times. "
                "If it waits for a value, give `ask` the one to take in a plan, as simulated=."
            )
        call = Call(self.count, action, instrument, name, value).as_logged()
        self.count += 1
        return call

    def _find(self, call: Call) -> Call | None:
        """Returns the logged call, or None if it is still to be made."""
        logged = self._logged.get(call.number)
        if logged is None and not self._source.can_measure:
            raise NotRecordedError
        if logged and not _is_same(logged, call):
            raise OtherSettingError(
                f"Call {call.number} was recorded as {_words(logged)}, and is now {_words(call)}. The "
                "procedure has changed. Use the version that made this session, or start a new run."
            )
        return logged

    def _log(self, call: Call) -> None:
        runner = self._source.runner
        self._source.log.add_event(CALL, call.as_text(), runner.time_s if runner else 0.0)  # a plan has none


def _is_same(logged: Call, call: Call) -> bool:
    if (logged.action, logged.instrument, logged.name) != (call.action, call.instrument, call.name):
        return False
    if isinstance(logged.value, float) and isinstance(call.value, float):
        return math.isclose(logged.value, call.value)  # another machine may round otherwise
    return call.action == "ask" or bool(logged.value == call.value)


def _words(call: Call) -> str:
    words = f"{call.action} {call.instrument}.{call.name}"
    return f"{words} to {call.value!r}" if call.action == "set" else words
