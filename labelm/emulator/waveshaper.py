"""A WaveShaper of the A series, with its HTTP API."""

import json
import socket
from functools import lru_cache
from http.server import BaseHTTPRequestHandler
from typing import Any

from labelm.emulator.faults import LINK_FAULTS, Fault
from labelm.emulator.servers import HOST
from labelm.emulator.stage import Stage
from labelm.twins.instruments import TwinWaveShaper
from labelm_drivers import Profile, ProfileRefusedError

_LONGEST_BODY = 2_000_000


class WaveShaperDevice:
    """The emulated filter in one role. A profile takes `upload_s` to load."""

    def __init__(self, stage: Stage, role: str, upload_s: float) -> None:
        self.stage = stage
        self.role = role
        self._twin: TwinWaveShaper = getattr(stage.twins, role)
        self._upload_s = upload_s
        self._serial = f"90000{self._twin.limits.port_count}"

    def serve(self, connection: socket.socket) -> None:
        """Answers the HTTP requests on this connection until it ends."""
        _Handler(connection, self)

    def answer(self, request: str, body: bytes, fault: Fault | None) -> tuple[int, str]:
        """Returns the HTTP status and the text that answer a request."""
        if fault is Fault.HTTP_ERROR:
            return 500, "Internal Server Error"
        if request == "GET /waveshaper/devinfo":
            return 200, json.dumps(self._info())
        if request == "POST /waveshaper/loadprofile":
            refused = fault is Fault.REFUSED_PROFILE
            code, message = (-1, "error: profile refused") if refused else self._load(body)
            return 200, json.dumps({"rc": code, "msg": message, "sno": self._serial})
        return 404, "Not Found"

    def _info(self) -> dict[str, object]:
        limits = self._twin.limits
        return {
            "model": f"{limits.port_count}000A",
            "sno": self._serial,
            "ver": "emulated",
            "startfreq": limits.start_ghz / 1000,
            "stopfreq": limits.stop_ghz / 1000,
            "portcount": limits.port_count,
            "ip": HOST,
            "msg": "OK",
        }

    def _load(self, body: bytes) -> tuple[int, str]:
        try:
            profile = _profile_in(body)
            self.stage.wait(self._upload_s)
            with self.stage.lock:
                self._twin.load(profile)
        except ProfileRefusedError as error:
            return error.code, str(error)
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
            return -1, "error: invalid json format"
        return 0, "OK"


@lru_cache(maxsize=64)  # notches and references recur
def _profile_in(body: bytes) -> Profile:
    request = json.loads(body)
    if request["type"] != "wsp":
        raise ProfileRefusedError(-40, "the emulator takes only the type wsp")
    return Profile.from_wsp(request["wsp"])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, connection: socket.socket, device: WaveShaperDevice) -> None:
        self._device = device
        super().__init__(connection, (HOST, 0), server=None)  # type: ignore[arg-type]

    def do_GET(self) -> None:
        self._exchange(Fault.HTTP_ERROR)

    def do_POST(self) -> None:
        self._exchange(Fault.HTTP_ERROR, Fault.REFUSED_PROFILE)

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _exchange(self, *possible: Fault) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > _LONGEST_BODY:
            self.send_error(400)
            return
        body = self.rfile.read(int(length))
        stage = self._device.stage
        fault = stage.begin_exchange(self._device.role, (*LINK_FAULTS, *possible))
        self.close_connection |= fault in (Fault.DROPPED_LINK, Fault.CUT_REPLY)
        if fault in (Fault.TIMEOUT, Fault.DROPPED_LINK):
            return
        status, text = self._device.answer(f"{self.command} {self.path}", body, fault)
        if fault is Fault.LATE_REPLY:
            stage.wait(stage.late_s)
        content = text.encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault is Fault.CUT_REPLY else content)
