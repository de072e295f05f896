"""PyMeasure or QCoDeS instruments as the photodiodes and as the spectrum analyser."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from labelm_drivers import options
from labelm_drivers.adapter import Action, Adapter
from labelm_drivers.errors import InstrumentError
from labelm_drivers.interfaces import LIGHT_NM_THZ, Identity, Photodiodes, Spectrometer
from labelm_drivers.levels import LevelUnit, linear, linear_unit
from labelm_drivers.members import is_action, read_member

_IN_NM = {"m": 1e9, "nm": 1.0}
_IN_THZ = {"Hz": 1e-12, "THz": 1.0}
_POLL_S = 0.01  # adds under 2 % to the shortest sweep
_SAME_NUMBER = 1e-3  # relative: a class may send, or an instrument answer, only four digits


class _AdaptedReader(Adapter):
    """Reads back, after each connection, the values that its `set_up` has set."""

    def _on_connecting(self, identity: Identity) -> None:
        super()._on_connecting(identity)
        wanted: dict[str, Any] = {}
        for action in self._set_up:
            if isinstance(action, dict):
                wanted |= action
        for name, value in wanted.items():
            found = _read_back(self._link.wrapped, name)
            if _differ(found, value):
                raise InstrumentError(
                    f"set_up sets {name} to {value!r}, and it reads back as {found!r}. "
                    "Give a value that the instrument has."
                )


def _read_back(wrapped: object, name: str) -> object:
    """Returns the member's value, or None for a method and for what can only be set."""
    if is_action(wrapped, name):
        return None
    try:
        return read_member(wrapped, name)
    except (LookupError, NotImplementedError, AttributeError):  # from PyMeasure, QCoDeS and a plain property
        return None


def _differ(found: object, wanted: object) -> bool:
    """Only like is compared with like, since an instrument may answer ON with 1, or VACUUM with VAC."""
    if isinstance(found, Real) and isinstance(wanted, Real):
        return not math.isclose(found, wanted, rel_tol=_SAME_NUMBER)
    if isinstance(found, str) and isinstance(wanted, str):
        short, long = sorted((found.strip('" \r\n').upper(), wanted.upper()), key=len)
        return short.isalpha() and not long.startswith(short)
    return False


class AdaptedPhotodiodes(_AdaptedReader, Photodiodes):
    """Each of `channels` is the action that reads one photodiode."""

    def __init__(
        self,
        *,
        wraps: str,
        resource: str,
        channels: Sequence[Action],
        unit: LevelUnit,
        full_scale: float | None = None,
        integration_s: float = 0.02,
        arguments: dict[str, Any] | None = None,
        login: Sequence[Action] = (),
        set_up: Sequence[Action] = (),
    ) -> None:
        options.distinct("channels", channels)
        super().__init__(wraps, resource, arguments, login, set_up, {"channels": channels})
        self._channels = channels
        self.channel_count = len(channels)
        self._read_in = unit
        self.unit = linear_unit("unit", unit)
        self.full_scale = math.inf if full_scale is None else float(linear(full_scale, unit))
        self.integration_s = options.within("integration_s", integration_s, 0, 600)

    def _acquire(self) -> NDArray[np.float64]:
        with self._exchange():
            return linear([float(self.do(channel)) for channel in self._channels], self._read_in)


