"""A run's folder. A new run works on a copy, which takes the old one's place once it is whole."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from depthprobe.charts.figures import CHARTS
from depthprobe.errors import DepthprobeError
from depthprobe.store import storage
from depthprobe.store.layout import is_profile, tables_in
from depthprobe.store.own_files import OwnFiles
from depthprobe.store.paths import Folders, files_in

FAMILY = "pathways"  # leads the charts' names
FINDINGS = "findings.json"
QUOTE_THE_QUESTIONS = ["/answers.csv", "/report.html", "/work/"]
_WORK = ("questions", "pathways", "records", "done")
_OVERVIEW = "overview.json"


def files_of(tables: Sequence[str], probes: Iterable[str]) -> list[str]:
    """The tables, charts, probes, page and overview that a run writes beside `work/`."""
    charts = [f"{FAMILY}_{chart.name}" for chart in CHARTS if chart.inputs.tables[0] in tables]
    return [
        *(f"{table}.csv" for table in ("answers", *tables)),
        *("report.html", _OVERVIEW, *probes),
        *(f"{chart}.{suffix}" for chart in charts for suffix in ("png", "svg")),
    ]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def draft(self) -> Folders:
        return Folders(self.work / "next", self.work / "next")

    @property
    def shown(self) -> Path:
        """Where the draft has the files that go beside `work/`."""
        return self.draft.results / "shown"

    def check_can_write(self, names: Iterable[str]) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise DepthprobeError(f"{self.path} is a file, and --out names a folder.")
        self._own_files().check_can_write(names)
        if not self._has_own_work():
            raise DepthprobeError(
                f"{self.work} is not an earlier run's, and its files could be overwritten. Move "
                "it, or choose another --out."
            )

    def start_draft(self) -> None:
        """It starts from the last run's work, or goes on where it was interrupted."""
        for name in _WORK:
            if (self.work / name).exists() and not (self.draft.artifacts / name).exists():
                shutil.copytree(self.work / name, self.draft.artifacts / name)
        shutil.rmtree(self.shown, ignore_errors=True)

    def publish(self) -> None:
        """While there is no overview, `load` refuses the folder. So that is replaced last."""
        files = {file.name: file.read_bytes() for file in files_in(self.shown)}
        files[_OVERVIEW] = files.pop(_OVERVIEW)
        own = self._own_files()
        own.claim(files)
        (self.path / _OVERVIEW).unlink(missing_ok=True)
        for name in _WORK:
            shutil.rmtree(self.work / name, ignore_errors=True)
            (self.draft.artifacts / name).rename(self.work / name)
        own.replace(files)
        shutil.rmtree(self.draft.artifacts)

    def _own_files(self) -> OwnFiles:
        """Earlier releases kept no index, and their overview says what they wrote."""
        index = self.path / ".depthprobe.json"
        if index.exists():
            return OwnFiles(index)
        try:
            overview = storage.read_json(self.path / _OVERVIEW)
            pairs = overview["pieces"]
        except (DepthprobeError, OSError, KeyError):
            overview, pairs = {}, []
        written = []
        if pairs and not is_profile(self.path, overview):
            probes = [pair["probe"] for pair in pairs if "probe" in pair]
            written = files_of(tables_in(self.path, overview), probes)
        return OwnFiles(index, written)

    def _has_own_work(self) -> bool:
        if self.work.is_file():
            return False
        # A first run that could write nothing, as on a full disk, leaves only empty folders.
        others = [entry for entry in self.work.glob("*") if entry.name not in ("lock", "resume")]
        if not any(files_in(entry) or entry.name != "next" for entry in others):
            return True
        for file in [
            *self.work.glob("questions/*.jsonl"),
            *self.work.glob("next/questions/*.jsonl"),
        ]:
            with file.open("rb") as opened:
                if opened.readline().startswith(b'{"format": '):
                    return True
        return False
