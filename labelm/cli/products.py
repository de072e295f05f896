"""The files that a calibration or a prediction leaves besides its session. None replaces an existing one."""

from pathlib import Path

from labelm.lifecycle import Summary
from labelm.procedures.calibration import write_bench_file
from labelm.session import Session, layout


def write_products(summary: Summary, bench_file: Path | None) -> dict[str, str]:
    if summary["kind"] not in ("prediction", "calibration") or not summary["complete"]:
        return {}
    from labelm.reports import save_calibration_figure, write_predictions

    session = Session.read(Path(summary["session"]))
    if session.kind == "prediction":
        if not (table := _beside(session, "predictions.csv")).exists():
            write_predictions(session, table)
        return {"predictions": str(table)}
    products = {}
    if not summary["refusal"]:
        if bench_file is None or bench_file.exists():
            bench_file = _place_for_bench_file(session)
        if not bench_file.exists():
            write_bench_file(session, summary, bench_file)
        products["bench_file"] = str(bench_file)
    if not (figure := _beside(session, "comb.png")).exists():
        save_calibration_figure(session, figure)
    return products | {"figure": str(figure)}


def _place_for_bench_file(session: Session) -> Path:
    """Where `--write` said, for a resumed session. But it may be someone else's, and name any place."""
    asked = Path(session.get(layout.BENCH_FILE))
    is_here = asked.suffix in (".yaml", ".yml") and asked.parent in (
        Path.cwd(),
        session.path.resolve().parent.parent,
    )
    return (
        asked
        if is_here and not asked.exists() and layout.REPLAY_OF not in session
        else _beside(session, "bench.yaml")
    )


def _beside(session: Session, ending: str) -> Path:
    return session.path.with_name(f"{session.path.stem}-{ending}")
