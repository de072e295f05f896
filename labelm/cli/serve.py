"""`serve`: a folder of sessions in a browser."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelm.cli.options import RUNS, Json
from labelm.cli.terminal import say, say_json, warn
from labelm.clock import sleep_for_ever
from labelm.errors import InputError
from labelm.safety.interrupts import until_stopped

_HOST_HELP = "Listen on this address, such as 0.0.0.0 for all, and ask for a token. Default: 127.0.0.1."


def command(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="A folder of .h5 files.")] = RUNS,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8742,
    host: Annotated[str | None, Option(metavar="ADDRESS", help=_HOST_HELP)] = None,
    as_json: Json = False,
) -> None:
    """Show a folder's sessions in a browser, live.

    It only reads, and runs until Ctrl-C.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the cores are the run's
    from labelm.serve.server import serving  # noqa: PLC0415 (NumPy reads that setting as it loads)

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file. Name the folder that holds your .h5 files.")
    with serving(folder, port, host) as access, until_stopped():
        if as_json:
            say_json({"url": access.url, "token": access.token, "folder": str(folder.absolute())})
        else:
            say(f"Serving {folder}; Ctrl-C stops it. Open\n  {access.url}")
        if not folder.exists():
            warn(f"There is no folder {folder} yet. The page waits for the first run to make it.")
        if access.token:
            warn("Whoever has this address can read every session. The connection is not encrypted.")
        sleep_for_ever()
