"""Typesets the paper. Its source reads every number from results/ and every chart from figures/."""

import json
from pathlib import Path

from depthprobe.claims.catalogue import STATEMENTS
from depthprobe.claims.moves import read_moves, yes_or_no_summary
from depthprobe.errors import DepthprobeError
from depthprobe.pathways.controls.detectors import DETECTORS
from depthprobe.pathways.controls.replicates import REFITS
from depthprobe.pathways.controls.untouched import SMALLEST_GROUP
from depthprobe.settings import differing
from depthprobe.store import storage
from depthprobe.store.charts import indexed_charts
from depthprobe.store.paths import (
    FIGURES,
    PAPER,
    PUBLISHED_FIGURES,
    Folders,
)


def typeset(root: Path, profiles: list[str]) -> bytes:
    try:
        import typst
    except ImportError:
        raise DepthprobeError("the paper needs typst: pip install '.[pipeline]'.") from None
    overviews = {p: storage.read_json(Folders.of(p, root).overview) for p in profiles}
    profiles = [p for p in profiles if overviews[p]["pieces"] or overviews[p]["sweep"]]
    given = {
        # Typst cannot list a folder.
        "charts": {
            p: sorted(f.stem for f in indexed_charts(root / FIGURES / p) if f.suffix == ".svg")
            for p in [*profiles, PUBLISHED_FIGURES]
        },
        "claims": STATEMENTS,
        "detectors": {each.name: each.short_label or each.label for each in DETECTORS},
        "differing": differing({p: overviews[p]["settings"] for p in profiles}),
        "example": overviews["quick"]["example"] if "quick" in profiles else None,
        "yes_or_no": {
            p: list(filter(None, map(yes_or_no_summary, read_moves(Folders.of(p, root)))))
            for p in profiles
        },
        "rules": {
            "smallest_group": SMALLEST_GROUP,
            "refits": REFITS,
            "placebos": {p: overviews[p]["placebos"] for p in profiles},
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
