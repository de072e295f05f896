"""One suite for every driver, twin or real. Give it an instrument that is not connected.

It is safe on a real bench: the RF comes on only at the level that the caller gives, or 1 dB lower, and
ends off. A filter passes light only at 30 dB of attenuation and ends blocked.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from labelm_drivers.errors import ProfileRefusedError, UnsafeSettingError
from labelm_drivers.interfaces import Identity, Instrument, Photodiodes, RFGenerator, Spectrometer, WaveShaper
from labelm_drivers.profile import CALIBRATED_RANGE_DB, Profile


class ConformanceError(AssertionError):
    """A driver breaks a rule that labelm relies on."""


def check_generator(generator: RFGenerator, *, frequency_ghz: float, power_dbm: float) -> None:
    """Checks an RF generator. Its output comes on at this frequency and level, and ends off."""
    limit_dbm = generator.max_power_dbm
    if not power_dbm <= limit_dbm:
        raise ValueError(f"power_dbm is {power_dbm:g}, above max_power_dbm ({limit_dbm:g}). Lower it.")
    with _connected(generator):
        try:
            generator.switch_off()
            _reconnect(generator)
            _require(not generator.is_on(), "connect() must leave the output off")
            _check_limit(generator, power_dbm, lambda: generator.switch_on(frequency_ghz, power_dbm))
            generator.switch_on(frequency_ghz, power_dbm)
            _require(generator.is_on() in (True, None), "is_on() must be True or None after switch_on()")
            _reconnect(generator)
            _require(generator.is_on() in (True, None), "close() and connect() must leave the output on")
            _check_set_level(generator, power_dbm)
        finally:
            generator.switch_off()


def _check_limit(generator: RFGenerator, power_dbm: float, ask_for_it: Callable[[], None]) -> None:
    """The limit is lowered rather than the level raised, so a driver that ignores it does no harm."""
    limit_dbm = generator.max_power_dbm
    generator.max_power_dbm = power_dbm - 1
    try:
        _require(
            _raises(UnsafeSettingError, ask_for_it),
            "a level above max_power_dbm must raise UnsafeSettingError",
        )
    finally:
        generator.max_power_dbm = limit_dbm


def _check_set_level(generator: RFGenerator, power_dbm: float) -> None:
    _require(isinstance(generator.adjustable, bool), "adjustable must be True or False")
    generator.set_level(power_dbm - 1)
    _require(generator.is_on() in (True, None), "set_level() must leave the output on")
    _check_limit(generator, power_dbm, lambda: generator.set_level(power_dbm))
    generator.switch_off()
    _require(generator.is_on() in (False, None), "is_on() must be False or None after switch_off()")
    _require(
        _raises(UnsafeSettingError, lambda: generator.set_level(power_dbm)) and not generator.is_on(),
        "with the output off, set_level() must raise UnsafeSettingError and leave it off",
    )


def check_waveshaper(waveshaper: WaveShaper) -> None:
    """Checks a filter. It passes dimmed light to each port in turn, and ends blocked."""
    with _connected(waveshaper):
        limits = waveshaper.limits
        whole = all(isinstance(value, int) for value in vars(limits).values())
        _require(whole and 100_000 < limits.start_ghz < limits.stop_ghz, "limits must be in whole GHz")
        _require(limits.port_count >= 1, "limits must count one port at least")
        try:
            for port in range(1, limits.port_count + 1):
                waveshaper.load(Profile.uniform(limits, port, CALIBRATED_RANGE_DB))
            no_such_port = Profile.uniform(limits, limits.port_count + 1, CALIBRATED_RANGE_DB)
            _require(
                _raises(ProfileRefusedError, lambda: waveshaper.load(no_such_port)),
                "a profile for a port that is not there must raise ProfileRefusedError",
            )
            _reconnect(waveshaper)
            _require(waveshaper.limits == limits, "limits must be the same after reconnecting")
        finally:
            waveshaper.block()


def check_photodiodes(photodiodes: Photodiodes) -> None:
    """Checks the photodiodes' meter, with or without light."""
    count = photodiodes.channel_count
    _require(count >= 1, "channel_count must be known before connect()")
    _require(0 <= photodiodes.integration_s < np.inf, "integration_s must be a time")
    _require(photodiodes.full_scale > 0, "full_scale must be positive")
    _require(not photodiodes.unit.lower().startswith("db"), "the unit must be linear in optical power")
    with _connected(photodiodes):
        first = photodiodes.read()
        second = photodiodes.read()
        _require(not np.shares_memory(first, second), "each read() must return a new array")
        _reconnect(photodiodes)
        for values in (first, second, photodiodes.read()):
            _require(np.shape(values) == (count,), "read() must give one value for each channel")
            _require(bool(np.isfinite(values).all()), "read() must raise rather than give NaN or infinity")


def check_spectrometer(spectrometer: Spectrometer, *, start_thz: float, stop_thz: float) -> None:
    """Sweeps this span, then its upper half, and then the span again after reconnecting."""
    with _connected(spectrometer):
        resolution_ghz = getattr(spectrometer, "resolution_ghz", np.nan)
        _require(0 < resolution_ghz < np.inf, "resolution_ghz must be a width once connect() has returned")
        _, first = spectrometer.sweep(start_thz, stop_thz)
        spectrometer.sweep((start_thz + stop_thz) / 2, stop_thz)
        _reconnect(spectrometer)
        _, second = spectrometer.sweep(start_thz, stop_thz)
        _require(first.shape == second.shape, "the same span must give the same number of samples")
        _require(spectrometer.resolution_ghz == resolution_ghz, "resolution_ghz must not change")


def check_instrument(instrument: Instrument) -> None:
    """Checks a further instrument. If it has `make_safe`, that is called, also on a link that is new."""
    with _connected(instrument):
        make_safe = getattr(instrument, "make_safe", lambda: None)
        make_safe()
        _reconnect(instrument)
        _require(not _raises(Exception, make_safe), "make_safe() must work on an instrument that is safe")


@contextmanager
def _connected(instrument: Instrument) -> Iterator[None]:
    _close(instrument)
    _check_settings(instrument)
    try:
        identity = instrument.connect()
        _require(isinstance(identity, Identity) and bool(identity.model), "connect() must give an Identity")
        _require(_reconnect(instrument) == identity, "the identity must be the same after reconnecting")
        yield
        _check_settings(instrument)
    finally:
        _close(instrument)
    _close(instrument)


def _reconnect(instrument: Instrument) -> Identity:
    _close(instrument)
    return instrument.connect()


def _close(instrument: Instrument) -> None:
    _require(not _raises(Exception, instrument.close), "close() must never raise, connected or not")


def _check_settings(instrument: Instrument) -> None:
    _require(
        not _raises(Exception, lambda: json.dumps(instrument.settings(), allow_nan=False)),
        "settings() must give JSON values, connected or not",
    )


def _raises(kind: type[Exception], action: Callable[[], object]) -> bool:
    try:
        action()
    except kind:
        return True
    return False


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise ConformanceError(rule)
