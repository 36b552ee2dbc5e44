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
from depthprobe.stats import estimates
from depthprobe.stats.estimates import Estimate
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
    *("delta_p_error", "p_probe", "min_log_probability"),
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

        They may come from several data sets of one model. Name the `model` or the `dataset` where
        the ids alone do not tell which is meant.
        """
        wanted = [ids] if isinstance(ids, str) else list(ids)
        pairs, found = self._pair_of_each(wanted, model, dataset), {}
        for pair in dict.fromkeys(pairs):
            own = {key for key, holder in zip(wanted, pairs, strict=True) if holder == pair}
            found[pair] = self._activations_of(pair, own, condition)
        stacked = np.stack([found[pair][key] for key, pair in zip(wanted, pairs, strict=True)])
        return stacked[0] if isinstance(ids, str) else stacked

    def _activations_of(self, pair: Pair, ids: set[str], condition: str) -> dict[str, np.ndarray]:
        digests, found = self._digests(pair), {}
        for name, part in shards.split(list(digests)):
            file = pair[layout.ACTIVATIONS] / name
            if not (own := ids.intersection(part)):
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
        return found

    def probe_auc(self, described: storage.Row) -> Estimate:
        """Returns the cross-fitted AUC of an overview's pair, each sample at its best layer."""
        if "auc" in described:  # a run notes it, as git has not its work
            return Estimate(**described["auc"])
        own = self.rows_of(self.samples, described).dropna(subset="p_clean")
        if own.empty and "detection" in self.tables:  # the first release kept no scores in git
            rows = self.rows_of(self.tables["detection"], described)
            rows = rows[(rows["method"] == "probe") & (rows["metric"] == "auc")]
            if len(rows):
                return Estimate(*rows.iloc[0][["n", "value", "low", "high"]])
        labels, scores = own["correct"].to_numpy(bool), own["p_clean"].to_numpy(float)
        return estimates.auc(labels, scores, cross_fitted=True)

    @staticmethod
    def rows_of(frame: pd.DataFrame, described: storage.Row) -> pd.DataFrame:
        is_own = (frame["model"] == described["model"]) & (frame["dataset"] == described["dataset"])
        return pd.DataFrame(frame[is_own])

    def log_probabilities(self, pair: Pair) -> list[list[float]]:
        """Returns those of each sample's tokens, or nothing if the records lack them."""
        if not (self._is_format_1 or pair[layout.SAMPLE_RECORDS].exists()):
            return []
        samples = self._records(pair).get("samples", {})
        return list(samples.get("log_probabilities", []))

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

    def _pair_of_each(self, ids: list[str], model: str | None, dataset: str | None) -> list[Pair]:
        digests = {
            pair: self._digests(pair)
            for pair, names in self.pairs.items()
            if model in (None, names["model"], pair.model) and dataset in (None, pair.dataset)
        }
        holders = [[pair for pair in digests if key in digests[pair]] for key in ids]
        # The ids of whole sets, in their order, tell which set is meant where two share a question.
        in_order = [(key, pair) for pair in digests for key in digests[pair]]
        if ids == [key for key, _ in in_order]:
            holders = [[pair] for _, pair in in_order]
        elif holding_all := [pair for pair in digests if digests[pair].keys() >= set(ids)]:
            holders = [holding_all] * len(ids)
        if not ids or not all(holders):
            raise self._no_one_pair("none of those named has all these ids", list(self.pairs))
        candidates = list(dict.fromkeys(pair for own in holders for pair in own))
        is_ambiguous = any(
            len({digests[pair][key]["activations"] for pair in own}) > 1
            for key, own in zip(ids, holders, strict=True)
        )
        if is_ambiguous or len({pair.model for pair in candidates}) > 1:
            raise self._no_one_pair("several have these samples", candidates)
        return [own[0] for own in holders]

    def _no_one_pair(self, cause: str, pairs: list[Pair]) -> DepthprobeError:
        choices = "; ".join(
            "model={model!r}, dataset={dataset!r}".format(**self.pairs[pair]) for pair in pairs
        )
        return DepthprobeError(f"name the activations' model or data set, as {cause}: {choices}.")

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
