"""What a procedure may hand to the bench."""

import numpy as np
import pytest

import labelm
from labelm.errors import InputError


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with labelm.bench(out=tmp_path_factory.mktemp("by hand")) as opened:
        yield opened


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda bench: bench.read(port=1.5), "port"),
        (lambda bench: bench.read({40: 3}), "attenuation_db names line 40"),
        (lambda bench: bench.read(0, {0.5: 3}), r"phase_rad names line 0\.5"),
        (lambda bench: bench.read(name="reference"), "'reference' is taken"),
        (lambda bench: bench.store("words", "text"), "words: only a number"),
        (lambda bench: bench.task, "task"),
        (lambda bench: bench.measure_spread("noise", [bench.setting()], 0), "readings is 0"),
        (lambda bench: bench.measure_spread("noise", [bench.setting()], -1), "readings is -1"),
        (lambda bench: bench.measure_spread("noise", [bench.setting()], 2.5), r"readings is 2\.5"),
        (lambda bench: bench.measure_spread("noise", [bench.setting()], 10**9), "readings is 1000000000"),
    ],
)
def test_a_bad_argument_is_named_and_costs_no_step(bench, call, words):
    log = bench._station.session.log
    steps = len(log)
    with pytest.raises(InputError, match=words):
        call(bench)
    assert len(log) == steps


def test_the_spread_of_many_readings_is_the_photodiodes_noise(bench):
    mean, spread = bench.measure_spread("noise", [bench.setting()], np.int64(200))
    assert spread[0, 0] / mean[0, 0] == pytest.approx(bench.config.bench.model.noise_relative, rel=0.25)
    assert bench.simulated


def test_a_long_plan_says_so_and_an_empty_list_is_no_error(tmp_path, monkeypatch, caplog):
    def procedure(bench):
        bench.read()
        return {"measurements": len(bench.measure("none", []).shares)}

    monkeypatch.setattr("labelm.acquisition.rehearsal._PATIENCE_S", -1.0)
    results = labelm.run({}, procedure=procedure, out=tmp_path)
    assert results.summary["returned"] == {"measurements": 0}
    assert "Still planning" in caplog.text
