import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest

import wsapi_standin
from labelm.emulator import Once
from labelm_drivers import (
    FilterLimits,
    InstrumentError,
    Profile,
    ProfileRefusedError,
    UsbWaveShaper,
    conformance,
    turns,
    wsapi,
)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return wsapi_standin.build(tmp_path_factory.mktemp("wsapi"))


@pytest.fixture
def bench(emulate, library, tmp_path):
    emulator = emulate(upload_s=0.01)
    blocks = wsapi_standin.usb_bench(emulator, tmp_path, library)
    roles = ("input_filter", "readout_filter")
    return emulator, *(UsbWaveShaper(wsconfig=blocks[role]["wsconfig"], wsapi=library) for role in roles)


def test_the_driver_conforms_and_rounds_the_32_bit_range_to_ghz(bench):
    _, _, unit = bench
    conformance.check_waveshaper(unit)
    assert unit.limits == FilterLimits(191_250, 196_275, 4)


def test_two_units_loaded_at_once_each_get_their_profile_and_never_share_the_library(bench):
    emulator, first, second = bench
    with first, second, ThreadPoolExecutor() as pool:
        profiles = [Profile.uniform(first.limits, 1, 3.25), Profile.uniform(second.limits, 4, 7.0)]
        list(pool.map(UsbWaveShaper.load, [first, second], profiles))
    assert [emulator.twins.input_filter.profile.wsp, emulator.twins.readout_filter.profile.wsp] == [
        profile.wsp for profile in profiles
    ]


def test_an_unplugged_unit_is_noticed_though_its_file_is_fine_and_no_handle_leaks(bench):
    emulator, unit, _ = bench
    for _ in range(20):  # the stand-in has room for 16 handles
        emulator.faults.once.append(Once("dropped-link"))
        with pytest.raises(InstrumentError, match=r"SN900001.*-35.*USB cable"):
            unit.connect()
    assert unit.connect().serial == "900001"
    unit.close()


def test_the_librarys_refusal_keeps_its_code(bench):
    _, unit, _ = bench
    wsconfig = Path(unit.settings()["wsconfig"])
    wsconfig.write_text(wsconfig.read_text().replace("196.275 1", "196.275 4"))
    with unit, pytest.raises(ProfileRefusedError) as refusal:
        unit.load(Profile.uniform(unit.limits, 2))
    assert refusal.value.code == -29


def test_the_calibration_file_of_another_unit_is_refused(bench):
    _, unit, _ = bench
    wsconfig = Path(unit.settings()["wsconfig"])
    wsconfig.write_text(wsconfig.read_text().replace("SN900001", "SN123456"))
    with pytest.raises(InstrumentError, match="is for unit SN123456, but unit 900001 answered"):
        unit.connect()


def test_a_missing_calibration_file_is_named(library, tmp_path):
    with pytest.raises(InstrumentError, match=r"SN1\.wsconfig is not there"):
        UsbWaveShaper(wsconfig=tmp_path / "SN1.wsconfig", wsapi=library).connect()


def test_a_library_that_does_not_load_brings_up_the_bitness(tmp_path):
    with pytest.raises(InstrumentError, match=rf"Python is {8 * struct.calcsize('P')}-bit.*WaveManager\\bin"):
        UsbWaveShaper(wsconfig=tmp_path / "SN1.wsconfig", wsapi=tmp_path / "wsapi.dll").connect()


@pytest.mark.parametrize("home", ["Finisar/WaveManager/waveshaper", "II-VI/WaveManager"])
def test_the_installed_library_for_this_python_is_found(tmp_path, monkeypatch, home):
    copies = {4: tmp_path / home / "bin/wsapi.dll", 8: tmp_path / home / "bin/amd64/wsapi.dll"}
    for path in copies.values():
        path.parent.mkdir(parents=True)
        path.touch()
    monkeypatch.setenv("PROGRAMFILES(X86)", str(tmp_path))
    monkeypatch.delenv("PROGRAMFILES", raising=False)
    assert wsapi.in_program_files() == [copies[struct.calcsize("P")]]


def test_closing_does_not_wait_for_a_call_that_hangs_in_the_library(tmp_path, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_S", 0.0)
    hanging, released, library = threading.Event(), threading.Event(), Mock()
    library.ws_create_waveshaper.side_effect = lambda *_: hanging.set() or (released.wait(30) and 0)
    (tmp_path / "SN1.wsconfig").touch()
    unit = UsbWaveShaper(wsconfig=tmp_path / "SN1.wsconfig", library=library)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(unit.connect)
        assert hanging.wait(30)
        unit.close()
        assert not call.done()
        released.set()
        assert isinstance(call.exception(), InstrumentError)
    library.ws_delete_waveshaper.assert_not_called()


def test_a_crash_in_the_library_is_an_error_of_the_instrument(tmp_path):
    library = Mock()
    library.ws_create_waveshaper.side_effect = OSError("access violation")
    (tmp_path / "SN1.wsconfig").touch()
    with pytest.raises(InstrumentError, match=r"ws_create_waveshaper.*access violation"):
        UsbWaveShaper(wsconfig=tmp_path / "SN1.wsconfig", library=library).connect()
