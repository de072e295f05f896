"""The kinds of instrument on the bench. Real drivers and simulated twins implement the same ones.

The public methods hold the rules that every instrument obeys; a driver fills in the abstract ones.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labelm_drivers.errors import InstrumentError, OtherUnitError, OverrangeError, UnsafeSettingError
from labelm_drivers.profile import FilterLimits, Profile
from labelm_drivers.turns import check_turn, take_turns

# SCPI instruments answer an overload with ±9.9e37, and queue no error.
OVERRANGE = 1e20
_MOST_NOISE_W = 1e-3  # no analyser's noise goes this far below zero
LIGHT_NM_THZ = 299_792.458
"""The speed of light: a wavelength in vacuum times its frequency."""


@dataclass(frozen=True)
class Identity:
    """Who an instrument says it is. It tells one unit from another."""

    maker: str
    model: str
    serial: str
    firmware: str = ""

    def __str__(self) -> str:
        return ", ".join(part for part in (self.maker, self.model, self.serial, self.firmware) if part)


class Instrument(ABC):
    """A constructor takes the config's options as keywords, checks them (`ValueError`), and does no I/O.

    Threads take turns at the public methods and properties of every subclass.
    """

    simulated: ClassVar[bool] = False
    __expected: Identity | None = None  # two underscores, so that no name in a lab's own driver clashes

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        take_turns(cls)

    @abstractmethod
    def connect(self) -> Identity:
        """Open the link and prove that the instrument answers. Switches no output on. Works after `close`."""

    def connect_to_make_safe(self) -> Identity:
        """Connect by the shortest way, leaving out any set-up that the safe state does not need."""
        return self.connect()

    @abstractmethod
    def close(self) -> None:
        """Release the link and leave the outputs as they are. Never raises, connected or not."""

    def settings(self) -> dict[str, object]:
        """What is known of the instrument's state, as JSON values, for the session file. Does no I/O."""
        return {}

    def expect_unit(self, identity: Identity) -> None:
        """Say which unit is meant. A driver that opens its link anew by itself must refuse any other."""
        self.__expected = identity

    def _take_over(self) -> None:
        """Get the link back from another thread's call, which hangs."""
        self.close()
        try:
            found = self.connect_to_make_safe()
        except Exception:  # one that does not answer may still listen
            return
        if self.__expected not in (None, found):
            self.close()
            raise OtherUnitError(found, self.__expected)

    def __enter__(self) -> Self:
        self.connect()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class RFGenerator(Instrument):
    """Drives both modulators through power amplifiers, and so never goes above `max_power_dbm`."""

    adjustable: bool = True
    """Whether the level can be changed with nobody at the bench."""
    __on_at_ghz: float | None = None  # two underscores, so that no name in a lab's own driver clashes

    def __init__(self, *, max_power_dbm: float) -> None:
        if not math.isfinite(max_power_dbm):
            raise ValueError(f"max_power_dbm is {max_power_dbm}; give the highest level the amplifiers take")
        self.max_power_dbm = max_power_dbm

    def switch_on(self, frequency_ghz: float, power_dbm: float) -> None:
        """Set and verify frequency and level with the output off, then switch on. A failure leaves it off."""
        self.__check_level(power_dbm)
        if not 0 < frequency_ghz < math.inf:
            raise UnsafeSettingError(f"{frequency_ghz:g} GHz is no frequency. Nothing was sent.")
        self._ensure_off()
        self._configure(frequency_ghz, power_dbm)
        check_turn()
        self.__on_or_else_off(lambda: self._set_output(True))
        self.__on_at_ghz = frequency_ghz

    def set_level(self, power_dbm: float) -> None:
        """Change the level of an output that `switch_on` has put on. A failed change switches it off."""
        self.__check_level(power_dbm)
        frequency_ghz = self.__on_at_ghz
        if frequency_ghz is None or self.is_on() is False:
            raise UnsafeSettingError(
                "the RF output is off, or was not switched on by this driver. The level was not changed."
            )
        self.__on_or_else_off(lambda: self._change_level(frequency_ghz, power_dbm))

    def switch_off(self) -> None:
        """Switch the output off, and raise if the generator says that it is still on."""
        try:
            self._ensure_off()
        except InstrumentError:  # a link may die unnoticed while it lies idle
            self._ensure_off()

    def hold_off(self) -> None:
        """Switch off in order to measure. Unlike `switch_off`, this may wait for the user."""
        self.switch_off()

    def _change_level(self, frequency_ghz: float, power_dbm: float) -> None:
        """Send the level, read it back, and raise unless it is as asked. This default goes off meanwhile."""
        self.switch_on(frequency_ghz, power_dbm)

    def _highest_level_dbm(self, power_dbm: float) -> float:
        """The most that rounding can make of this level."""
        return power_dbm

    def _take_over(self) -> None:
        with suppress(Exception):  # at once, as connecting anew may take a whole timeout
            self._set_output(False)
        super()._take_over()

    def __check_level(self, power_dbm: float) -> None:
        if not -math.inf < power_dbm <= self.max_power_dbm:
            raise UnsafeSettingError(
                f"{power_dbm:g} dBm is not within max_power_dbm ({self.max_power_dbm:g}). Nothing was sent."
            )
        rounded_dbm = self._highest_level_dbm(power_dbm)
        if rounded_dbm > self.max_power_dbm:
            raise UnsafeSettingError(
                f"the generator may round {power_dbm:g} dBm to {rounded_dbm:g}, above max_power_dbm "
                f"({self.max_power_dbm:g}). Lower the level. Nothing was sent."
            )

    def __on_or_else_off(self, change: Callable[[], None]) -> None:
        try:
            change()
            if self.is_on() is False:
                raise UnsafeSettingError(
                    "the RF output did not stay on. See what trips it before trying again."
                )
        except BaseException:
            with suppress(Exception):  # a refusal must not turn into a failure that is tried again
                self.switch_off()
            raise

    def _ensure_off(self) -> None:
        self.__on_at_ghz = None
        self._set_output(False)
        if self.is_on():
            raise InstrumentError("the RF output is still on")

    @abstractmethod
    def is_on(self) -> bool | None:
        """Ask the generator whether its output is on. None if it cannot be asked."""

    @abstractmethod
    def _configure(self, frequency_ghz: float, power_dbm: float) -> None:
        """Send both, read them back and empty the error queue. Raise unless all is as asked."""

    @abstractmethod
    def _set_output(self, on: bool) -> None:
        """Send the command that switches the output on or off."""


