"""A session as it may leave the lab. Reports, exports and archives are made from this copy alone.

The user's own data, names, notes, code and calls are as in the original, and so is every number.
"""

import copy
import json
import re
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from labelm.config import Config, to_yaml
from labelm.config.public import config_paths, file_name, public_config, public_document
from labelm.errors import UNSAFE
from labelm.session import layout
from labelm.session.entries import CALL, RESUME
from labelm.session.log import Log
from labelm.session.log_tables import Table, resealed
from labelm.session.safety import PENDING
from labelm.session.session import Session

WITHHELD = "Not shown, since it may quote an instrument. The lab's own session file has the text."
_NAMES_A_FILE = re.compile(rf"{layout.BENCH_FILE.path}|{layout.TASK.path}/source|.*/rule|.*/code/[^/]+/name")
_OF_AN_INSTRUMENT = ("identity", "limits")
_PUBLIC_EVENTS = (
    *("averaging", "check", "model", "drift", "accepted", "waiting", "recovered", "probes", "retraining"),
    *("procedure", CALL, RESUME),
)
"""The kinds whose text labelm makes of numbers, and those that the user's code wrote."""
_USERS_OWN = (f"{layout.OWN_DECISIONS.path}/", f"{layout.ARRAYS.path}/")


def public_session(session: Session) -> Session:
    """Returns a copy in memory without the lab's options, addresses, paths and drivers' messages."""
    public = copy.copy(session)
    public.contents = dict(session.contents)
    document = public_config(session.config)
    public.config = Config.model_validate(document)
    public.contents[layout.CONFIG.path] = to_yaml(document)
    for number, sitting in enumerate(session.sittings):
        public.put({layout.SITTING.of(number): _public_sitting(session, sitting)})
    _drop_folders(public, config_paths(session.config))
    if public.config.name != session.config.name:
        _rename(public)
    if session.find(layout.SAFETY) not in (None, PENDING):
        public.put({layout.SAFETY: f"{UNSAFE}. `labelm list` on the lab's own file says what to see to."})
    events = layout.LOG_TABLES[-1]
    public.contents[events.path] = _public_events(session.get(events))
    public.log = Log(public.contents)
    return public


def unlabelled(name: str) -> str:
    """Returns a file's name with its date, and in place of its words a checksum that tells it from others."""
    date = name[: len("20260301-082000")]
    checksum = zlib.crc32(name.encode(errors="replace")) % 0x10000  # too short to give the words back
    mark = "-simulated" if "-simulated" in name else ""
    return f"{date}-{checksum:04x}{mark}.h5"


def without_folders(text: str, paths: Sequence[str]) -> str:
    """Returns a text of labelm's, with each of these paths cut down to its file's name."""
    for path in sorted(paths, key=len, reverse=True):
        file = re.sub(r":\w+$", "", path)  # code is named as file.py:name, and its errors name the file alone
        text = text.replace(file, file_name(file))
    return text


def _public_sitting(session: Session, sitting: layout.Sitting) -> layout.Sitting:
    bench = public_document(session.bench_of(sitting).model_dump(mode="json"), "bench.")
    instruments = {
        role: {key: snapshot[key] for key in _OF_AN_INSTRUMENT if key in snapshot}
        for role, snapshot in json.loads(sitting.instruments).items()
    }
    return layout.Sitting(to_yaml(bench), json.dumps(instruments), sitting.first_step)


def _drop_folders(public: Session, paths: list[str]) -> None:
    """labelm names the user's tables and code by their paths, in some records and in its notes."""
    contents = public.contents
    keys = [key for key in contents if _NAMES_A_FILE.fullmatch(key) and not key.startswith(_USERS_OWN)]
    paths = paths + [contents[key] for key in keys if key.endswith("/name")]
    for key in keys:
        contents[key] = _each(contents[key], lambda text: file_name(without_folders(text, paths)))
    summary = public.summary
    if summary:
        notes = tuple(without_folders(note, paths) for note in summary.notes)
        contents[layout.SUMMARY.path] = summary.changed(name=public.config.name, notes=notes).as_stored()


def _each(stored: Any, change: Callable[[str], str]) -> Any:
    return tuple(map(change, stored)) if isinstance(stored, tuple) else change(stored)


def _rename(public: Session) -> None:
    """The files of an older sweep are named for their values, as their sessions are."""
    public.path = public.path.with_name(unlabelled(public.path.name))
    for slot in (layout.REPLAY_OF, layout.TRAINED_IN):
        if slot in public:
            public.put({slot: unlabelled(public.get(slot))})


def _public_events(events: Table) -> Table:
    public = events.copy()
    is_listed = np.isin(events["kind"], [kind.encode() for kind in _PUBLIC_EVENTS])
    is_withheld = ~is_listed & (events["text"] != b"")
    public["text"][is_withheld] = WITHHELD.encode()
    public["checksum"] = resealed(public, events)
    return public
