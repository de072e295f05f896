"""Keeps links and locks out of forked processes, such as a pool's workers.

A fork shares every open descriptor, and so would hold a port or a lock after its parent has let go or died.
Closing a link properly there would end it for the parent too, so the child only drops its copy.
"""

import os
import socket
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_File = tuple[int, int]
"""The device and inode, which tell a file from a later one with the same descriptor."""

_links: dict[int, _File] = {}
_files: list[_File] = []


@contextmanager
def opening_links() -> Iterator[None]:
    """Network connections and devices that are opened inside, by any library, are kept from forks."""
    before = _open_files()
    try:
        yield
    finally:
        for descriptor, file in _open_files().items():
            with suppress(OSError):  # another thread has closed it since
                if before.get(descriptor) != file and _is_a_link(descriptor):
                    _links[descriptor] = file


@contextmanager
def kept_from_forks(what: Path | int) -> Iterator[None]:
    """A process that is forked inside does not hold this file or pipe open."""
    found = os.stat(what)  # noqa: PTH116 (it may be a descriptor)
    file = (found.st_dev, found.st_ino)
    _files.append(file)
    try:
        yield
    finally:
        _files.remove(file)


def _open_files() -> dict[int, _File]:
    files: dict[int, _File] = {}
    if sys.platform != "win32":  # which has no fork
        for entry in Path("/dev/fd").iterdir():
            with suppress(OSError):  # the listing's own descriptor is closed by now
                found = os.fstat(int(entry.name))
                files[int(entry.name)] = (found.st_dev, found.st_ino)
    return files


def _is_a_link(descriptor: int) -> bool:
    """Files, pipes and local sockets are not: another thread may have opened them for the fork to use."""
    found = os.fstat(descriptor)
    if stat.S_ISSOCK(found.st_mode):
        # Saying that it does not block keeps Python from changing that for the link itself.
        kind = socket.SOCK_STREAM | getattr(socket, "SOCK_NONBLOCK", 0)
        with socket.socket(type=kind, fileno=os.dup(descriptor)) as copy:
            return copy.family in (socket.AF_INET, socket.AF_INET6)
    return stat.S_ISCHR(found.st_mode) and not os.path.samestat(found, Path("/dev/urandom").stat())


def _drop_copies() -> None:
    """Each descriptor stays taken, since the object that owns it may still close it."""
    if not (_links or _files):
        return
    held = _open_files()
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor, file in held.items():
        if _links.get(descriptor) == file or file in _files:
            os.dup2(nothing, descriptor, inheritable=False)
    os.close(nothing)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_drop_copies)
