"""The process: its socket, its place behind any run, and its end."""

import logging
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from waitress.server import create_server

from labelm.errors import InputError
from labelm.serve.access import Access
from labelm.serve.app import make_app
from labelm.serve.board import Board
from labelm.serve.workers import Workers, give_way

_THREADS = 12  # one is taken for as long as a report is being made
_LONGEST_ADDRESS = 2**21  # as in Chromium: an address names every session that is ticked


@contextmanager
def serving(folder: Path, port: int, host: str | None = None) -> Iterator[Access]:
    """Serves the folder in the background. It is for a process that does nothing else, and then ends."""
    give_way()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with closing(Workers()) as workers, closing(Board(folder)) as board:
        listener = _listen(host or "127.0.0.1", port)
        access = Access(listener.getsockname()[1], host, secrets.token_urlsafe(16) if host else None)
        server = create_server(
            make_app(board, workers, access),
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=1,
            max_request_header_size=_LONGEST_ADDRESS,
        )
        threading.Thread(target=server.run, daemon=True).start()
        threading.Thread(target=_index, args=[board], daemon=True).start()
        yield access


def _listen(host: str, port: int) -> socket.socket:
    """Not left to waitress, which on Windows would share a port that is in use."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. The host must be this PC, and the port free; "
            "--port 0 takes any free one."
        ) from error


def _index(board: Board) -> None:
    while board.look(is_urgent=True).unread:
        time.sleep(0.02)  # lets a request in
