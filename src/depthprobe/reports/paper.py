"""Typesets the paper. Its source reads every number from results/ and every chart from figures/."""

import json
from pathlib import Path

from depthprobe.claims.catalogue import STATEMENTS
from depthprobe.claims.moves import read_moves, yes_or_no_summary
from depthprobe.claims.verdicts import FALSE_DISCOVERY_RATE
from depthprobe.common import storage
from depthprobe.common.errors import DepthprobeError
from depthprobe.common.paths import (
    FIGURES,
    PAPER,
    PUBLISHED_FIGURES,
    RESULTS,
    Folders,
    Piece,
    Project,
    profiles_run,
)
from depthprobe.common.settings import differing
from depthprobe.pathways.controls.detectors import DETECTORS
from depthprobe.pathways.controls.replicates import REFITS
from depthprobe.pathways.controls.untouched import SMALLEST_GROUP
from depthprobe.reports.example import worked_example


def write_paper(project: Project) -> None:
    storage.write_bytes(project.paper, typeset(project.root))


def typeset(root: Path) -> bytes:
    try:
        import typst
    except ImportError:
        raise DepthprobeError("the paper needs typst: pip install '.[pipeline]'.") from None
    profiles = profiles_run(root / RESULTS)
    settings = {p: storage.read_json(Folders.of(p, root).overview)["settings"] for p in profiles}
    given = {
        # Typst cannot list a folder.
        "charts": {
            p: sorted(f.stem for f in (root / FIGURES / p).glob("[!.~]*.svg"))
            for p in [*profiles, PUBLISHED_FIGURES]
        },
        "claims": STATEMENTS,
        "detectors": {each.name: each.short_label or each.label for each in DETECTORS},
        "differing": differing(settings),
        "example": worked_example(Folders.of("quick", root)) if "quick" in profiles else None,
        "yes_or_no": {
            p: list(filter(None, map(yes_or_no_summary, read_moves(Folders.of(p, root)))))
            for p in profiles
        },
        "rules": {
            "false_discovery_rate": FALSE_DISCOVERY_RATE,
            "smallest_group": SMALLEST_GROUP,
            "refits": REFITS,
            "placebos": {p: _placebos(Folders.of(p, root)) for p in profiles},
        },
    }
    try:
        pdf: bytes = typst.compile(
            str(root / PAPER.parent / "source" / "main.typ"),
            root=str(root),
            ignore_system_fonts=True,
            sys_inputs={name: json.dumps(value) for name, value in given.items()},
        )
    except typst.TypstError as error:
        raise DepthprobeError(f"the paper cannot be typeset: {error.diagnostic}") from None
    return pdf


def _placebos(folders: Folders) -> int:
    """As many as the first piece's records hold. Version 0.1 had neither."""
    for each in storage.read_json(folders.overview)["pieces"][:1]:
        file = Piece(folders, each.get("key", ""), each["dataset"]).score_records
        if file.exists():
            return len(storage.read_records(file)[0].get("placebo_clean", ()))
    return 0
