"""What is asked of the files of every released format. They lie in tests/session/format-N/."""

import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np

from lab import carry_on, opened, run
from labelm.lifecycle import plan_new_rows, replay
from labelm.reports.tables import session_tables
from labelm.session import Session

MEANS = {"setosa": "5.0,3.4,1.5,0.2", "versicolor": "5.9,2.8,4.3,1.3", "virginica": "6.6,3.0,5.6,2.0"}


def unpacked(version, name=None, archive="files.zip"):
    """Returns the path of one of a format's sessions. Without a name, all are unpacked.

    They go into the working folder, which is where the user's own code must lie.
    """
    kept = Path(__file__).with_name("session") / f"format-{version}"
    with zipfile.ZipFile(kept / archive) as files:
        for member in files.namelist():
            if name is None or member == f"{name}.h5" or not member.endswith(".h5"):
                files.extract(member)
    for loose in kept.glob(f"{name}.h5"):
        shutil.copy(loose, ".")
    return Path(f"{name}.h5").absolute()


def predicted(path, classes, settings=()):
    """Returns the rows and the summary of a prediction for the means of these classes of Iris."""
    Path("new.csv").write_text("".join(f"{MEANS[name]}\n" for name in classes))
    summary = run(plan_new_rows(path, Path("new.csv"), settings, dry_run=True), Path())
    return session_tables(opened(summary))["rows"], summary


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
