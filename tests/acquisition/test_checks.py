import numpy as np
import pytest
from other_bench import using
from other_properties import BEYOND_THE_MODEL

from lab import DIGITAL, Interrupter, emulator, plan, run, write_config
from labelm.acquisition import FailedCheckError, Observer
from labelm.acquisition.checks import wiring_findings
from labelm.acquisition.mending import to_mend
from labelm.config import load_bench
from labelm.errors import LabelmError
from labelm.lifecycle.inspection import inspecting
from labelm.session import Session


def checked(*settings):
    with inspecting(load_bench(None, settings), Observer(), dry_run=True) as inspection:
        return inspection.check()


@pytest.mark.parametrize(
    ("setting", "check"),
    [
        ("model.gains=[0,0]", "light"),
        ("model.gains=[20,0]", "light"),
        ("model.readout_filter.settle_ms=2000", "settling"),
        ("model.readout_filter.settle_ms=600", "settling"),
        ("model.input_filter.settle_ms=540", "settling"),
        ("model.gains=[60,20]", "linearity"),
        ("twin.m1=0", "comb"),
        ("twin.m2=0", "mixing"),
        ("model.laser_offset_ghz=8", "input_filter grid"),
        ("model.readout_filter.offset_ghz=-7", "readout_filter grid"),
    ],
)
def test_each_fault_of_the_bench_fails_its_own_check(setting, check):
    with pytest.raises(FailedCheckError, match=f"failed its {check} check") as refusal:
        checked(setting)
    assert [each.name for each in refusal.value.findings if not each.passed] == [check]


@pytest.mark.parametrize(
    "setting", ["model.ideal=true", "model.readout_filter.offset_ghz=2.5", "model.m2=0", "model.theta_rad=3"]
)
def test_a_working_bench_passes_with_nothing_to_mend(setting):
    found = checked(setting, "laser_power_dbm=10")
    assert (found.mends, [each for each in found.findings if each.is_warning]) == ([], [])
    assert found.spectrum.sum() == pytest.approx(0.97, abs=0.06)  # a notch loses a little


def test_check_says_what_to_mend_worst_first_and_refuses_no_shallow_modulator(cli, tmp_path):
    twin = {"m2": 0.7, "weak_axis": 0.3, "theta_rad": 1.5}
    outcome = cli("check", write_config(tmp_path / "b.yaml", {"twin": twin}), "--json")
    (found,) = outcome.json
    assert (outcome.status, found["passed"]) == (0, True)
    second, polarisation, phase = (f"{mend['knob']}: {mend['text']}" for mend in found["mend"])
    assert "second modulator" in second and " dB more RF" in second
    assert polarisation.startswith("polarisation") and phase.startswith("phase shifter")
    assert "The bench works" not in outcome.err
    assert "??  input limit: UNCHECKED" in outcome.err


def test_a_kerr_fibre_mixes():
    with using(BEYOND_THE_MODEL["Kerr fibre"]):
        (mixing,) = (each for each in checked().findings if each.name == "mixing")
    assert "combine" in mixing.text


@pytest.mark.parametrize(
    ("seen", "settings", "words"),
    [
        ({"m1": 7.87 / 2, "weak_axis": 0}, {}, "6.0 dB more RF"),
        ({"m1": 7.87 / 2}, {}, "turn the polarisation"),
        ({"m2": 2.18 * 2}, {}, "6.0 dB less RF"),
        ({"m2": 0.7}, {}, "22% of the light is mixed"),
        ({"m2": 0.7}, {"model.m2": 0.7, "model.calibrated": True}, "9.9 dB more RF"),
        ({"m2": 0.0, "theta_rad": 2}, {}, "amplifier and cable"),
        ({"m2": 0.7}, {"model.m2": 0.7}, None),
        ({"m2": 0.0}, {"model.m2": 0}, None),
        ({"theta_rad": 6.2}, {}, None),
        ({"m1": 7.87 / 2}, {"model.at_power_dbm": -5, "rf.power_dbm": -11}, None),
    ],
)
def test_advice_follows_from_what_was_seen_and_what_is_meant(seen, settings, words):
    texts = [mend.text for mend in to_mend(seen, load_bench(None, settings).bench)]
    assert [words in text for text in texts] == ([True] if words else [])


def test_a_laser_that_is_whole_lines_off_is_warned_of():
    (centre,) = (each for each in checked("model.laser_offset_ghz=-17").findings if each.name == "centre")
    assert centre.is_warning and "is -17 GHz" in centre.text


def test_a_filter_that_is_a_little_late_is_warned_of():
    findings = checked("model.readout_filter.settle_ms=507", "laser_power_dbm=10").findings
    assert [each.name for each in findings if each.is_warning] == ["settling"]


def test_two_photodiodes_on_one_port_are_named():
    light = np.array([[1.0, 0.9], [0.0, 0.0]])
    *_, ports = wiring_findings(load_bench(None).bench, light, np.full(2, 1e-4))
    assert not ports.passed and "ports [1, 1]" in ports.text and "swapped" not in ports.text


def test_a_check_knows_the_emulator_as_simulated_and_gives_the_plan_its_upload_time(cli, tmp_path):
    with emulator(upload_s=0.002) as bench:
        config = {"task": {"dataset": "iris", "rows": 10}, "bench": bench.bench | {"emulated": False}}
        path = write_config(tmp_path / "c.yaml", config)
        (before,) = cli("plan", path, "--json").json
        (found,) = cli("check", path, "--json").json
    assert (found["simulated"], found["passed"]) == (True, True)
    (after,) = cli("plan", path, "--json").json
    assert (before["includes_uploads"], after["includes_uploads"]) == (False, True)
    assert after["bench_seconds"] - before["bench_seconds"] > 0.002 * (after["settles"] - 5)


def test_swapped_photodiodes_and_swapped_filters_are_named(cli, tmp_path):
    with emulator() as bench:
        path = write_config(tmp_path / "b.yaml", bench.bench)
        outcome = cli("check", path, "--json", "--set", "photodiodes.channels=[102,101]")
        assert (outcome.status, outcome.json[0]["checks"][-1]["passed"]) == (1, False)
        assert "photodiodes are swapped" in outcome.err
        swapped = {
            "input_filter": bench.bench["readout_filter"],
            "readout_filter": bench.bench["input_filter"],
        }
        for block in swapped.values():
            block.pop("ports", None)
        assert "filters seem to be swapped" in cli("check", write_config(path, bench.bench | swapped)).err


def test_filters_that_cannot_serve_are_refused_before_the_rf_goes_on(cli, tmp_path):
    with emulator() as bench:
        path = write_config(tmp_path / "b.yaml", bench.bench)
        other_name = bench.bench["readout_filter"]["address"].replace("127.0.0.1", "localhost")
        one_unit = f"input_filter.address={other_name}"
        assert "the same unit" in cli("check", path, "--set", one_unit).err
        assert "laser_thz at 191.4," in cli("check", path, "--set", "laser_thz=191.4").err
        assert "OUTP:STAT 1" not in bench.rf_commands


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


def test_a_run_knows_the_emulator_as_simulated_whatever_the_bench_file_says(tmp_path):
    with emulator() as bench:
        path = write_config(tmp_path / "b.yaml", bench.bench | {"emulated": False})
        planned = plan("iris", {"bench": str(path), "task.rows": 10} | DIGITAL)
        with pytest.raises(LabelmError, match="Interrupted"):
            run(planned, tmp_path, Interrupter(1))
    (stored,) = tmp_path.glob("*.h5")
    assert stored.name.endswith("-simulated.h5") and Session.read(stored).simulated
