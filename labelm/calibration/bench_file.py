"""The bench file that a calibration leads to."""

from pathlib import Path
from typing import Any

from labelm.calibration.reader import FILTERS
from labelm.config import write_yaml
from labelm.session import Session


def write_bench_file(session: Session, summary: dict[str, Any], path: Path) -> None:
    """The session's bench, with what was measured. A settle time may grow, but never shrinks unasked."""
    bench = session.config.bench
    document = bench.model_dump(mode="json", exclude_none=True, exclude={"model"})
    # A dry run of a real bench has measured nothing of it.
    model = summary["model"] | {"calibrated": not (session.on_twins and bench.is_real)}
    document |= {"laser_thz": summary["laser_thz"], "model": model}
    for role in FILTERS:
        document[role]["offset_ghz"] = model[role]["offset_ghz"]
        if summary["settle"][role]["needed_ms"] > document[role]["settle_ms"] + 1e-6:
            document[role]["settle_ms"] = summary["settle"][role]["proposed_ms"]
    source = "Calibrated on a SIMULATED bench" if session.simulated else "Calibrated"
    heading = f"{source}, {session['@created']}, in {session.path.name}. ± is one standard error."
    write_yaml(path, document, "\n".join([heading, *summary["findings"]]))
