"""What a chart reads. DVC's dependencies and `depthprobe diff` both follow from this."""

from dataclasses import dataclass

from depthprobe.store import paths
from depthprobe.store.paths import Result
from depthprobe.store.storage import Row


@dataclass(frozen=True)
class Inputs:
    """Every chart also reads the `charted_part` of overview.json."""

    tables: tuple[str, ...]
    metric: str | None = None  # if it reads only the rows of this metric
    findings: bool = False

    @property
    def files(self) -> list[Result]:
        return [*map(paths.table, self.tables), *([paths.FINDINGS] if self.findings else [])]


def charted_part(overview: Row) -> Row:
    """Returns all of overview.json that a chart can see: names, counts and the probes' settings."""
    return {
        "pieces": overview["pieces"],
        "sweep": overview["sweep"],
        "settings": {"probes": overview["settings"]["probes"]},
    }
