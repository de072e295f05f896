"""From an instrument's block in the config to its driver. A constructor's signature is its schema."""

import importlib
import inspect
import re
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, cast

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from labelm.config.bench import BenchConfig
from labelm.config.complaints import complaints, unknown_key
from labelm.config.instruments import FURTHER, SIMULATED
from labelm.errors import InputError
from labelm.values import BadValueError
from labelm.wording import counted
from labelm_drivers import (
    DRIVERS,
    AdaptedGenerator,
    AdaptedPhotodiodes,
    AdaptedSpectrometer,
    Instrument,
    Photodiodes,
    RFGenerator,
    Spectrometer,
    WaveShaper,
)
from labelm_drivers.adapter import Adapter

INTERFACES: dict[str, type] = {
    "rf": RFGenerator,
    "input_filter": WaveShaper,
    "readout_filter": WaveShaper,
    "photodiodes": Photodiodes,
    "spectrometer": Spectrometer,
}
ADAPTER = "adapter"
_ADAPTERS: dict[str, type[Instrument]] = {
    "rf": AdaptedGenerator,
    "photodiodes": AdaptedPhotodiodes,
    "spectrometer": AdaptedSpectrometer,
}
TWIN_INTEGRATION_S = 0.02  # one cycle of 50 Hz mains, as a meter usually integrates
_INJECTED = {"link", "library", "ask"}  # parameters that code passes in, and no config does
_ADDRESSES = ("resource", "resources", "address", "port", "wsconfig", "device")
_TO_FILL_IN = {
    "resource": "Give its VISA resource, such as TCPIP::<host>::5025::SOCKET.",
    "address": "Give its host name or IP address.",
    "power_dbm": "Give the generator's level.",
    "max_power_dbm": "It is required on a real bench. Give the highest level your amplifiers take.",
}
_CLASS_NAME = re.compile(r"([^\W\d]\w*(?:\.\w+)*)[:.](\w+)")
_OPTIONAL_IN_AN_ADDRESS = re.compile(r"^http://|(:80)?/?$|(?<=^tcpip)0")


def built_in(role: str) -> dict[str, type[Instrument]]:
    """Return the built-in drivers that can serve in this role, by their names."""
    interface = INTERFACES.get(role, Instrument)
    drivers = dict(DRIVERS)
    if role in _ADAPTERS:
        drivers[ADAPTER] = _ADAPTERS[role]
    return {name: driver for name, driver in drivers.items() if issubclass(driver, interface)}


def stated_blocks(bench: object) -> dict[str, dict[str, Any]]:
    """Return the instruments' blocks, by their roles, of a bench that is not yet validated."""
    if not isinstance(bench, dict):
        return {}
    blocks = {role: bench.get(role) for role in INTERFACES}
    if isinstance(bench.get("instruments"), dict):
        blocks |= {f"{FURTHER}{name}": block for name, block in bench["instruments"].items()}
    return {role: block for role, block in blocks.items() if isinstance(block, dict)}


@cache
def options_model(driver: type[Instrument]) -> type[BaseModel]:
    """Returns the pydantic model of a driver's options, which are its constructor's parameters."""
    parameters = inspect.signature(driver, eval_str=True).parameters.values()
    fields: dict[str, Any] = {}
    for parameter in parameters:
        if parameter.name in _INJECTED or parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            continue
        annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = ... if parameter.default is parameter.empty else parameter.default  # ... means required
        fields[parameter.name] = (annotation, default)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    config = ConfigDict(
        extra="allow" if takes_any else "forbid", allow_inf_nan=False, arbitrary_types_allowed=True
    )
    return create_model(driver.__name__, __config__=config, **fields)


def path_options(driver_name: object) -> list[str]:
    """Returns the options of a built-in driver that name files."""
    return ["wsconfig", "wsapi"] if driver_name == "waveshaper-usb" else []


def library_options(driver_name: object) -> list[str]:
    """Return the options of a built-in driver that name a vendor's library, which is code."""
    return [name for name in path_options(driver_name) if name not in _ADDRESSES]


def unfilled_fields(bench: object) -> dict[str, str]:
    """Returns the needed keys that a bench block, not yet validated, leaves empty, each with its mend."""
    found = {}
    for role, block in stated_blocks(bench).items():
        driver = built_in(role).get(str(block.get("driver")))
        if not driver:
            continue
        needed = [name for name, field in options_model(driver).model_fields.items() if field.is_required()]
        if role == "rf":
            needed += ["power_dbm", "max_power_dbm"]
        for name in needed:
            if name in block and block[name] is None:
                found[f"{role}.{name}"] = f"is empty. {_TO_FILL_IN.get(name, 'Fill it in.')}"
    return found


def check_drivers(bench: BenchConfig) -> None:
    """Check all that can be checked without a connection and without importing a lab's own driver."""
    for role, instrument in bench.blocks.items():
        if instrument.driver in built_in(role):
            _make_driver(bench, role)
        elif instrument.driver == SIMULATED:
            allowed = {"channels"} if role == "photodiodes" else set()
            for option in instrument.options.keys() - allowed:
                hint = "An instrument without a `driver:` is simulated."
                raise BadValueError(
                    f"{role}.{option}", f"{unknown_key(option, type(instrument).model_fields)} {hint}"
                )
        elif not _CLASS_NAME.fullmatch(instrument.driver):
            choices = ", ".join([*built_in(role), SIMULATED])
            raise BadValueError(
                f"{role}.driver", f"is {instrument.driver!r}; it must be {choices}, or your own module:Class."
            )
    if not bench.has_readout_filter:
        return
    shared = addresses(bench, "input_filter") & addresses(bench, "readout_filter")
    if shared:
        raise BadValueError(
            "readout_filter", f"has the input filter's address, {shared.pop()}. Give its own."
        )


