"""A summary is read into typed values, and written again, without losing or gaining a field."""

import json
import shutil
from pathlib import Path

import pytest

from labelm.results import Findings, Summary
from labelm.session import Session, layout, read_contents
from labelm.session.public import public_session
from old_files import unpacked


def again(stored):
    return json.loads(Summary.model_validate(stored | {"session": "a.h5"}).as_stored())


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("format-*/*.zip")), ids=lambda zip: zip.name
)
def test_every_older_summary_is_read_whole(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    texts = [read_contents(path).get(layout.SUMMARY.path) for path in tmp_path.rglob("*.h5")]
    summaries = [json.loads(text) for text in texts if text]
    assert summaries
    for stored in summaries:
        stored.pop("session", None)
        assert again(stored) == stored


def test_a_file_name_that_is_no_unicode_and_an_unknown_field_are_kept():
    odd = "a\udcff"
    stored = {"name": odd, "kind": "procedure", "simulated": True, "complete": True, "settles": 1}
    stored |= {"bench_seconds": 1.0, "events": {}, "notes": [odd], "returned": {odd: [odd]}, "later": 1}
    assert again(stored) == stored


def test_findings_add_up_and_hold_only_what_was_given():
    found = Findings(computed_rows=3) | Findings(returned=None)
    assert found.as_json() == {"computed_rows": 3, "returned": None}


def test_an_older_sweeps_address_does_not_leave_the_lab_in_the_name_of_a_replays_source(cli):
    session = Session.read(unpacked(3, "replay"))
    rf = session.config.bench.rf.model_copy(update={"resource": "SECRET"})
    bench = session.config.bench.model_copy(update={"rf": rf})
    session.reconfigure(session.config.model_copy(update={"name": "a resource=SECRET", "bench": bench}))
    session.put({layout.REPLAY_OF: "20260301-082000-a-resource=SECRET.h5"})
    public = public_session(session)
    assert public.get(layout.REPLAY_OF).startswith("20260301-082000")
    assert "SECRET" not in str(public.contents)
