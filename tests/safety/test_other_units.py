"""An address that comes to lead to another unit, and how an unconfirmed safe state is made known."""

from pathlib import Path

import pytest

import labelm
from lab import Saboteur, carry_on, emulator, is_safe, stepping, write_config
from labelm.cli.notify import Notifier
from labelm.emulator import Faults, Once
from labelm.errors import UNSAFE
from labelm.safety import safe_state
from labelm.safety.units import Units
from labelm.safety.worker import Worker
from labelm_drivers import HttpWaveShaper, Identity, Instrument, InstrumentError, ScpiGenerator
from labelm_drivers.errors import OtherUnitError
from web import Never, client


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(safe_state, "retry_pause_s", lambda failures: 0)


def test_another_generator_is_only_asked_who_it_is():
    with emulator() as bench, ScpiGenerator(resource=bench.bench["rf"]["resource"], max_power_dbm=0) as rf:
        rf.switch_on(17, -5)
        bench._generator._commands[0] = bench._generator._commands[0][0], lambda: "Acme,G1,OTHER,emulated"
        rf._scpi.link.close()
        before = len(bench.rf_commands)
        with pytest.raises(OtherUnitError, match="OTHER"):
            rf.switch_off()
        assert set(bench.rf_commands[before:]) == {"*IDN?"}


def test_another_filter_gets_no_profile_over_a_new_connection(monkeypatch):
    with emulator() as bench, HttpWaveShaper(address=bench.bench["input_filter"]["address"]) as shaper:
        bench.faults = Faults(once=[Once("dropped-link", role="input_filter")])
        with pytest.raises(InstrumentError):
            shaper.block()
        shaper._connection.port = int(bench.bench["readout_filter"]["address"].rpartition(":")[2])
        loaded = []
        monkeypatch.setattr(bench.twins.readout_filter, "load", loaded.append)
        for _ in range(2):
            with pytest.raises(OtherUnitError):
                shaper.block()
        assert loaded == []


class Amplifier(Instrument):
    """A lab's own driver, which knows nothing of units that change places."""

    def __init__(self, serials):
        self.serials = iter(serials)
        self.told = []

    def connect(self):
        self.serial = next(self.serials, None)
        if self.serial is None:
            raise OSError("silent")
        return Identity("lab", "EDFA", self.serial)

    def close(self):
        pass

    def make_safe(self):
        self.told.append(self.serial)


@pytest.mark.parametrize(
    ("serials", "told", "is_confirmed"),
    [
        (["ours"], ["ours"], True),
        (["other"], [], False),
        (["other", "ours"], ["ours"], True),
        ([], [None] * 3, False),
    ],
)
def test_any_instrument_is_made_safe_only_while_no_other_unit_has_its_address(serials, told, is_confirmed):
    amplifier = Amplifier(serials)
    units = Units({"edfa": amplifier})
    units.expect("edfa", Identity("lab", "EDFA", "ours"))
    danger = safe_state.make_safe({"edfa": Worker()}, units, 3, print)
    assert amplifier.told == told
    assert (danger is None) == is_confirmed


@pytest.fixture
def messages(monkeypatch):
    sent = []
    monkeypatch.setattr(Notifier, "_send", lambda self, title, lines: sent.append([title, *lines]))
    return sent


def refuse(generator):
    raise InstrumentError("the RF output is still on")


def config(bench, folder):
    small = {"task": {"dataset": "iris", "rows": 10}, "training": {"repartitions": 1}}
    return write_config(folder / "c.yaml", small | {"readout": {"modes": "digital"}, "bench": bench.bench})


@pytest.mark.with_report
def test_a_danger_comes_first_everywhere_until_a_resume_confirms_the_safe_state(tmp_path, cli, messages):
    def press_ctrl_c():
        patch.setattr(ScpiGenerator, "switch_off", refuse)
        raise KeyboardInterrupt

    with emulator() as bench:
        with pytest.MonkeyPatch.context() as patch, stepping(Saboteur(5, press_ctrl_c)):
            (summary,) = cli("run", config(bench, tmp_path), "--json").json
        assert summary["safe"] is False
        title, first, *_ = messages[0]
        assert title.startswith(UNSAFE)
        assert "the RF may still be ON" in first
        assert cli("list").out.startswith(UNSAFE)
        report = Path(summary["report"]).read_text(encoding="utf-8")
        assert report.index(UNSAFE) < report.index("<h1>")
        page = client(tmp_path / "runs", Never).get("/api/live").json
        assert page["dangers"][0]["text"].startswith(UNSAFE)
        assert page["run"]["alarm"]["title"] == UNSAFE

        assert carry_on(summary["session"])["safe"] is True
        assert is_safe(bench)
    assert UNSAFE not in cli("list").out


def test_the_last_session_of_a_queue_records_the_danger(tmp_path, cli, messages, monkeypatch):
    monkeypatch.setattr(ScpiGenerator, "switch_off", refuse)
    with emulator() as bench:
        Path("p.py").write_text("def look(bench):\n    bench.read()\n")
        write_config(Path("p.yaml"), {"procedure": "p.py:look", "bench": bench.bench})
        outcome = cli("run", "p.yaml", "--over", "seed=1,2", "--json")
    assert outcome.status == 1
    assert [(each["complete"], each["safe"]) for each in outcome.json] == [(True, True), (True, False)]
    assert [labelm.load(each["session"]).summary["safe"] for each in outcome.json] == [True, False]
    assert messages[0][0].startswith(UNSAFE)


def test_a_connection_that_fails_before_any_session_sends_the_danger(tmp_path, cli, messages, monkeypatch):
    monkeypatch.setattr(ScpiGenerator, "connect", refuse)
    with emulator() as bench:
        assert cli("run", config(bench, tmp_path)).status == 1
    assert messages[0][0].startswith(UNSAFE)