def make_drivers(bench: BenchConfig) -> dict[str, Instrument]:
    """Return every instrument, not yet connected. This imports a lab's own drivers."""
    try:
        made = {role: _make_driver(bench, role) for role in bench.blocks}
    except BadValueError as error:
        raise InputError(f"bench: {error.key} {error}") from error
    for role, instrument in made.items():
        if isinstance(instrument, Adapter):
            try:
                instrument.load_class()
            except ValueError as error:
                raise InputError(f"bench: {role}.{error}") from error
    return made


def driver_maker(bench: BenchConfig, role: str) -> Callable[[], Instrument]:
    """Returns the driver's class with its checked options, in a form that can go to another process."""
    instrument = bench.blocks[role]
    driver = built_in(role).get(instrument.driver) or _import_driver(bench, role)
    options = instrument.options
    if role == "rf":
        options["max_power_dbm"] = bench.rf.max_power_dbm
    model = options_model(driver)
    try:
        checked = {name: value for name, value in model.model_validate(options) if name in options}
        return partial(driver, **checked)
    except ValidationError as error:
        key, complaint = next(iter(complaints(error, model).items()))
        unknown = sorted(options.keys() - model.model_fields.keys())
        if unknown:
            key = unknown[0]
            complaint = unknown_key(key, [*type(instrument).model_fields, *model.model_fields])
        raise BadValueError(f"{role}.{key}", complaint) from error


def _make_driver(bench: BenchConfig, role: str) -> Instrument:
    make = driver_maker(bench, role)
    try:
        made = make()
    except (ValueError, TypeError) as error:
        key, _, complaint = str(error).partition(" ")
        if key.rstrip(":") in inspect.signature(make).parameters:
            raise BadValueError(f"{role}.{key.rstrip(':')}", complaint) from error
        raise BadValueError(role, f"is refused by its driver: {error}") from error
    ports = bench.readout_filter.ports
    if role == "photodiodes" and isinstance(made, Photodiodes) and made.channel_count != len(ports):
        raise BadValueError(
            "photodiodes.channels",
            f"names {counted(made.channel_count, 'photodiode')}, "
            f"but readout_filter.ports names {counted(len(ports), 'port')}. "
            "Give one channel for each port.",
        )
    return made


def integration_s(bench: BenchConfig) -> float:
    """Returns how long one reading takes, as far as that is known without importing a lab's own driver."""
    if bench.photodiodes.driver not in DRIVERS:
        return TWIN_INTEGRATION_S
    try:
        photodiodes = _make_driver(bench, "photodiodes")
    except BadValueError:  # the bench of an archived session, which has no addresses
        return TWIN_INTEGRATION_S
    return photodiodes.integration_s if isinstance(photodiodes, Photodiodes) else TWIN_INTEGRATION_S


def addresses(bench: BenchConfig, role: str) -> set[str]:
    """Returns where an instrument is, spelled alike however the config spells it."""
    instrument = bench.blocks[role]
    options = instrument.options
    values = [options[name] for name in _ADDRESSES if name in options]
    if instrument.driver == "nidaqmx" and not values:
        values = [options.get("channels")]
    elif instrument.driver not in (*DRIVERS, SIMULATED):
        # Nothing says which options of a lab's own driver are its address, so all of them stand for it.
        values = [f"{instrument.driver} {role} {values or sorted(options.items())}"]
    items: list[object] = []
    for value in values:
        items += value if isinstance(value, list) else [value]
    return {_OPTIONAL_IN_AN_ADDRESS.sub("", str(item).strip().lower()) for item in items}


def resolved_addresses(bench: BenchConfig, role: str) -> set[str]:
    """Returns `addresses` with each host's number in place of its name. This may ask the name server."""

    def number(host: re.Match[str]) -> str:
        with suppress(OSError, ValueError):
            return socket.gethostbyname(host[0])
        return host[0]

    host = r"^[^:]+" if bench.blocks[role].driver == "waveshaper-http" else r"(?<=^tcpip::)[^:,]+"
    return {re.sub(host, number, address) for address in addresses(bench, role)}


def _import_driver(bench: BenchConfig, role: str) -> type[Instrument]:
    name = bench.blocks[role].driver
    module, class_name = re.split(r"[:.](?=\w+$)", name)
    if bench.driver_folder and str(bench.driver_folder) not in sys.path:
        sys.path.append(str(bench.driver_folder))
    try:
        driver = getattr(importlib.import_module(module), class_name)
    except (Exception, SystemExit) as error:  # a lab's module may raise anything
        raise BadValueError(
            f"{role}.driver",
            f"is {name}, which cannot be imported ({type(error).__name__}: {error}). "
            "Install it, or put it beside the bench file.",
        ) from error
    interface = INTERFACES.get(role, Instrument)
    if not (isinstance(driver, type) and issubclass(driver, interface)):
        raise BadValueError(
            f"{role}.driver", f"is {name}, no subclass of labelm_drivers.{interface.__name__}."
        )
    return cast(type[Instrument], driver)
