import io
import sys

import pytest

from labelm_drivers import ManualGenerator, UnsafeSettingError


def test_switching_on_is_one_instruction_and_waits_for_one_enter(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\nleft over"))
    generator = ManualGenerator(max_power_dbm=0)
    generator.switch_on(16.9686, -5)
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), sys.stdin.read()) == ("", 1, "left over")
    assert "16.9686 GHz and -5 dBm" in err
    assert generator.is_on() is None
    assert generator.settings()["power_dbm"] == -5


def closed_stream():
    stream = io.StringIO()
    stream.close()
    return stream


@pytest.mark.parametrize("stdin", [io.StringIO(), closed_stream(), None])
def test_without_input_it_goes_on(monkeypatch, capsys, stdin):
    monkeypatch.setattr(sys, "stdin", stdin)
    ManualGenerator(max_power_dbm=0).switch_on(17, -5)
    assert "ON" in capsys.readouterr().err


def test_switching_off_tells_and_never_waits_even_without_a_terminal(monkeypatch, capsys):
    generator = ManualGenerator(max_power_dbm=0, ask=pytest.fail)
    generator.switch_off()
    assert "OFF" in capsys.readouterr().err
    monkeypatch.setattr(sys, "stderr", closed_stream())
    generator.switch_off()


def test_the_user_is_never_asked_for_a_level_above_the_limit():
    with pytest.raises(UnsafeSettingError):
        ManualGenerator(max_power_dbm=0, ask=pytest.fail).switch_on(17, 1)


def test_in_a_notebook_it_waits_on_the_notebooks_own_input(monkeypatch):
    asked = []
    monkeypatch.setattr("builtins.input", lambda: asked.append("Enter"))
    ManualGenerator(max_power_dbm=0).hold_off()
    assert asked == ["Enter"]


def test_the_user_is_asked_for_a_new_level_only_while_the_output_is_on():
    asked = []
    generator = ManualGenerator(max_power_dbm=0, ask=asked.append)
    generator.switch_on(17, -5)
    generator.set_level(-6.5)
    assert "level to -6.5 dBm" in asked[1]
    assert (generator.adjustable, generator.settings()["power_dbm"]) == (False, -6.5)
    generator.hold_off()
    with pytest.raises(UnsafeSettingError, match="is off"):
        generator.set_level(-6)
