"""`parameters`: a procedure's keyword arguments, from the config."""

import functools
from pathlib import Path

import numpy as np
import pytest

import labelm
from labelm import InputError
from labelm.reports.axes import axis_label

pytestmark = pytest.mark.usefixtures("quick")

CODE = """
def scaled(bench, gain, top_k=1, Lines=()):
    Lines and Lines.append(0)
    return [gain, top_k, Lines]
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "mine.py").write_text(CODE)
    path = tmp_path / "mine.yaml"
    path.write_text("procedure: mine.py:scaled\nparameters: {gain: 0.5, Lines: [3]}\n")
    return path


def test_a_sweep_gives_each_run_its_value_and_the_list_finds_it(cli, config):
    runs = cli("run", config, "--over", "parameters.gain=1,2.5", "--json").json
    # The plan has called the function too, and its change of the list did not reach the run.
    assert [each["returned"] for each in runs] == [[1, 1, [3, 0]], [2.5, 1, [3, 0]]]
    (found,) = cli("list", "--where", "gain>2", "--where", "parameters.Lines=3", "--json").json
    assert found["name"] == "mine gain=2.5"
    assert found["settings"]["parameters.gain"] == 2.5


def test_a_replay_passes_the_stored_values_and_refuses_others(cli, config):
    (run,) = cli("run", config, "--set", "parameters.top_k=4", "--json").json
    config.unlink()
    (again,) = cli("replay", run["session"], "--json").json
    assert again["reproduced"]
    assert again["returned"][:2] == [0.5, 4]
    for change in ("parameters.gain=2", "parameters.new=2"):
        refused = cli("replay", run["session"], "--set", change)
        assert refused.status == 2
        assert change.partition("=")[0] in refused.err


def test_a_resume_passes_the_stored_values_and_refuses_others(tmp_path):
    stops = [KeyboardInterrupt]

    def stopping(bench, gain):
        if stops and not bench.planning:
            raise stops.pop()
        return gain

    with pytest.raises(KeyboardInterrupt):
        labelm.run({"parameters": {"gain": [np.int64(3)]}}, procedure=stopping, out=tmp_path)
    (path,) = tmp_path.glob("*.h5")
    with pytest.raises(InputError, match=r"parameters\.gain"):
        labelm.resume(path, {"parameters.gain": 4}, procedure=stopping)
    assert labelm.resume(path, procedure=stopping).summary["returned"] == [3]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("parameters={gian: 1}", "'gian'"),
        ("parameters=", "'gain'"),
        ("parameters.bench=1", "'bench'"),
        ("parameters.gain=.nan", "parameters.gain"),
        ("parameters.gain.inner=1", "gain"),
        ("parameters.top_k={a: 1}", "parameters.top_k"),
        ("parameters.top-k=1", "parameters.top-k"),
        ("parameters=[1]", "parameters"),
    ],
)
def test_the_plan_refuses_parameters_that_do_not_fit(cli, config, change, named):
    refused = cli("run", config, "--set", change)
    assert refused.status == 2
    assert named in refused.err
    assert not list(Path().glob("runs/*.h5"))


def test_parameters_need_a_procedure():
    with pytest.raises(InputError, match=r"parameters.*procedure"):
        labelm.plan({"task": {"dataset": "iris"}, "parameters": {"gain": 1}})


def test_a_decorator_may_fill_in_an_argument():
    def inner(bench, gain):
        assert gain == 2

    assert labelm.plan({}, procedure=functools.wraps(inner)(lambda bench: inner(bench, 2)))["settles"] == 0


def test_a_figure_takes_no_ending_of_a_parameter_for_a_unit():
    assert axis_label("parameters.top_k") == "top_k"
