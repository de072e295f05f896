import subprocess
import sys

import pytest

from lab import on_cue
from labelm.cli import main
from labelm.config import load_bench, make_drivers
from labelm_drivers import OverrangeError


def test_it_serves_the_file_it_writes_until_it_is_stopped_and_then_gives_its_counts(tmp_path):
    command = [*on_cue("signal.raise_signal(signal.SIGTERM)"), "emulate", "--settle-ms", "3"]
    command += ["--set", "bench.model.m1=7", "--fault", "m2=1", "--one-client"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as process:
        try:
            print("gremlins\n\noverrange", file=process.stdin, flush=True)
            _, refusal, answer = (process.stderr.readline() for _ in range(3))
            assert "gremlins" in refusal and "next read: overrange" in answer
            assert "bench=emulated-bench.yaml" in process.stdout.readline()
            bench = load_bench(tmp_path / "emulated-bench.yaml", ["photodiodes.timeout_s=10"]).bench
            with make_drivers(bench)["photodiodes"] as meter, pytest.raises(OverrangeError):
                meter.read()
        finally:
            (tmp_path / "now").touch()
        counts = process.stdout.read().splitlines()
    assert (process.returncode, bench.model.m1, bench.readout_filter.settle_ms) == (0, 7, 3)
    assert counts == [
        "Exchanges: 5",
        "Faults: 1 m2, 1 overrange",
        "Reads: 1",
        "Early reads: 0",
        "RF: off",
        "Filters: blocked",
    ]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--photodiodes", "nidaqmx"], "give one of keysight-daq"),
        (
            ["--photodiodes", "keysight-power-meter", "--serial"],
            "Windows lacks" if sys.platform == "win32" else "no serial port",
        ),
        (["--settle-ms", "-1"], "settle_ms"),
        (["--write", "."], "no emulator wrote it"),
    ],
)
def test_a_bad_option_ends_with_status_2_and_writes_nothing(
    tmp_path, monkeypatch, capsys, arguments, complaint
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as end:
        main(["emulate", *arguments])
    assert (end.value.code, list(tmp_path.iterdir())) == (2, [])
    assert complaint in capsys.readouterr().err
