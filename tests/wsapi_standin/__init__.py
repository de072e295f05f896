"""Puts an emulator's filters behind a compiled stand-in for the vendor's wsapi library."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def build(folder):
    """The path of the compiled library. Skips the test where it cannot be built."""
    compiler = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
    if not compiler or sys.platform == "win32":
        pytest.skip("the wsapi stand-in needs a C compiler and POSIX sockets")
    library = Path(folder) / "libwsapi.so"
    if not library.exists():
        source = Path(__file__).with_name("wsapi.c")
        subprocess.run([compiler, "-shared", "-fPIC", "-o", library, source], check=True)
    return library


def usb_bench(emulator, folder, library=None):
    """The emulator's bench file as a dict, with both filters on the waveshaper-usb driver."""
    bench = dict(emulator.bench)
    library = library or build(folder)
    for role in ("input_filter", "readout_filter"):
        block, limits = dict(bench[role]), getattr(emulator.twins, role).limits
        serial = f"SN90000{limits.port_count}"
        tcp_port, timeout_ms = block.pop("address").split(":")[1], round(block.pop("timeout_s") * 1000)
        wsconfig = Path(folder) / f"{serial}.wsconfig"
        span_thz = f"{limits.start_ghz / 1000} {limits.stop_ghz / 1000}"
        wsconfig.write_text(f"{serial} {span_thz} {limits.port_count} {tcp_port} {timeout_ms}\n")
        bench[role] = block | {"driver": "waveshaper-usb", "wsconfig": str(wsconfig), "wsapi": str(library)}
    return bench
