from pathlib import Path

import numpy as np
import pytest

from lab import DIGITAL, emulator, opened, plan, run
from labelm.config import BenchConfig, load_bench, override
from labelm.config.schema import bench_schema
from labelm.errors import InputError
from labelm.lifecycle import plan_calibration
from labelm.optics import LINES, NODES
from labelm.procedures.calibration import write_bench_file
from labelm.studies.twin_layer import twin_layer

OPEN_FIELDS = np.ones((1, len(LINES)))


def bench(settings):
    return load_bench(None, settings).bench


def test_the_twins_are_the_model_but_for_the_keys_of_twin():
    believed = {"model.m1": 5, "model.m2": 1, "model.readout_filter.block_db": 40}
    differing = bench(believed | {"twin.m1": 7.87, "twin.readout_filter.ripple_db": 0.3})
    same = bench(believed | {"model.m1": 7.87, "model.readout_filter.ripple_db": 0.3})
    assert np.array_equal(twin_layer(differing, 0, OPEN_FIELDS), twin_layer(same, 0, OPEN_FIELDS))
    assert differing.expected.parameters == bench(believed).expected.parameters


def test_a_twin_is_stored_as_its_differences_even_at_their_defaults():
    config = override(load_bench(None, ["twin.m1=7.87"]), ["model.m1=3", "model.m2=1"])
    assert config.bench.model_dump(mode="json", exclude_defaults=True)["twin"] == {"m1": 7.87}
    truth = config.bench.as_simulated().model
    assert (truth.m1, truth.m2) == (7.87, 1)
    assert bench({"twin": None}).twin == BenchConfig().twin
    assert "default" not in bench_schema()["$defs"]["TwinConfig"]["properties"]["m1"]


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("twin.m1=99", "twin.m1 is 99"),
        ("twin.epsilom=0", "Did you mean epsilon"),
        ("twin.input_filter.width_ghz=wide", "twin.input_filter.width_ghz is 'wide'"),
        ("twin.gains=[1]", "twin.gains has 1 entry for 2 ports"),
        ("twin.at_power_dbm=-60", "twin.at_power_dbm is far below"),
    ],
)
def test_a_twin_is_checked_like_a_model(setting, complaint):
    with pytest.raises(InputError, match=complaint):
        bench([setting])


def test_a_run_has_to_find_out_what_the_twin_is(tmp_path):
    quick = DIGITAL | {"task.rows": 12, "training.repartitions": 1}
    told, untold = (opened(run(plan("iris", quick | {key: 3}), tmp_path)) for key in ("model.m1", "twin.m1"))
    assert untold.log.done["survey"] > told.log.done["survey"]
    was_read = np.isin(NODES, untold.contents["hidden/line"])
    assert told.contents["hidden/power"][:, ~was_read].max() < 1e-4
    assert untold.contents["hidden/power"] == pytest.approx(
        told.contents["hidden/power"][:, was_read], abs=0.003
    )


def test_an_emulators_bench_file_keeps_truth_and_belief_apart():
    with emulator({"twin.m1": 3}) as emulated:
        assert (emulated.bench["model"]["m1"], emulated.bench["twin"]) == (7.87, {"m1": 3})


def test_a_simulated_calibration_keeps_the_bench_that_it_met(tmp_path):
    settings = {"seed": 4, "model.room": "ordinary", "twin.m1": 6, "twin.laser_offset_ghz": 30}
    config = load_bench(None, settings | {"twin.input_filter.reversed_phase": True})
    summary = run(plan_calibration(config, Path("b.yaml")), tmp_path)
    write_bench_file(opened(summary), tmp_path / "b.yaml")
    after = load_bench(tmp_path / "b.yaml").bench
    assert after.model.m1 == pytest.approx(6, rel=0.02)
    truth = after.as_simulated().model
    assert after.laser_thz * 1000 + truth.laser_offset_ghz == pytest.approx(193_444.5, abs=1e-5)
    pinned = {"laser_offset_ghz", "at_power_dbm", "ripple_seed", "calibrated", "knows_phase"}
    changed = dict.fromkeys(pinned, True) | {"input_filter": {"settle_ms"}, "readout_filter": {"settle_ms"}}
    assert truth.model_dump(exclude=changed) == config.bench.as_simulated().model.model_dump(exclude=changed)
    assert (truth.ripple_seed, truth.at_power_dbm, truth.input_filter.settle_ms) == (4, -5, 500)
