"""From a hidden layer that was recorded elsewhere to its session."""

from pathlib import Path

from labelm.acquisition import Analysis, Recording
from labelm.config import Config
from labelm.folders import refuse_unwritable
from labelm.lifecycle.own_code import keeping_code
from labelm.lifecycle.summary import run_procedure
from labelm.procedures import RecordedLayer
from labelm.results import Summary
from labelm.session import Session, empty_log, layout
from labelm.tables import load_task
from labelm.tasks import Task


def analyse(config: Config, out: Path, task: Task | None = None) -> Summary:
    """Scores the nodes, writes a complete session into `out`, and returns its summary.

    The task is loaded, unless it is given.
    """
    procedure = RecordedLayer()
    start = procedure.prepare(config, task or load_task(config.task, config.seed))
    refuse_unwritable("--out", out)
    log = empty_log(len(config.bench.read_ports))
    session = Session.new(procedure.kind, start.config, log, start.inputs, dry_run=False)
    with keeping_code(session, layout.CODE_OF_TRAINING, procedure, {}):
        summary = run_procedure(procedure, Recording(session), Analysis(), complete=True)
    session.set_state("complete")
    with session.created_in(out, config.name):
        return summary.changed(session=session.path)
