"""What a procedure has found so far. However it ends, this is what its session keeps."""

from dataclasses import dataclass, field
from typing import Any

from labelm.machine.machine import Setup
from labelm.machine.scoring import KnownBaselines, Scored
from labelm.machine.trainings import Trainings
from labelm.optics.weights import KnownResponses
from labelm.results import Findings
from labelm.session import Slot


@dataclass(eq=False)
class Analysis:
    """The results of one pass through a procedure."""

    setup: Setup | None = None
    """It is made when a part first needs it, and then serves all."""
    notes: list[str] = field(default_factory=list)
    stored: dict[Slot[Any], object] = field(default_factory=dict)
    """The arrays and records for the session's `results`."""
    scores: dict[str, Scored] = field(default_factory=dict)
    baselines: KnownBaselines = field(default_factory=dict)
    """Their predictions take long to make, and serve every score."""
    responses: KnownResponses = field(default_factory=dict)
    """The readout filter's, which serve every readout in light."""
    claims: dict[bytes, int] | None = None
    """The repartition that each of a user's own layers serves. It is None until an encoder has seen targets,
    since only a later layer can hold what that one learnt."""
    trainings: Trainings = field(default_factory=Trainings)
    found: Findings = field(default_factory=Findings)
    """Further fields of the summary. Add to them with `|=`."""
