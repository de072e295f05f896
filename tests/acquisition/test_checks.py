import pytest

from lab import emulator, opened, write_config
from labelm.acquisition import Observer
from labelm.config import load_bench
from labelm.lifecycle.inspection import inspecting


@pytest.mark.parametrize(
    ("settings", "check"),
    [
        (["model.gains=[0,0]"], "light"),
        (["model.gains=[20,0]"], "light"),
        (["model.readout_filter.settle_ms=2000"], "settling"),
        (["model.readout_filter.settle_ms=600"], "settling"),
        (["model.input_filter.settle_ms=540"], "settling"),
        (["model.gains=[60,20]"], "linearity"),
        (["model.m1=0"], "comb"),
        (["model.laser_offset_ghz=8"], "input_filter grid"),
        (["model.readout_filter.offset_ghz=-7"], "readout_filter grid"),
    ],
)
def test_each_fault_of_the_bench_fails_its_own_check(cli, tmp_path, settings, check):
    bench = write_config(tmp_path / "b.yaml", {"model": {}})
    if settings == ["model.m1=0"]:  # the bench file must still expect a comb
        with emulator({"model.m1": 0}) as served:
            outcome = cli("check", write_config(bench, served.bench | {"model": {}}), "--json")
    else:
        outcome = cli("check", bench, "--json", *(f"--set={each}" for each in settings))
    assert outcome.status == 1
    assert [each["name"] for each in outcome.json[0]["checks"] if not each["passed"]] == [check]


@pytest.mark.parametrize(
    "setting", ["model.ideal=true", "model.readout_filter.offset_ghz=2.5", "model.m2=0", "model.theta_rad=3"]
)
def test_a_working_bench_passes(cli, tmp_path, setting):
    outcome = cli("check", write_config(tmp_path / "b.yaml", {"model": {}}), "--json", "--set", setting)
    assert (outcome.status, outcome.json[0]["passed"]) == (0, True)
    assert sum(outcome.json[0]["spectrum"]) == pytest.approx(0.97, abs=0.06)  # a notch loses a little


@pytest.mark.parametrize("offset_ghz", [17, -68])
def test_a_laser_that_is_whole_lines_off_is_warned_of(cli, tmp_path, offset_ghz):
    bench = write_config(tmp_path / "b.yaml", {"model": {"laser_offset_ghz": offset_ghz}})
    outcome = cli("check", bench)
    assert outcome.status == 0
    assert f"??  centre: the comb's centre is {offset_ghz:+} GHz" in outcome.out


def test_check_says_when_the_filters_input_limit_goes_unchecked(cli, tmp_path):
    bench = write_config(tmp_path / "b.yaml", {"model": {}})
    assert "input limit: UNCHECKED" in cli("check", bench).out
    assert "UNCHECKED" not in cli("check", bench, "--set", "laser_power_dbm=10").out


def test_once_the_bench_is_checked_the_plan_includes_the_upload_time(cli, tmp_path):
    with emulator(upload_s=0.02) as bench:
        path = write_config(tmp_path / "c.yaml", {"task": {"dataset": "iris"}, "bench": bench.bench})
        (before,) = cli("plan", path, "--json").json
        assert cli("check", path).status == 0
    (after,) = cli("plan", path, "--json").json
    assert (before["includes_uploads"], after["includes_uploads"]) == (False, True)
    assert after["bench_seconds"] - before["bench_seconds"] > 0.02 * (after["settles"] - 5)


def test_a_second_modulator_without_rf_is_found(cli, tmp_path):
    with emulator({"model.m2": 0}) as bench:
        outcome = cli("check", write_config(tmp_path / "b.yaml", bench.bench | {"model": {}}))
    assert "failed its mixing check" in outcome.err


def test_swapped_photodiodes_and_swapped_filters_are_named(cli, tmp_path):
    with emulator() as bench:
        path = write_config(tmp_path / "b.yaml", bench.bench)
        assert cli("check", path).status == 0
        assert "photodiodes are swapped" in cli("check", path, "--set", "photodiodes.channels=[102,101]").err
        swapped = {
            "input_filter": bench.bench["readout_filter"],
            "readout_filter": bench.bench["input_filter"],
        }
        for block in swapped.values():
            block.pop("ports", None)
        assert "filters seem to be swapped" in cli("check", write_config(path, bench.bench | swapped)).err


def test_every_instrument_that_fails_is_listed_at_once_and_not_taken_for_safe(cli, tmp_path):
    with emulator() as gone:
        pass
    with emulator() as bench:
        half = bench.bench | {role: gone.bench[role] for role in ("rf", "readout_filter")}
        outcome = cli("check", write_config(tmp_path / "b.yaml", half))
    assert outcome.status == 1
    warning, listed = outcome.err.split("Not every instrument answers.\n")
    assert "MAY NOT BE SAFE. See to it by hand:\n  the RF may still be ON" in warning
    assert {line.split(":")[0].strip(): "FAILED" in line for line in listed.splitlines()} == {
        "rf": True, "input_filter": False, "readout_filter": True, "photodiodes": False
    }  # fmt: skip


def test_monitor_shows_a_line_its_headroom_and_a_sweep(cli, tmp_path):
    bench = write_config(tmp_path / "b.yaml", {"model": {"m1": 0, "m2": 0, "laser_drift": 0}})
    (held,) = cli("monitor", bench, "--json", "--count", 1, "--line", 0, "--port", 2).json
    assert held["reading"] == pytest.approx([0.004, 1.7], rel=0.08, abs=1e-3)
    assert held["headroom_db"][1] == pytest.approx(4.7, abs=0.4)
    spectrum = cli("monitor", bench, "--json", "--count", 16, "--sweep").json[-1]["spectrum"]
    assert spectrum.index(max(spectrum)) == 15


def test_check_never_says_that_a_generator_set_by_hand_is_off(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with emulator() as bench:
        bench.twins.rf.switch_on(16.9686, -5)
        manual = {"rf": {"driver": "manual", "power_dbm": -5, "max_power_dbm": 0}}
        outcome = cli("check", write_config(tmp_path / "b.yaml", bench.bench | manual))
    assert outcome.out.endswith("THE RF IS YOURS TO SWITCH OFF.\n")


def test_a_bench_is_locked_however_its_host_is_spelled(cli, tmp_path):
    with emulator() as bench:
        path = write_config(tmp_path / "b.yaml", bench.bench)
        with inspecting(load_bench(path), Observer(), dry_run=False):
            path.write_text(path.read_text().replace("127.0.0.1", "localhost"))
            assert "in use by another labelm process" in cli("check", path).err


def test_the_emulator_is_known_as_simulated_whatever_the_bench_file_says(cli, tmp_path):
    with emulator() as bench:
        config = {"task": {"dataset": "iris", "rows": 10}, "bench": bench.bench | {"emulated": False}}
        path = write_config(tmp_path / "c.yaml", config)
        (checked,), (ran,) = cli("check", path, "--json").json, cli("run", path, "--json").json
    assert (checked["simulated"], ran["simulated"], opened(ran).simulated) == (True, True, True)
    assert ran["session"].endswith("-simulated.h5")
