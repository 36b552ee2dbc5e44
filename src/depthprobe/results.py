"""`depthprobe.load`: a profile's or a run's results, as DataFrames. Only scoring imports torch."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from depthprobe.errors import DepthprobeError
from depthprobe.lab.stored_results import StoredResults
from depthprobe.questions.files import Rows
from depthprobe.store import storage
from depthprobe.store.paths import RESULTS

if TYPE_CHECKING:
    from depthprobe.lab.scoring import Scorer


class Results(StoredResults):
    """A profile's or a run's tables, samples and activations, and its probe for new answers."""

    def score(
        self,
        rows: Rows,
        *,
        model: str | os.PathLike[str] | None = None,
        trained_on: str | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Returns the rows of a file, a DataFrame or a `datasets.Dataset`, with their scores.

        They need no gold, and the model answers those with no `model_answer`. Where the run has
        several probes, name the `model` or the set that one was `trained_on`. `model` may also say
        where the weights now are. The `options` say how to read the rows. Each call loads the
        model, so use `scorer` for many calls.
        """
        from depthprobe.lab.scoring import score_rows
        from depthprobe.lab.stored_probe import choose_probe

        source = os.fspath(model) if model else None
        return score_rows(choose_probe(self, source, trained_on), rows, source, options)

    def scorer(
        self, model: str | os.PathLike[str] | None = None, trained_on: str | None = None
    ) -> "Scorer":
        """Loads the model once, and returns a quiet function that works as `score` does."""
        from depthprobe.lab.scoring import Scorer
        from depthprobe.lab.stored_probe import choose_probe

        source = os.fspath(model) if model else None
        return Scorer(choose_probe(self, source, trained_on), source)


def load(name_or_folder: str | os.PathLike[str]) -> "Results":
    """Opens a folder that `run` wrote, a folder of `results/`, or a profile of this checkout."""
    given = Path(name_or_folder).expanduser()
    folder = next((f for f in (given, RESULTS / given) if (f / "overview.json").is_file()), None)
    if not folder:
        names = sorted(file.parent.name for file in RESULTS.glob("*/overview.json"))
        known = f" The profiles run here: {', '.join(names)}." if names else ""
        raise DepthprobeError(
            f"{given} is neither a finished run's folder nor a profile in {RESULTS}/.{known}"
        )
    results = Results(folder.resolve())
    if "pieces" not in results.overview:
        raise storage.damaged(folder / "overview.json", ValueError("it lists no results"))
    return results
