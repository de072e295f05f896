"""The bench file that a calibration leads to."""

from pathlib import Path
from typing import Any

from labelm.config import FILTERS, write_yaml
from labelm.session import Session, layout


def write_bench_file(session: Session, summary: dict[str, Any], path: Path) -> None:
    """The session's bench, with what was measured. A settle time may grow, but never shrinks unasked."""
    bench = session.config.bench
    document = bench.model_dump(mode="json", exclude_none=True, exclude={"model"})
    # A dry run of a real bench has measured nothing of it.
    model = summary["model"] | (
        {"calibrated": False, "knows_phase": False} if session.on_twins and bench.is_real else {}
    )
    model |= bench.model.of_the_room
    document |= {"laser_thz": summary["laser_thz"], "model": model}
    for role in FILTERS:
        document[role]["offset_ghz"] = model[role]["offset_ghz"]
        if summary["settle"][role]["needed_ms"] > document[role]["settle_ms"] + 1e-6:
            document[role]["settle_ms"] = summary["settle"][role]["proposed_ms"]
    source = "Calibrated on a SIMULATED bench" if session.simulated else "Calibrated"
    heading = f"{source}, {session.get(layout.CREATED)}, in {session.path.name}. ± is one standard error."
    write_yaml(path, document, "\n".join([heading, *summary["findings"]]))
