"""`calibrate --trace`, on traces that are computed here from Bessel functions, and on two real ones."""

import numpy as np
import pytest
from scipy.special import jv

from lab import BANKNOTE
from labelm.config import BenchConfig
from labelm.errors import InputError
from labelm.optics.trace_fit import find_comb, fit_comb
from labelm.procedures.calibration.trace import fit_trace, trace_summary
from labelm.tables import read_spectrum

THZ = np.linspace(193.1, 193.8, 701)
NM = 299_792.458 / THZ
LINES = np.arange(-25, 26)
PLAIN = jv(LINES, 5.2) ** 2
FLATTENED = np.abs(jv(LINES, 9 + 0.8) + 1j * jv(LINES, 9 - 0.8)) ** 2 / 2


def milliwatts(shares, spacing_ghz=20.0):
    off_ghz = 1000 * (THZ[:, None] - 193.42) - spacing_ghz * LINES
    noise = np.random.default_rng(0).standard_normal((2, len(THZ)))
    return np.exp(-((off_ghz / 2) ** 2)) @ shares * (1 + 0.01 * noise[0]) + 1e-5 * np.exp(noise[1])


MW = milliwatts(PLAIN)
DBM = 10 * np.log10(MW)


def table(*columns, head="", between=","):
    return head + "".join(
        between.join(f"{cell:.9g}" for cell in row) + "\n" for row in zip(*columns, strict=True)
    )


YOKOGAWA = '70BCSV\n// AQ6370D //\n25\n"CTRWL",1550.0\n"RESLN",0.020\n"MEAS"\n\n"[TRACE DATA]"\n'
FILES = {
    "Yokogawa": table(NM, DBM, head=YOKOGAWA, between=", ").replace("\n", "\r\n"),
    "THz, falling": table(THZ[::-1], DBM[::-1]),
    "metres and watts": table(NM / 1e9, MW / 1000, between="\t"),
    "decimal commas": table(NM, DBM, head="Wellenlänge;Pegel\n", between=";").replace(".", ","),
    "an index, and both axes": table(range(len(NM)), NM, THZ * 1e12, MW * 500, head="n,nm,Hz,Power (uW)\n"),
    "dB above the floor": table(THZ * 1000, DBM + 70, head="# saved today\nGHz level_dB\n", between=" "),
}


@pytest.mark.parametrize("name", FILES)
def test_a_trace_reads_the_same_however_it_is_saved(tmp_path, name):
    (tmp_path / "t.csv").write_bytes(FILES[name].encode())
    frequency_thz, power = read_spectrum(tmp_path / "t.csv")
    assert frequency_thz == pytest.approx(THZ, abs=1e-5)
    assert power / power.max() == pytest.approx(MW / MW.max(), rel=1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table(NM, DBM + 70), "may be in dB, or linear"),
        (table(NM, DBM, DBM - 3), "column 2 and column 3 may each be the level"),
        (table(THZ - 193.42, DBM), "wavelengths or frequencies"),
        (table(NM[295:305], DBM[295:305]), "10 points"),
        (table(NM, DBM, head=YOKOGAWA) + "1500,oops\n" + table(NM - 60, DBM), "line 710"),
    ],
    ids=["unit", "two traces", "offsets", "few points", "a bad cell"],
)
def test_a_file_that_is_in_doubt_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_spectrum(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "power",
    [milliwatts(LINES == 0), milliwatts(0 * LINES), 1 + 0.1 * np.sin(THZ * 300), np.ones(len(THZ))],
    ids=["one line", "noise", "ripple", "flat"],
)
def test_a_trace_with_no_comb_has_none(power):
    assert find_comb(THZ, power) is None


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        (FLATTENED, {"m1": 9, "im_swing_rad": 1.6, "unmodulated": 0}),
        (0.8 * PLAIN + 0.2 * (LINES == 0), {"m1": 5.2, "im_swing_rad": 0, "unmodulated": 0.2}),
    ],
)
def test_the_first_modulator_is_found_with_only_the_effects_that_it_has(shares, expected):
    fit = fit_comb(find_comb(THZ, milliwatts(shares)))
    assert {name: fit.values[name] for name in expected} == pytest.approx(expected, rel=0.04)
    assert (fit.comb.grid.laser_ghz, fit.comb.grid.spacing_ghz) == pytest.approx((193_420, 20), abs=0.1)
    assert fit.misfit < 0.02


def test_the_command_needs_no_address_and_draws_the_fit(cli, tmp_path):
    (tmp_path / "b.yaml").write_text("rf: {driver: scpi, resource: '', frequency_ghz: 17}\n")
    (tmp_path / "t.csv").write_text(table(NM, DBM))
    (found,) = cli("calibrate", "b.yaml", "--trace", "t.csv", "--json").json
    assert found["model"]["m1"] == pytest.approx(5.2, rel=0.01) and found["misfit"] < 0.02
    assert any("rf.frequency_ghz, 17" in line for line in found["findings"])
    assert (tmp_path / found["figure"]).read_bytes().startswith(b"\x89PNG")
    assert "--write" in cli("calibrate", "b.yaml").err
    assert "--write" in cli("calibrate", "b.yaml", "--trace", "t.csv", "--write", "new.yaml").err


def test_a_comb_that_no_modulator_makes_gives_its_lines_and_no_parameter(tmp_path):
    shares = np.random.default_rng(0).uniform(0.2, 1, len(LINES)) * (np.abs(LINES) < 12)
    (tmp_path / "t.csv").write_text(table(NM, milliwatts(shares)))
    found = trace_summary(fit_trace(tmp_path / "t.csv"), BenchConfig())
    assert (found["model"], found["uncertainty"]) == ({}, {}) and "laser_thz" not in found
    assert list(found["line_power"].values()) == pytest.approx(shares[shares > 0] / shares.sum(), rel=0.03)


def test_a_comb_of_more_lines_than_the_model_has_is_refused(tmp_path):
    frequency_thz = np.linspace(192, 195, 3001)
    power = 1e-5 + np.cos(np.pi * frequency_thz / 0.012) ** 20
    (tmp_path / "t.csv").write_text(table(frequency_thz, 10 * np.log10(power), head="THz,dBm\n"))
    with pytest.raises(InputError, match=r"t\.csv: its comb has 2\d\d lines"):
        fit_trace(tmp_path / "t.csv")


@pytest.mark.skipif(not BANKNOTE.with_name("osa-comb.csv").exists(), reason="the real traces are not at hand")
def test_a_real_comb_is_fitted_and_real_broadband_light_is_refused():
    assert fit_trace(BANKNOTE.with_name("osa-comb.csv")).misfit < 0.05
    with pytest.raises(InputError, match="no comb"):
        fit_trace(BANKNOTE.with_name("osa-no-comb.csv"))
