"""What is asked of the files of every released format. They lie in tests/session/format-N/."""

import h5py
import numpy as np

from lab import carry_on, opened
from labelm.lifecycle import replay
from labelm.reports.tables import session_tables
from labelm.session import Session


def opened_whole(path, version):
    """Returns the session, after checking that it has all that h5py finds in its file."""
    stored = {}

    def keep(key, item):
        if isinstance(item, h5py.Dataset):
            stored[key] = item[()]

    with h5py.File(path) as file:
        assert file.attrs["format_version"] == version
        file.visititems(keep)
    session = Session.read(path)
    assert stored.keys() <= session.contents.keys()
    for key, values in stored.items():
        if isinstance(values, np.ndarray) and values.dtype.kind != "O":
            for field in set(values.dtype.names or [...]) - {"checksum"}:  # which covers the new fields too
                np.testing.assert_array_equal(session.contents[key][field], values[field])
    assert len(session_tables(session)["steps"]) == stored["log/count"][0]
    assert not session.damage
    return session


def resumed(path, settings=()):
    """Returns the finished session, after checking that it kept its readings and that it replays."""
    readings = Session.read(path).log.steps["reading"]
    session = opened(carry_on(path, settings))
    np.testing.assert_array_equal(session.log.steps["reading"][: len(readings)], readings)
    assert session.state == "complete"
    assert replay(session, settings).differences == ()
    return session
