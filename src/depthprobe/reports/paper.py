"""Typesets the paper. Its source reads every number from results/, and is given the charts."""

import json
from pathlib import Path

from depthprobe.claims import findings, predictions, published
from depthprobe.claims.catalogue import STATEMENTS
from depthprobe.errors import DepthprobeError
from depthprobe.one_mechanism import planted
from depthprobe.one_mechanism.model import QUANTILES
from depthprobe.one_mechanism.tables import RESAMPLES
from depthprobe.pathways.controls.detectors import DETECTORS
from depthprobe.pathways.controls.replicates import REFITS
from depthprobe.settings import differing
from depthprobe.stats.estimates import CROSS_FITTING
from depthprobe.store import storage
from depthprobe.store.paths import KNOWN_PROFILE, PAPER, PUBLISHED_FIGURES, Folders
from depthprobe.version import VERSION


def typeset(root: Path, drawn: dict[str, dict[str, bytes]]) -> bytes:
    """`drawn` has the SVG files of each profile, and those beside the published charts."""
    try:
        import typst
    except ImportError:
        raise DepthprobeError("the paper needs typst: pip install '.[pipeline]'.") from None
    profiles = [folder for folder in drawn if folder != PUBLISHED_FIGURES]
    overviews = {p: storage.read_json(Folders.of(p, root).overview) for p in profiles}
    profiles = [p for p in profiles if overviews[p]["pieces"] or overviews[p]["sweep"]]
    given = {
        "charts": {
            folder: sorted(Path(name).stem for name in drawn[folder])
            for folder in [*profiles, PUBLISHED_FIGURES]
        },
        "version": VERSION,
        "claims": STATEMENTS,
        "worlds": {world.name: world.label for world in planted.WORLDS},
        "detectors": {each.name: each.short_label or each.label for each in DETECTORS},
        "differing": differing(
            {p: overviews[p]["settings"] for p in profiles if p != KNOWN_PROFILE}
        ),
        "beside": {c: published.nearest_profile(c, overviews) for c in published.CHARTS},
        "rules": {
            "small_excess": predictions.SMALL_EXCESS,
            "quantiles": QUANTILES,
            "resamples": RESAMPLES,
            "planted_draws": planted.DRAWS,
            "fallen": [planted.FALLEN_MEAN, planted.FALLEN_DEVIATION],
            "cross_fitting": CROSS_FITTING,
            "most_false": findings.MOST_FALSE,
            "fewest_true": findings.FEWEST_TRUE,
            "refits": REFITS,
            "own_predictions": [each.name for each in predictions.OURS],
        },
    }
    inputs = {name: json.dumps(value) for name, value in given.items()}
    for folder, files in drawn.items():
        inputs |= {f"{folder}/{name}": svg.decode() for name, svg in files.items()}
    try:
        pdf: bytes = typst.compile(
            str(root / PAPER.parent / "source" / "main.typ"),
            root=str(root),
            ignore_system_fonts=True,
            sys_inputs=inputs,
        )
    except typst.TypstError as error:
        raise DepthprobeError(f"the paper cannot be typeset: {error.diagnostic}") from None
    return pdf
