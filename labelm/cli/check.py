"""`check`: whether the bench works."""

from dataclasses import asdict
from typing import Any

from labelm.acquisition import ConnectError, FailedCheckError
from labelm.acquisition.mending import mend_lines
from labelm.cli.live import Warnings, bars
from labelm.cli.options import BenchFile, DryRun, Json, Set
from labelm.cli.terminal import say, say_json, stderr, stdout
from labelm.config import load_bench
from labelm.errors import LabelmError
from labelm.lifecycle.inspection import inspecting
from labelm.optics import NODES


def command(config: BenchFile, dry_run: DryRun = False, overrides: Set = None, as_json: Json = False) -> None:
    """Connect, identify, and prove with light that the bench works."""
    loaded = load_bench(config, overrides or ())
    simulated = dry_run or loaded.bench.emulated or not loaded.bench.is_real
    found: dict[str, Any] = {"simulated": simulated, "passed": False, "instruments": {}, "checks": []}
    console = stderr if as_json else stdout
    try:
        with inspecting(loaded, Warnings(), dry_run=dry_run) as inspection:
            found["simulated"] = inspection.session.simulated
            if found["simulated"]:
                say("SIMULATED: no real light is measured.", "bold yellow", to=console)
            for role, identity in inspection.instruments.identities.items():
                found["instruments"][role] = str(identity)
                say(f"{role:15} {identity}", to=console)
            inspection.instruments.check_suits(loaded.bench)
            checked = inspection.check()
            found["checks"] = list(map(asdict, checked.findings))
            found["mend"] = [{"knob": mend.knob, "text": mend.text} for mend in checked.mends]
            found |= {"spectrum": checked.spectrum.tolist(), "drift": checked.drift}
        found["passed"] = True
    except LabelmError as error:
        found["error"] = str(error)
        if isinstance(error, ConnectError):
            found["instruments"] = {role: str(answer) for role, answer in error.answers.items()}
        if isinstance(error, FailedCheckError):
            found["checks"] = list(map(asdict, error.findings))
        raise
    finally:
        for finding in found["checks"]:
            if finding["passed"]:
                mark = "??" if finding["is_warning"] else "ok"
                say(f"{mark}  {finding['name']}: {finding['text']}", to=console)
        if as_json:
            say_json(found)
    say(bars(NODES, checked.spectrum), to=console)
    for line in mend_lines(checked.mends):
        say(line, "yellow", to=console)
    by_hand = loaded.bench.rf.driver == "manual" and not dry_run
    rf = ". THE RF IS YOURS TO SWITCH OFF" if by_hand else ", and the RF is off"
    verdict = "The bench can run, but see above what to mend" if checked.mends else "The bench works"
    say(f"{verdict}. The filters are blocked again{rf}.", "bold", to=console)
