"""Sets up the meter that a photodiode driver expects, and gives that driver's options."""

from collections.abc import Callable
from contextlib import ExitStack

from labelm.emulator.dataq_device import DataqDevice
from labelm.emulator.line_device import LineDevice
from labelm.emulator.scpi_meters import Daq, KeysightMeter, ThorlabsMeter
from labelm.emulator.servers import HAS_PTY, HOST, OneClient, SocketWire, on_pty, on_socket
from labelm.emulator.stage import Stage
from labelm.errors import InputError

Options = dict[str, object]


def serve_visa(device: LineDevice, servers: ExitStack, serial: bool = False) -> str:
    """Starts serving the device, and returns its VISA resource."""
    if serial:
        return f"ASRL{_serve_pty(device, servers)}::INSTR"
    return f"TCPIP::{HOST}::{_serve_socket(device, servers)}::SOCKET"


def _serve_socket(device: LineDevice, servers: ExitStack) -> int:
    serve = OneClient(device.serve) if device.stage.one_client else device.serve
    return servers.enter_context(on_socket(lambda connection: serve(SocketWire(connection))))


def _serve_pty(device: LineDevice, servers: ExitStack) -> str:
    return servers.enter_context(on_pty(device.serve, device.stage.stopping))


def _keysight_daq(stage: Stage, servers: ExitStack, count: int, serial: bool) -> Options:
    resource = serve_visa(Daq(stage, serial), servers, serial)
    return {"resource": resource, "channels": list(range(101, 101 + count)), "nplc": 0.02}


def _keysight_power_meter(stage: Stage, servers: ExitStack, count: int, serial: bool) -> Options:
    if serial:
        raise InputError("--serial: a keysight-power-meter has no serial port. Leave it out.")
    resource = serve_visa(KeysightMeter(stage, count), servers)
    return {"resource": resource, "channels": list(range(1, 1 + count)), "averaging_s": 0.0001}


def _thorlabs_power_meter(stage: Stage, servers: ExitStack, count: int, serial: bool) -> Options:
    if serial and count == 2:
        return {"resource": serve_visa(ThorlabsMeter(stage, [0, 1]), servers, serial), "averaging_s": 0.001}
    resources = [serve_visa(ThorlabsMeter(stage, [i]), servers, serial) for i in range(count)]
    return {"resources": resources, "averaging_s": 0.003}


def _dataq(stage: Stage, servers: ExitStack, count: int, serial: bool) -> Options:
    device = DataqDevice(stage)
    port = _serve_pty(device, servers) if HAS_PTY else f"socket://{HOST}:{_serve_socket(device, servers)}"
    return {"port": port, "channels": list(range(1, 1 + count)), "integration_s": 0.001}


PHOTODIODE_DRIVERS: dict[str, Callable[[Stage, ExitStack, int, bool], Options]] = {
    "keysight-daq": _keysight_daq,
    "keysight-power-meter": _keysight_power_meter,
    "thorlabs-power-meter": _thorlabs_power_meter,
    "dataq": _dataq,
}
"""Each asks for its meter's shortest integration, since the twins' noise does not depend on it."""
