"""Where the emulated instruments listen: loopback sockets and pseudo-terminals."""

import os
import select
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from labelm.errors import InputError

HOST = "127.0.0.1"
HAS_PTY = sys.platform != "win32"


class Wire(Protocol):
    def receive(self, timeout_s: float) -> bytes:
        """What has arrived, which may be nothing. Raises `OSError` when the other end is gone."""

    def send(self, data: bytes) -> None: ...

    def drop(self) -> None:
        """Break the link, as far as that can be done from this end."""


class SocketWire:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def receive(self, timeout_s: float) -> bytes:
        if not select.select([self._connection], [], [], timeout_s)[0]:
            return b""
        if data := self._connection.recv(4096):
            return data
        raise ConnectionResetError

    def send(self, data: bytes) -> None:
        self._connection.sendall(data)

    def drop(self) -> None:
        raise ConnectionAbortedError


class _PtyWire:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def receive(self, timeout_s: float) -> bytes:
        ready = select.select([self._descriptor], [], [], timeout_s)[0]
        return os.read(self._descriptor, 4096) if ready else b""

    def send(self, data: bytes) -> None:
        with suppress(BlockingIOError):  # a serial line loses what nobody reads
            os.write(self._descriptor, data)

    def drop(self) -> None:
        pass  # a pulled serial cable is only silence


class _Server(socketserver.ThreadingTCPServer):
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
    """Serve each connection in a thread of its own. Gives the port."""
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
    import tty

    # Both ends stay open here, so that the line outlives a driver's close() as a cable does.
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    os.set_blocking(ours, False)
    thread = threading.Thread(target=serve, args=(_PtyWire(ours),), daemon=True)
    thread.start()
    try:
        yield os.ttyname(theirs)
    finally:
        stopping.set()
        thread.join()
        os.close(ours)
        os.close(theirs)
