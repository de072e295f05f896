"""What a dry run of a measured session scores: the same settings and rows, on the bench's own twin."""

from collections.abc import Callable
from contextlib import ExitStack, suppress

import joblib

from labelm.acquisition import Observer
from labelm.code_version import code_version
from labelm.config.code import analysis_code
from labelm.folders import cache_folder
from labelm.lifecycle import plan_experiment
from labelm.lifecycle.connection import connecting
from labelm.lifecycle.sitting import sit
from labelm.results import Findings, Result
from labelm.session import Session, layout


def twin_scores(session: Session, simulating: Callable[[str], None] = lambda name: None) -> dict[str, Result]:
    """A summary's `scores`. It takes about 1/1000 of the bench time, and so is kept in the cache."""
    if analysis_code(session.config):
        return {}
    facts = (
        code_version(),
        session.config.model_dump_json(exclude={"name", "notes", "tags"}),
        session.task,
    )
    kept = cache_folder() / "twin-scores" / f"{joblib.hash(facts)}.json"
    with suppress(OSError, ValueError):
        return Findings.model_validate_json(kept.read_bytes()).results
    simulating(session.config.name)
    plan = plan_experiment(session.config, session.task, session.get(layout.REPARTITIONS))
    bench = session.config.bench
    with connecting(Observer()) as connection:
        twins = connection.to(bench, on_twins=True, seed=session.config.seed)
        in_memory = plan.new_session(dry_run=True)
        summary = sit(
            plan.procedure, in_memory, ExitStack(), twins, bench, connection.relay, False, plan.code
        )
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(
            Findings(results=summary.scores).model_dump_json(exclude_unset=True), encoding="utf-8"
        )
    return summary.scores
