"""An amplifier under `instruments:`, which writes all that it is told to a file."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import labelm
from lab import emulator, write_config
from labelm.errors import InputError, LabelmError
from labelm.session import Session

DRIVER = """
from labelm_drivers import Identity, Instrument

class Amplifier(Instrument):
    def __init__(self, *, address: str):
        self._address = address
        self._current_ma = 0
        self._has_failed = False

    def connect(self):
        return Identity("Lab", "EDFA", "7")

    def close(self):
        pass

    def settings(self):
        return {"band": "C"}

    def current_ma(self, value):
        self._write(f"current {value}")
        self._current_ma = value

    @property
    def output_dbm(self):
        if not self._has_failed:
            self._has_failed = True
            self._current_ma = 0  # it has restarted
            raise OSError("no reply")
        self._write("asked")
        return self._current_ma / 10

    def make_safe(self):
        self._write("safe")

    def _write(self, line):
        with open(self._address, "a") as file:
            print(line, file=file)
"""


@pytest.fixture
def told(tmp_path, monkeypatch):
    """Gives what the amplifier was told since the last call. `bench.yaml` names it, beside an emulator."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lab_amplifier.py").write_text(DRIVER)
    diary = tmp_path / "told.txt"
    diary.touch()
    edfa = {"driver": "lab_amplifier:Amplifier", "address": str(diary), "set_at_start": {"current_ma": 50}}

    def lines():
        found = diary.read_text().splitlines()
        diary.write_text("")
        return found

    with emulator() as bench:
        write_config(tmp_path / "bench.yaml", bench.bench | {"instruments": {"edfa": edfa}})
        lines.room = bench.twins.light.room
        yield lines
    sys.modules.pop("lab_amplifier", None)


def sweep(currents_ma=(80, 100, 120), stop_at=None, room=None):
    def procedure(bench):
        outputs_dbm = []
        for current_ma in currents_ma:
            bench.set("edfa", "current_ma", current_ma)
            if room and not bench.planning:  # as the amplifier would
                room.brightness = current_ma / 120
            if current_ma == stop_at and not bench.planning:
                raise KeyboardInterrupt
            outputs_dbm.append(bench.ask("edfa", "output_dbm", simulated=-1))
            bench.read()
        return {"outputs_dbm": outputs_dbm}

    return procedure


def test_values_are_logged_resumed_and_replayed(told):
    with pytest.raises((KeyboardInterrupt, LabelmError)):
        labelm.run({"bench": "bench.yaml"}, procedure=sweep(stop_at=120, room=told.room))
    sent_again = ["current 80", "current 80"]
    assert told() == ["current 50", *sent_again, "asked", "current 100", "asked", "current 120", "safe"]
    (path,) = Path("runs").glob("*.h5")
    assert labelm.replay(path, procedure=sweep()).summary["complete"] is False

    results = labelm.resume(path, procedure=sweep())
    assert told() == ["current 120", "current 120", "asked", "safe"]
    assert results.summary["returned"] == {"outputs_dbm": [8, 10, 12]}
    assert results.summary["events"] == {"stop": 1, "retry": 2}
    assert results.tables["calls"]["value"].tolist() == [80, 8, 100, 10, 120, 12]

    assert labelm.replay(path, procedure=sweep()).summary["reproduced"]
    with pytest.raises(LabelmError, match=r"recorded as set edfa\.current_ma to 100, and is now"):
        labelm.replay(path, procedure=sweep((80, 90)))
    with pytest.raises(LabelmError, match=r"is now ask edfa\.current_ma"):
        labelm.replay(path, procedure=lambda bench: bench.ask("edfa", "current_ma"))
    assert told() == []


def test_no_run_of_a_queue_starts_with_what_an_earlier_one_has_set(told, cli):
    Path("steps.py").write_text(
        "def current(bench):\n    bench.ask('edfa', 'output_dbm')\n    bench.set('edfa', 'current_ma', 120)\n"
        "def gain(bench):\n    bench.set('edfa', 'gain_db', 20)\n"
    )
    for name in ("current", "gain"):
        write_config(Path(f"{name}.yaml"), {"procedure": f"steps.py:{name}", "bench": "bench.yaml"})
    assert "Add gain_db to instruments.edfa.set_at_start" in cli("run", "gain.yaml", "current.yaml").err
    assert told() == []
    summaries = cli("run", "current.yaml", "--over", "seed=1,2", "--json").json
    assert [labelm.load(each["session"]).tables["calls"]["value"][0] for each in summaries] == [5, 5]


def test_a_dry_run_does_not_even_import_the_driver(told):
    results = labelm.run({"bench": "bench.yaml"}, procedure=sweep(), dry_run=True)
    assert results.summary["returned"] == {"outputs_dbm": [-1, -1, -1]}
    assert "lab_amplifier" not in sys.modules


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (("laser", "power", 1), "It has edfa"),
        (("edfa", "_address", "x"), "no name of a value"),
        (("edfa", "current_ma", float("nan")), "cannot be set to nan"),
        (("edfa", "current_ma", object()), "Only a number"),
        (("edfa", "current_ma", "x" * 600), "too long"),
    ],
)
def test_a_bad_call_is_refused_before_anything_is_touched(told, call, words):
    with pytest.raises(InputError, match=words):
        labelm.run({"bench": "bench.yaml"}, procedure=lambda bench: bench.set(*call))
    assert told() == []


def test_a_value_that_is_rounded_otherwise_is_still_replayed(told):
    def setting(current_ma):
        return lambda bench: bench.set("edfa", "current_ma", current_ma)

    path = labelm.run({"bench": "bench.yaml"}, procedure=setting(0.3), dry_run=True).path
    assert labelm.replay(path, procedure=setting(0.1 + 0.2)).summary["reproduced"]
    with pytest.raises(LabelmError, match=r"to 0\.31"):
        labelm.replay(path, procedure=setting(0.31))


def test_a_procedure_that_waits_for_a_value_is_refused_as_it_is_planned(told, monkeypatch):
    def wait(bench):
        while not bench.ask("edfa", "output_dbm") > 5:
            pass

    monkeypatch.setattr("labelm.limits.INSTRUMENT_CALLS", 20)
    with pytest.raises(InputError, match=r"20 times.*simulated="):
        labelm.run({"bench": "bench.yaml"}, procedure=wait)
    assert told() == []


def test_a_misspelt_name_stops_the_run_and_a_stranger_s_driver_is_not_loaded(told, tmp_path, monkeypatch):
    def misspelt(bench):
        bench.set("edfa", "curent_ma", 1)

    with pytest.raises(LabelmError, match="Amplifier has no curent_ma"):
        labelm.run({"bench": "bench.yaml"}, procedure=misspelt)
    assert told() == ["current 50", "safe"]
    (path,) = Path("runs").glob("*.h5")
    (tmp_path / "elsewhere").mkdir()
    copy = shutil.copy(path, tmp_path / "elsewhere")
    monkeypatch.chdir(tmp_path / "elsewhere")
    with pytest.raises(InputError, match=r"code outside this folder: bench\.instruments\.edfa\.driver"):
        labelm.resume(Path(copy).resolve(), procedure=misspelt)


def test_it_is_identified_and_made_safe(told):
    labelm.bench("bench.yaml").close()
    assert told() == ["current 50", "safe"]
    (path,) = Path("runs").glob("*.h5")
    stored = json.loads(Session.read(path).sittings[0].instruments)["instruments.edfa"]
    assert (stored["identity"]["serial"], stored["settings"]) == ("7", {"band": "C"})