class AdaptedSpectrometer(_AdaptedReader, Spectrometer):
    """`start` and `stop` name the members that bound a sweep, in `axis_unit`, with the lower value first.

    The actions of `sweep` start one. `ended` gives a number whose bit `ended_bit` says that it has ended.
    `axis` and `levels` then fetch it. A class's own wait is not trusted, since some give up in silence.
    """

    def __init__(
        self,
        *,
        wraps: str,
        resource: str,
        resolution_ghz: float,
        start: str,
        stop: str,
        sweep: Sequence[Action],
        axis: Action,
        levels: Action,
        ended: Action | None = None,
        ended_bit: int = 0,
        longest_sweep_s: float = 120.0,
        axis_unit: Literal["m", "nm", "Hz", "THz"] = "m",
        level_unit: Literal["dBm", "W", "mW"] = "dBm",
        arguments: dict[str, Any] | None = None,
        login: Sequence[Action] = (),
        set_up: Sequence[Action] = (),
    ) -> None:
        if ended is None:
            raise ValueError(
                "ended is missing, so an old trace could pass for a new one. Give the action that says "
                "whether a sweep has ended, and let sweep only start it. See docs/more-instruments.md."
            )
        used = {"start": [start], "stop": [stop], "sweep": sweep, "ended": [ended]}
        used |= {"axis": [axis], "levels": [levels]}
        super().__init__(wraps, resource, arguments, login, set_up, used)
        options.one_of("axis_unit", axis_unit, (*_IN_NM, *_IN_THZ))
        options.one_of("level_unit", level_unit, ("dBm", "W", "mW"))
        self.resolution_ghz = options.within("resolution_ghz", resolution_ghz, 0.001, 100)
        self._start = start
        self._stop = stop
        self._sweep_actions = sweep
        self._ended = ended
        self._ended_bit = int(options.within("ended_bit", ended_bit, 0, 15))
        self._longest_sweep_s = options.within("longest_sweep_s", longest_sweep_s, 0.001, 500)
        self._may_be_sweeping = True
        self._axis = axis
        self._levels = levels
        self._axis_unit = axis_unit
        self._level_unit: LevelUnit = level_unit

    def settings(self) -> dict[str, object]:
        """Returns the class, the address and the resolution."""
        return super().settings() | {"resolution_ghz": self.resolution_ghz}

    def _on_connecting(self, identity: Identity) -> None:
        self._may_be_sweeping = True
        super()._on_connecting(identity)

    def _sweep(self, start_thz: float, stop_thz: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        with self._exchange():
            self._set_span(start_thz, stop_thz)
            if self._may_be_sweeping:  # the end that this waits for may be that of the older sweep
                self._sweep_once()
                self._may_be_sweeping = False
            self._sweep_once()
            axis = np.array(self.do(self._axis), dtype=np.float64).ravel()
            watts = linear(np.ravel(self.do(self._levels)), self._level_unit)
        if self._axis_unit in _IN_THZ:
            return axis * _IN_THZ[self._axis_unit], watts
        return LIGHT_NM_THZ / (axis[::-1] * _IN_NM[self._axis_unit]), watts[::-1]

    def _sweep_once(self) -> None:
        """Returns once `ended` has gone from no to yes. A yes alone may be left from an earlier sweep."""
        self._has_ended()  # reading an event register clears it
        has_said_no = not self._has_ended()
        self._do_all(self._sweep_actions)
        give_up_s = time.monotonic() + self._longest_sweep_s
        while not self._has_ended():
            has_said_no = True
            if time.monotonic() > give_up_s:
                raise InstrumentError(
                    f"its sweep has not ended in {self._longest_sweep_s:g} s. Check that sweep only starts "
                    "it and does not wait, check ended and ended_bit, or raise longest_sweep_s."
                )
            time.sleep(_POLL_S)
        if not has_said_no:
            raise InstrumentError(
                "ended said yes both before and right after the sweep's start, so the trace may be an old "
                "one. Let sweep only start it, and let ended read an event register."
            )

    def _has_ended(self) -> bool:
        reply = self.do(self._ended)
        with suppress(TypeError, ValueError):
            status = int(reply)
            if status >= 0:  # PyMeasure's Anritsu classes give -1 for a reply that they cannot read
                return bool(status & 2**self._ended_bit)
        raise InstrumentError(f"ended gave {reply!r}. It must give true or false, or a status register.")

    def _set_span(self, start_thz: float, stop_thz: float) -> None:
        """Comes before every sweep, whatever may have moved the span. The trace's axis reads it back."""
        margin_thz = self.resolution_ghz / 1000  # a driver may round the ends inwards
        low, high = sorted(self._on_its_axis(end) for end in (start_thz - margin_thz, stop_thz + margin_thz))
        # An analyser may refuse a start that lies beyond its present stop, so that is set again.
        self._do_all([{self._start: low}, {self._stop: high}, {self._start: low}])

    def _on_its_axis(self, frequency_thz: float) -> float:
        if self._axis_unit in _IN_THZ:
            return frequency_thz / _IN_THZ[self._axis_unit]
        return LIGHT_NM_THZ / frequency_thz / _IN_NM[self._axis_unit]
