"""What steps will cost at the bench, if nothing goes wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labelm.config import BenchConfig, integration_s
from labelm.measuring.checks import LightChecks, dark_step
from labelm.measuring.references import Measurement, References, Sentinel
from labelm.session import Contents, Step, empty_log


@dataclass(frozen=True)
class Cost:
    phases: dict[str, int]
    """Settles by phase."""
    bench_seconds: float
    filters: int
    """How many different ones the steps use."""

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
        "recheck": "checks",
        "reference": "references",
        "anchor": "optical constants",
    }.get(name, name)


def cost_of(bench: BenchConfig, batches: Sequence[Sequence[Measurement]]) -> Cost:
    """For one sitting in which each batch is given to `Watch.measure`."""
    phases: Counter[str] = Counter()
    waits_ms, last, filters = 0.0, None, set()
    for step in _as_taken(bench, batches):
        phases[step.phase] += 1
        waits_ms += max(
            bench.input_filter.settle_ms * (last is None or step.input_filter != last.input_filter),
            bench.readout_filter.settle_ms * (last is None or step.readout_filter != last.readout_filter),
        )
        last = step
        filters |= {step.input_filter, step.readout_filter}
    named: Counter[str] = Counter()
    for phase, count in phases.items():
        named[phase_name(phase)] += count
    seconds = bench.rf.warm_up_s + waits_ms / 1000 + named.total() * integration_s(bench)
    return Cost(dict(named), round(seconds, 3), len(filters))


def _as_taken(bench: BenchConfig, batches: Sequence[Sequence[Measurement]]) -> Iterator[Step]:
    references = References(bench, Sentinel.of(bench.modulation))
    reference = references.steps(0)
    yield from (dark_step(0), *reference, *LightChecks(bench).steps(0))
    for batch in batches:
        for stretch in references.between(batch):
            for measurement in stretch:
                yield from measurement
            yield from reference
