"""Finds and loads wsapi, the vendor's C library for S-series WaveShapers."""

import ctypes
import os
import struct
import sys
from ctypes import POINTER, c_char_p, c_float, c_int
from ctypes.util import find_library
from functools import cache
from pathlib import Path
from typing import Any

from labelm_drivers.errors import InstrumentError

_BITS = 8 * struct.calcsize("P")
_HOMES = ("*/WaveManager/waveshaper", "*/WaveManager")
_FOLDER = "bin\\amd64" if _BITS == 64 else "bin"
_COMPANIONS = "ftd2xx64.dll and ws_cheetah64.dll" if _BITS == 64 else "FTD2XX.dll and ws_cheetah.dll"
_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "ws_create_waveshaper": (c_int, [c_char_p, c_char_p]),
    "ws_open_waveshaper": (c_int, [c_char_p]),
    "ws_delete_waveshaper": (c_int, [c_char_p]),
    "ws_load_profile": (c_int, [c_char_p, c_char_p]),
    "ws_get_frequencyrange": (c_int, [c_char_p, POINTER(c_float), POINTER(c_float)]),
    "ws_get_portcount": (c_int, [c_char_p, POINTER(c_int)]),
    "ws_get_sno": (c_int, [c_char_p, c_char_p, c_int]),
    "ws_read_sno": (c_int, [c_char_p, c_char_p, c_int]),
    "ws_get_result_description": (c_char_p, [c_int]),
    "ws_get_version": (c_char_p, []),
}


@cache
def load(path: Path | None) -> ctypes.CDLL:
    """Returns the library at `path`, or else the installed one, with its functions' types declared."""
    name = str(path.resolve()) if path else _installed()
    try:
        library = ctypes.CDLL(name)  # not WinDLL: the functions are cdecl on Windows too
        for function, (result, arguments) in _SIGNATURES.items():
            getattr(library, function).restype = result
            getattr(library, function).argtypes = arguments
    except (OSError, AttributeError) as error:
        raise InstrumentError(
            f"{name} cannot be loaded ({error}). Install WaveManager, or give the library's path as `wsapi`. "
            f"This Python is {_BITS}-bit; on Windows it needs the wsapi.dll in "
            f"WaveManager\\waveshaper\\{_FOLDER} or WaveManager\\{_FOLDER}, with {_COMPANIONS} beside it."
        ) from error
    return library


def in_program_files() -> list[Path]:
    """Returns WaveManager's copies of the library for this Python, under any maker's folder."""
    roots = filter(None, map(os.environ.get, ("PROGRAMFILES(X86)", "PROGRAMFILES")))
    library = Path(*_FOLDER.split("\\"), "wsapi.dll")
    return [path for root in roots for home in _HOMES for path in Path(root).glob(f"{home}/{library}")]


def _installed() -> str:
    if sys.platform == "win32":
        found = in_program_files()
        if found:
            return str(found[0])
        return find_library("wsapi") or "wsapi.dll"
    return "libwsapi.so"
