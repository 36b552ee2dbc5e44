"""Reads what a profile or a run has stored, in any format, with no torch."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from depthprobe.errors import DepthprobeError
from depthprobe.pathways.delta_p import Probabilities
from depthprobe.pathways.interventions import CONDITIONS
from depthprobe.pathways.records import DIGEST_COLUMNS, read_pair
from depthprobe.pathways.samples import Sample, read_samples
from depthprobe.questions.columns import read_question_file
from depthprobe.questions.question import Question, in_sampling_order, read_questions
from depthprobe.questions.sources import FACTS, digest_of_questions
from depthprobe.store import layout, legacy, records, shards, storage
from depthprobe.store.layout import is_profile, tables_in
from depthprobe.store.paths import ARTIFACTS, Folders, Pair
from depthprobe.store.records import Records

_SAMPLE_COLUMNS = (
    *("model", "dataset", "id", "question", "gold_answers", "subject", "popularity", "answer"),
    *("correct", "best_layer", *(f"p_{name}" for name in CONDITIONS), "delta_p", "group"),
)
_SCORES = ("donor", "abstains", "true_log_odds", "gate", "mixture")
_NUMBERS = {
    *("layer", "steps", "n", "value", "low", "high", "q", "placebo_low", "placebo_high"),
    *("best_layer", "p_clean", "p_exact", "p_random", "correct", "error", "to_answer", "to_later"),
    *("harmful", "first", "second", "logit", "runs", "holds", "p_correct", "predicted"),
    *("observed", "before", "after", "fitted", "accuracy_gap", "recentred_gap", "excess_gap"),
    "delta_p_error",
}


@dataclass(frozen=True)
class StoredResults:
    """Each part is read when it is first used."""

    folder: Path

    @cached_property
    def settings(self) -> storage.Row:
        """The parameters of the method."""
        return dict(self.overview["settings"])

    @cached_property
    def samples(self) -> pd.DataFrame:
        """A row for each model, data set and sample. What is not at hand is missing."""
        rows = [row for pair in self.pairs for row in self._sample_rows(pair)]
        scores = [name for name in _SCORES if any(name in row for row in rows)]
        return pd.DataFrame(rows, columns=[*_SAMPLE_COLUMNS, *scores])

    @cached_property
    def probabilities(self) -> pd.DataFrame:
        """The probe's probability of "right", in a row for each sample and layer."""
        frames = []
        for pair, names in self.pairs.items():
            if not (found := self._records(pair).get("probabilities")):
                raise DepthprobeError(
                    f"{self.folder} has no probabilities of {pair.name}. The first release kept "
                    "them in artifacts/: restore that with `dvc pull`, or run the profile again."
                )
            depth = found["clean"].shape[1]
            index = {"id": np.repeat(list(self._digests(pair)), depth)}
            index["layer"] = np.tile(np.arange(depth), len(found["clean"]))
            values = {k: v.ravel() for k, v in self._derived(found).items()}
            frames.append(pd.DataFrame(names | index | values))
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table that the folder has, by its name. Text such as "NA" and "007" stays text."""
        self._check_is_one_run()
        tables = {}
        for name in (*tables_in(self.folder, self.overview), "answers"):
            if (file := self.folder / f"{name}.csv").is_file():
                try:
                    frame = pd.read_csv(file, dtype=str, keep_default_na=False)
                    # This table's `layer` may be "best".
                    numeric = _NUMBERS - {"layer"} if name == "one_mechanism" else _NUMBERS
                    numbers = {c: pd.to_numeric(frame[c]) for c in frame.columns if c in numeric}
                except ValueError as error:
                    raise storage.damaged(file, error) from None
                tables[name] = frame.assign(**numbers)
        return tables

    def activations(
        self,
        ids: str | Iterable[str],
        *,
        model: str | None = None,
        dataset: str | None = None,
        condition: str = "clean",
    ) -> np.ndarray:
        """float32 [sample, layer, width], in the order of `ids`; for one id, [layer, width].

        Name the `model` or the `dataset` where the ids alone do not tell which is meant.
        """
        wanted = [ids] if isinstance(ids, str) else list(ids)
        pair = self._pair_with(wanted, model, dataset)
        digests, found = self._digests(pair), {}
        for name, part in shards.split(list(digests)):
            file = pair[layout.ACTIVATIONS] / name
            if not (own := set(wanted).intersection(part)):
                continue
            if not file.exists():
                raise DepthprobeError(
                    f"the activations are not at hand: there is no {file}. Git does not hold them. "
                    "Get them with `dvc pull`, or compute them with `depthprobe reproduce`."
                )
            arrays = storage.read_arrays(file)
            if condition not in arrays:
                raise DepthprobeError(f"no condition '{condition}'. Choose {', '.join(arrays)}.")
            for key in own:
                at = part.index(key)
                if (
                    at >= len(arrays[condition])
                    or shards.digest_at(arrays, at) != digests[key]["activations"]
                ):
                    raise DepthprobeError(f"{file} is of another run than these results.")
                found[key] = arrays[condition][at].astype(np.float32)
        return found[ids] if isinstance(ids, str) else np.stack([found[key] for key in wanted])

    @cached_property
    def overview(self) -> storage.Row:
        return storage.read_json(self.folder / "overview.json")

    @cached_property
    def folders(self) -> Folders:
        if is_profile(self.folder, self.overview):
            return Folders(self.folder.parent.parent / ARTIFACTS / self.folder.name, self.folder)
        return Folders(self.folder / "work", self.folder / "work")

    def _check_is_one_run(self, pair: Pair | None = None) -> None:
        """The parts are read at different times, and an earlier release could leave a mix."""
        file = self.folder / "overview.json"
        if not file.exists() or storage.read_json(file) != self.overview:
            raise DepthprobeError(f"another run has been made in {self.folder}. Load it again.")
        if pair and self._is_format_1:
            named, found = self.pairs[pair]["model"], legacy.read_notes(pair)["model"]
            if found != named:
                raise DepthprobeError(
                    f"{self.folder} has the tables of {named} and the samples of {found}, from a "
                    "run that did not finish. Run it again."
                )

    @cached_property
    def _is_format_1(self) -> bool:
        return legacy.is_format_1(self.folder / "overview.json", self.folders)

    @cached_property
    def pairs(self) -> dict[Pair, dict[str, str]]:
        """Each with its model's name and its data set."""
        pairs = {}
        for each in self.overview["pieces"]:
            key = each.get("key") or legacy.model_key(self.folders, each)
            names = {"model": each["model"], "dataset": each["dataset"]}
            pairs[Pair(self.folders, key, each["dataset"])] = names
        return pairs

    def _digests(self, pair: Pair) -> dict[str, storage.Cells]:
        self._check_is_one_run(pair)
        file = pair[layout.DIGESTS]
        if self._is_format_1:
            file = legacy.folder_of(pair) / file.name
        if not file.exists():
            raise DepthprobeError(f"there is no {file}, which lists the samples.")
        return {row["id"]: row for row in storage.read_table(file, DIGEST_COLUMNS)}

    def _records(self, pair: Pair) -> dict[str, Records]:
        return legacy.read_pair(pair) if self._is_format_1 else vars(read_pair(pair))

    def _pair_with(self, ids: list[str], model: str | None, dataset: str | None) -> Pair:
        named = [
            pair
            for pair, names in self.pairs.items()
            if model in (None, names["model"], pair.model) and dataset in (None, pair.dataset)
        ]
        holding = [pair for pair in named if ids and self._digests(pair).keys() >= set(ids)]
        if len(holding) == 1:
            return holding[0]
        choices = "; ".join(
            "model={model!r}, dataset={dataset!r}".format(**self.pairs[pair])
            for pair in holding or self.pairs
        )
        cause = "several have these samples" if holding else "none of those named has all these ids"
        raise DepthprobeError(f"activations are of one model and data set, and {cause}: {choices}.")

    def _derived(self, found: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        threshold = self.settings["probes"]["threshold"]
        read = Probabilities(found["clean"], found["exact"], found["random"], threshold)
        return {
            **{f"p_{name}": found[name] for name in CONDITIONS if name in found},
            "delta_p": read.delta_p(read.exact),
            "group": np.where(read.q_anchored, "Q", "A"),
        }

    def stored_samples(self, pair: Pair) -> list[Sample]:
        """Returns the samples in the artifacts that are these results' own.

        Git does not switch artifacts/ with the branch, so it may hold another run's.
        """
        file, digests = pair[layout.SAMPLES], self._digests(pair)
        return [
            sample
            for sample in (read_samples(file) if file.exists() else [])
            if sample.id in digests and digests[sample.id]["answer"] == sample.tokens_digest
        ]

    def _questions(self, pair: Pair) -> list[Question]:
        """Returns the pair's questions, if the very set that made these results is at hand."""
        stored, facts = pair[layout.QUESTIONS], FACTS / f"{pair.dataset}.jsonl"
        found = [read_questions(stored)] if stored.exists() else []
        if not is_profile(self.folder, self.overview):  # a run's work is replaced as a whole
            return found[0] if found else []
        if facts.exists():
            found.append(in_sampling_order(read_question_file(facts)))
        if self._is_format_1:
            summary = legacy.read_summary(self.folders, f"questions/{pair.dataset}")
        else:
            summary = storage.read_json(pair[layout.QUESTIONS_SUMMARY])
        return next((own for own in found if digest_of_questions(own) == summary["digest"]), [])

    def _sample_rows(self, pair: Pair) -> list[storage.Row]:
        rows = {
            key: {**self.pairs[pair], "id": key, "correct": row["correct"] == "1"}
            for key, row in self._digests(pair).items()
        }
        for asked in self._questions(pair):
            described = {**vars(asked), "gold_answers": asked.answers}
            fields = ("question", "gold_answers", "subject", "popularity")
            rows.get(asked.id(), {}).update({field: described[field] for field in fields})
        held = self._records(pair)
        # A record leaves out an answer with a flaw, which the stored sample has.
        known = [{"id": each.id, "answer": each.answer} for each in self.stored_samples(pair)]
        for name in held.keys() & {"samples", "challenges", "scores"}:
            known += records.to_rows(held[name])
        for record in known:
            kept = {k: record.get(k) for k in ("answer", "popularity", *_SCORES)}
            rows.get(record["id"], {}).update({k: v for k, v in kept.items() if v is not None})
        if found := held.get("probabilities"):
            best, derived = found["best_layer"], self._derived(found)
            for at, row in enumerate(rows.values()):
                row["best_layer"] = int(best[at])
                row |= {name: values[at, best[at]].item() for name, values in derived.items()}
        return list(rows.values())
