"""What differs in Windows' shells."""

import subprocess
import sys

import pytest

from lab import LABELM, Interrupter, stepping, write_config

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def test_a_star_is_expanded_and_brackets_are_part_of_a_name(tmp_path):
    for name in ("exp[1]", "exp1"):
        write_config(tmp_path / f"{name}.yaml", {"task": {"dataset": "iris", "rows": 20}})
    for word in ("exp[1].yaml", "exp[1]*.yaml"):
        done = subprocess.run(
            [*LABELM, "plan", word, "--json"], cwd=tmp_path, capture_output=True, check=True
        )
        assert b'"name": "exp[1]"' in done.stdout


def test_the_printed_resume_command_works_in_cmd(cli, tmp_path):
    config = write_config(tmp_path / "c.yaml", {"task": {"dataset": "iris", "rows": 12}})
    with stepping(Interrupter(30)):
        command = cli("run", config, "--out", "R&D_λ", "--json").json[0]["resume"]
    done = subprocess.run(f'"{sys.executable}" -m {command}', shell=True, capture_output=True, check=True)
    assert "Session: R&D_λ" in done.stdout.decode()