class WaveShaper(Instrument):
    """A programmable spectral filter."""

    _limits: FilterLimits | None = None

    @property
    def limits(self) -> FilterLimits:
        """Frequency range and ports, as read from the unit by `connect`."""
        if self._limits is None:
            raise InstrumentError(f"The {type(self).__name__} is not connected. Call connect() first.")
        return self._limits

    def load(self, profile: Profile) -> None:
        """Upload a profile. Returns when the unit has taken it; the caller waits for the optics to settle."""
        profile.check(self.limits)
        self._upload(profile)

    def block(self) -> None:
        """Let no light through."""
        self.load(Profile.blocked(self.limits))

    @abstractmethod
    def _upload(self, profile: Profile) -> None:
        """Send a profile that has been checked, and return when the unit has taken it."""


class Photodiodes(Instrument):
    """Reads all the photodiodes at once, in a unit that is linear in optical power."""

    channel_count: int = 0
    """The number of photodiodes. A driver sets it, or has a property for it, before `connect`."""
    unit: str = "V"
    full_scale: float = math.inf
    """Readings of this size, of either sign, are clipped."""
    integration_s: float = 0.0
    """How long one `read` measures."""

    def read(self) -> NDArray[np.float64]:
        """One value for each channel, in the order they were given, measured wholly after this call began."""
        values = np.array(self._acquire(), dtype=np.float64)
        if values.shape != (self.channel_count,):
            raise InstrumentError(f"expected {self.channel_count} readings, got {values.tolist()}")
        if not np.abs(values).max() < min(self.full_scale, OVERRANGE):
            raise OverrangeError(
                f"reading out of range: {values.tolist()} {self.unit}. Lower the light or widen the range."
            )
        return values

    @abstractmethod
    def _acquire(self) -> Sequence[float] | NDArray[np.float64]:
        """Make a new measurement, and return one value for each channel."""

    def _average(self, samples: NDArray[np.float64]) -> NDArray[np.float64]:
        """The mean of each channel's row of samples; its peak if that is clipped, which a mean would hide."""
        peak = np.abs(samples).max(axis=1)
        return np.asarray(np.where(peak < self.full_scale, samples.mean(axis=1), peak))


class Spectrometer(Instrument):
    """An optical spectrum analyser."""

    resolution_ghz: float
    """The full width at half height with which it shows a narrow line. Known once it is connected."""

    def sweep(self, start_thz: float, stop_thz: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Returns rising frequencies in THz that cover the span, and the watts within the resolution at each.

        The sweep begins after this call does.
        """
        if not 0 < start_thz < stop_thz < math.inf:
            raise ValueError(f"{start_thz:g} to {stop_thz:g} THz is no span. Give the lower frequency first.")
        frequency_thz, watts = (np.array(axis, dtype=np.float64) for axis in self._sweep(start_thz, stop_thz))
        if frequency_thz.ndim != 1 or frequency_thz.shape != watts.shape or len(watts) < 2:
            raise InstrumentError(f"the trace has {frequency_thz.size} frequencies and {watts.size} levels")
        steps_ghz = 1000 * np.diff(frequency_thz)
        if not (steps_ghz > 0).all():
            raise InstrumentError("the trace's frequencies do not rise")
        first_thz, last_thz = frequency_thz[[0, -1]]
        if 1000 * max(first_thz - start_thz, stop_thz - last_thz) > self.resolution_ghz:
            raise InstrumentError(
                f"the trace runs from {first_thz:.7g} to {last_thz:.7g} THz, "
                f"and does not cover {start_thz:.7g} to {stop_thz:.7g} THz"
            )
        if not steps_ghz.max() <= self.resolution_ghz:
            raise InstrumentError(
                f"the trace's samples are up to {steps_ghz.max():.3g} GHz apart, so a line of "
                f"{self.resolution_ghz:.3g} GHz can fall between them. Take more samples."
            )
        if not np.abs(watts).max() < OVERRANGE:
            raise OverrangeError("the trace has a level out of range. Lower the light.")
        if np.median(watts) < -_MOST_NOISE_W:
            raise InstrumentError(f"the trace's levels are about {np.median(watts):.3g}: dBm, and not watts")
        return frequency_thz, watts

    @abstractmethod
    def _sweep(self, start_thz: float, stop_thz: float) -> tuple[ArrayLike, ArrayLike]:
        """Make a new sweep, and return its rising frequencies in THz and its watts."""
