import h5py
import numpy as np

from labelm.safety.locks import session_lock
from labelm.session import Session
from labelm.studies.scan_file import Scan, write_scan


def test_each_file_gets_a_line_even_a_damaged_one(cli, copy_of, tmp_path):
    (tmp_path / "a-cut.h5").write_bytes(copy_of("iris").read_bytes()[:5000])
    h5py.File(tmp_path / "b-foreign.h5", "w").close()
    copy_of("iris", {"results/summary": '{"results": {"digital": {"metric": "x", "mean": 1}}}'}, to="c-odd")
    copy_of("partial", {"@simulated": False})
    outcome = cli("list", tmp_path)
    cut, foreign, odd, iris, partial = (" ".join(line.split()) for line in outcome.out.splitlines())
    mean = Session.read(tmp_path / "iris.h5").summary["results"]["digital"]["mean"]
    assert outcome.status == 0
    assert cut.startswith("a-cut.h5 unreadable: truncated")
    assert "not one that labelm wrote" in foreign
    assert "unreadable: damaged" in odd
    assert iris.startswith(
        f"iris.h5 experiment complete SIMULATED digital accuracy {100 * mean:.1f} %, optical"
    )
    assert partial.startswith("partial.h5 experiment interrupted real 110 of")


def test_a_running_session_is_told_from_a_killed_one(cli, copy_of, tmp_path):
    copy_of("empty")
    with session_lock(copy_of("empty", to="live")):
        assert [entry["state"] for entry in cli("list", tmp_path, "--json").json] == ["killed", "running"]


def test_a_scan_is_listed_with_its_best_score(cli, tmp_path):
    mean = np.array([0.7, 0.9, np.nan])
    write_scan(Scan("s", "", "accuracy", {"model.m2": [1, 2, 3]}, mean, mean, {}), tmp_path / "runs")
    (entry,) = cli("list", "--json").json
    assert (entry["kind"], entry["state"], entry["simulated"]) == ("scan", "partial", True)
    assert entry["results"] == {"best": {"metric": "accuracy", "mean": 0.9}}


def test_a_missing_folder_is_named(cli):
    outcome = cli("list", "nowhere")
    assert outcome.status == 2
    assert "nowhere: no such folder" in outcome.err
