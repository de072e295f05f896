"""Why a link failed, in words that say what to do."""

import errno
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from labelm_drivers.errors import InstrumentError

NOT_TAKEN = (
    "Nothing took the connection. Check the address and the port, that it is on, and that this PC is in "
    "its subnet."
)
_LONGEST_CHAIN = 10
_IN_USE = "The port is in use: close the other program, or the notebook, that holds it."
_DENIED = "This user may not open it: join the group that owns it (often dialout), or add a udev rule."

# PyVISA-py and pyserial often pass on only the text of the error that they met, so text is what is matched.
# It is the names of classes and codes where possible, which the system does not translate.
_CAUSES = {
    r"gaierror": "The host's name is unknown: check its spelling, or give the IP address.",
    r"ECONNREFUSED|ConnectionRefusedError": (
        "The connection was refused. Check the address and the port, that remote control is on, and that no "
        "other program is connected."
    ),
    r"E(NET|HOST)UNREACH": "No route leads there: check that it is on, and that this PC is in its subnet.",
    r"Connection(Reset|Aborted)Error|BrokenPipeError|RemoteDisconnected|VI_ERROR_CONN_LOST": (
        "It hung up. It may have restarted, or take one client only while another program is connected."
    ),
    r"install PyUSB": "USB needs a vendor's VISA library, or PyUSB: pip install pyusb libusb-package.",
    r"PyUSB does not seem": "PyUSB finds no USB library: pip install libusb-package.",
    r"linux-gpib|gpib.ctypes": "GPIB needs the adapter's driver, and its VISA library or gpib-ctypes.",
    r"locate a VISA implementation|VI_ERROR_LIBRARY_NFOUND": "VISA is missing: pip install pyvisa-py.",
    r"ModuleNotFoundError.*nidaqmx": "Install the package: pip install nidaqmx.",
    r"DaqNot(Found|Supported)Error": "Install NI's NI-DAQmx driver.",
    r"Daq\w*Error -50103": "Another program or task is using the card: close it, NI MAX's test panel too.",
    r"Daq\w*Error -200220": "There is no such device: see its name in NI MAX.",
    r"Daq\w*Error -200170": "The card has no such channel.",
    r"Daq\w*Error -200077": "The card does not take this range, terminal or sample rate.",
    r"Daq\w*Error -200284": "The samples did not come in time: check the card's cable.",
    r"ModuleNotFoundError": "A Python package is missing: install labelm again, with its dependencies.",
    r"VI_ERROR_INV_RSRC_NAME": (
        "The VISA library does not know this name. Write it in full, such as ASRL3::INSTR for COM3, or "
        "TCPIP::<host>::5025::SOCKET."
    ),
    r"InvalidSession|VI_ERROR_INV_OBJECT": "Other code closed it, or closed PyVISA's ResourceManager.",
    r"exclusively lock|EBUSY|VI_ERROR_RSRC_(BUSY|LOCKED)": _IN_USE,
    r"EACCES|PermissionError": _IN_USE if sys.platform == "win32" else _DENIED,
    r"ENOENT|FileNotFoundError": "There is no such port: check its name, and that its adapter is plugged in.",
    r"Could not configure port|EISDIR": "That is no serial port: check its name.",
    r"No device found|VI_ERROR_RSRC_NFOUND": "Nothing has this name: check it, and that it is on.",
    r"VI_ERROR_ASRL_(PARITY|FRAMING)": "The bytes are garbled: the baud rate or the parity is not its own.",
    r"\bEIO\b|ENXIO|ENODEV|device disconnected|ClearCommError": "The port has gone: was it unplugged?",
    r"could not connect": NOT_TAKEN,
}


@contextmanager
def reported(name: str, failure: str, otherwise: Callable[[], str] = str, hint: str = "") -> Iterator[None]:
    """Raise any error as an `InstrumentError` with its cause, or if it shows none, with `otherwise()`."""
    handled = sys.exception()  # such as an earlier failure, while the bench is being made safe
    try:
        yield
    except Exception as error:  # besides OSError and its own, PyVISA-py raises ValueError and bare Exception
        evidence = " ".join(_evidence(error, handled))
        cause = next((cause for sign, cause in _CAUSES.items() if re.search(sign, evidence)), otherwise())
        said = str(error).partition("\n")[0] or type(error).__name__
        sentences = [f"{name} {failure} ({said}).", cause, hint]
        raise InstrumentError(" ".join(filter(None, sentences))) from error


def _evidence(error: BaseException | None, handled: BaseException | None) -> Iterator[str]:
    for _ in range(_LONGEST_CHAIN):
        if error is None or error is handled:
            return
        code = errno.errorcode.get(getattr(error, "errno", 0)) or getattr(error, "error_code", "")
        yield f"{type(error).__name__} {code} {error}"
        error = error.__cause__ or error.__context__
