"""What steps will cost at the bench, if nothing goes wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labelm.config import BenchConfig, integration_s
from labelm.measuring.checks import LightChecks, dark_step
from labelm.measuring.references import Measurement, References, Sentinel
from labelm.measuring.upload_times import upload_s
from labelm.session import Contents, Step, empty_log


@dataclass(frozen=True)
class Cost:
    phases: dict[str, int]
    """Settles by phase."""
    bench_seconds: float
    filters: int
    """How many different ones the steps use."""
    includes_uploads: bool

    @property
    def settles(self) -> int:
        return sum(self.phases.values())

    def empty_log(self, bench: BenchConfig) -> Contents:
        return empty_log(len(bench.readout_filter.ports), self.settles, self.filters)


def phase_name(phase: str) -> str:
    """A phase as users see it, without the number of its repartition."""
    name = phase.rstrip("0123456789 ")
    return {
        "dark": "checks",
        "check": "checks",
        "settling": "checks",
        "recheck": "checks",
        "reference": "references",
        "anchor": "optical constants",
    }.get(name, name)


def cost_of(bench: BenchConfig, batches: Sequence[Sequence[Measurement]]) -> Cost:
    """For one sitting in which each batch is given to `Watch.measure`."""
    phases: Counter[str] = Counter()
    waits_s, last, filters = 0.0, None, set()
    uploads_s = {role: upload_s(bench, role) for role in ("input_filter", "readout_filter")}
    changes_s = {role: getattr(bench, role).settle_ms / 1000 + (uploads_s[role] or 0) for role in uploads_s}
    for step in _as_taken(bench, batches):
        phases[step.phase] += 1
        changed = (role for role in changes_s if last is None or getattr(step, role) != getattr(last, role))
        waits_s += max(map(changes_s.__getitem__, changed), default=step.wait_s or 0.0)
        last = step
        filters |= {step.input_filter, step.readout_filter}
    named: Counter[str] = Counter()
    for phase, count in phases.items():
        named[phase_name(phase)] += count
    seconds = bench.rf.warm_up_s + waits_s + named.total() * integration_s(bench)
    return Cost(dict(named), round(seconds, 3), len(filters), None not in uploads_s.values())


def _as_taken(bench: BenchConfig, batches: Sequence[Sequence[Measurement]]) -> Iterator[Step]:
    references = References(bench, Sentinel.of(bench.modulation))
    reference = references.steps(0)
    checks = LightChecks(bench)
    yield from (dark_step(0), *checks.settle_steps(0), *reference, *checks.steps(0))
    for batch in batches:
        for stretch in references.between(batch):
            for measurement in stretch:
                yield from measurement
            yield from reference
