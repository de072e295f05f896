"""Where the emulated instruments listen: loopback sockets and pseudo-terminals."""

import os
import select
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from labelm.errors import InputError

HOST = "127.0.0.1"
HAS_PTY = sys.platform != "win32"
_MOST_UNREAD = 65536


class SocketWire:
    """The instrument's end of one TCP connection."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._arrived = b""
        self._has_ended = False

    def receive(self, timeout_s: float) -> bytes:
        """Returns what has arrived, which may be nothing. Raises `OSError` when the other end is gone."""
        if not self._arrived:
            select.select([self._connection], [], [], timeout_s)
        with self._lock:
            self._collect()
            data = self._arrived
            self._arrived = b""
            if self._has_ended and not data:
                raise ConnectionResetError
            return data

    def is_open(self) -> bool:
        """Whether the client is still there. The end of a connection shows only behind all that it sent."""
        with self._lock:
            self._collect()
            return not self._has_ended

    def _collect(self) -> None:
        try:
            while len(self._arrived) < _MOST_UNREAD and select.select([self._connection], [], [], 0)[0]:
                data = self._connection.recv(4096)
                if not data:
                    raise ConnectionResetError
                self._arrived += data
        except (OSError, ValueError):  # the second, if this end is closed
            self._has_ended = True

    def send(self, data: bytes) -> None:
        self._connection.sendall(data)

    def drop(self) -> None:
        raise ConnectionAbortedError

    def has_flow_control(self) -> bool:
        """Returns whether the other end would pause if it were told to."""
        return True


class OneClient:
    """Hangs up on a client while another is connected. All that one sent is done before the next."""

    def __init__(self, serve: Callable[[SocketWire], None]) -> None:
        self._serve = serve
        self._door = threading.Lock()
        self._turn = threading.Lock()
        self._client: SocketWire | None = None

    def __call__(self, wire: SocketWire) -> None:
        with self._door:
            if self._client and self._client.is_open():
                return
            self._client = wire
        with self._turn:
            self._serve(wire)


class _PtyWire:
    def __init__(self, descriptor: int, far_end: int) -> None:
        self._descriptor = descriptor
        self._far_end = far_end

    def receive(self, timeout_s: float) -> bytes:
        ready = select.select([self._descriptor], [], [], timeout_s)[0]
        return os.read(self._descriptor, 4096) if ready else b""

    def send(self, data: bytes) -> None:
        with suppress(BlockingIOError):  # a serial line loses what nobody reads
            os.write(self._descriptor, data)

    def drop(self) -> None:
        pass  # a pulled serial cable is only silence

    def has_flow_control(self) -> bool:
        if sys.platform == "win32":
            return False
        import termios  # noqa: PLC0415 (not on Windows)

        return bool(termios.tcgetattr(self._far_end)[0] & termios.IXON)


Wire = SocketWire | _PtyWire


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True  # and so not waited for: on Windows, a shutdown does not wake one that is receiving

    def __init__(self, serve: Callable[[socket.socket], object]) -> None:
        super().__init__((HOST, 0), socketserver.BaseRequestHandler)
        self._serve = serve
        self.connections: set[socket.socket] = set()

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections.add(request)
        super().process_request(request, client_address)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):
                request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._serve(request)
        finally:
            self.connections.discard(request)


@contextmanager
def on_socket(serve: Callable[[socket.socket], object]) -> Iterator[int]:
    """Serves each connection in a thread of its own, and gives the port."""
    with _Server(serve) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
            for connection in server.connections.copy():
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)


@contextmanager
def on_pty(serve: Callable[[Wire], None], stopping: threading.Event) -> Iterator[str]:
    """Serve a pseudo-terminal until `stopping` is set. Gives the path that a driver opens."""
    if sys.platform == "win32":
        raise InputError("--serial needs a pseudo-terminal, which Windows lacks. Leave it out.")
    import tty  # noqa: PLC0415 (not on Windows)

    # Both ends stay open here, so that the line outlives a driver's close() as a cable does.
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    os.set_blocking(ours, False)
    thread = threading.Thread(target=serve, args=(_PtyWire(ours, theirs),), daemon=True)
    thread.start()
    try:
        yield os.ttyname(theirs)
    finally:
        stopping.set()
        thread.join()
        os.close(ours)
        os.close(theirs)
