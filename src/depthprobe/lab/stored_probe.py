"""Finds one of a run's probes and its model, and refuses any other weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from depthprobe.errors import DepthprobeError
from depthprobe.lab.probe import Probe, fit_probe, read_probe
from depthprobe.lab.stored_results import StoredResults
from depthprobe.models.checkpoint import Checkpoint
from depthprobe.models.engine.tasks import Activations
from depthprobe.models.knockout import Input
from depthprobe.models.runner import Runner
from depthprobe.pathways.interventions import probed_tokens
from depthprobe.pathways.replies import prompt_tokens
from depthprobe.pathways.samples import Sample
from depthprobe.settings import DEFAULT_MODEL, ModelSpec, PathwaySettings
from depthprobe.stats.combination import Combination, fit_combination
from depthprobe.stats.estimates import Estimate
from depthprobe.stats.logistic import logit_of
from depthprobe.store import layout, storage
from depthprobe.store.paths import Pair
from depthprobe.store.rounding import CloseCalls

_REPLAYED = 4
_TOLERANCES = {"portable": 1e-3, "float32": 5e-3, "bfloat16": 0.1}  # float16 rounds by 3e-4


@dataclass(frozen=True)
class StoredProbe:
    results: StoredResults
    pair: Pair
    described: storage.Row  # the pair's entry in the overview

    @cached_property
    def probe(self) -> Probe:
        if "probe" in self.described:
            probe = read_probe(self.results.folder / self.described["probe"])
        else:
            probe = self._fitted_now()
        return probe if probe.combination else replace(probe, combination=self._combination())

    @cached_property
    def auc(self) -> Estimate:
        return self.results.probe_auc(self.described)

    def model(self, given: str | None) -> ModelSpec:
        name, revision = self.described["model"], self.described.get("revision")
        is_a_place = given and (given != name or ModelSpec(source=given).is_folder)
        if not (source := given if is_a_place else self._recorded_source()):
            raise DepthprobeError(
                f"the weights of {name} are not where the run had them, or it did not note where. "
                "Give their folder or Hub id with --model."
            )
        is_same_repository = ModelSpec(source=source).name in name
        return ModelSpec(source=source, revision=revision if is_same_repository else None)

    def check_weights(self, runner: Runner) -> None:
        if not self._is_same_model(runner):
            raise DepthprobeError(
                f"{runner.checkpoint.spec.source} has other weights, settings or tokens than the "
                f"{self.probe.about.model} on which the probe was fitted, and its scores would "
                "mean nothing. Give those with --model, or fit a probe to these with "
                "`depthprobe run`."
            )

    def _is_same_model(self, runner: Runner) -> bool:
        if "model_digest" in self.described:
            return bool(runner.checkpoint.model_digest() == self.described["model_digest"])
        # Release 0.3.0 took a digest of whole files, which also changes when they are saved again.
        if "weights_digest" in self.described:
            if runner.checkpoint.content_digest() == self.described["weights_digest"]:
                return True
            if not self.pair[layout.SAMPLES].exists():
                return False
        return self._gives_stored_activations(runner)

    def _fitted_now(self) -> Probe:
        """A profile, or an earlier release's run, has no probe on file, and has the activations."""
        clean = self._stored_activations(list(self._rows["id"]))
        settings = PathwaySettings.given(self.results.settings)
        layers = self._rows["best_layer"].to_numpy(int)
        return fit_probe(self._samples, clean, layers, settings, self.described, CloseCalls())

    def _combination(self) -> Combination | None:
        """Fits it to the run's records, if they are here."""
        log_probabilities = self.results.log_probabilities(self.pair)
        if not log_probabilities:
            return None
        logits = logit_of(self._rows["p_clean"].to_numpy())
        least = np.array([min(own) for own in log_probabilities])
        return fit_combination(self._rows["correct"].to_numpy(bool), logits, least)

    @property
    def _rows(self) -> pd.DataFrame:
        return self.results.rows_of(self.results.samples, self.described)

    def _recorded_source(self) -> str | None:
        if self.pair[layout.MODEL_FOLDER].exists():
            [noted] = storage.read_lines(self.pair[layout.MODEL_FOLDER])
            if noted["folder"] and Path(noted["folder"]).is_dir():
                return str(noted["folder"])
        if "source" in self.described:
            return self.probe.about.source
        # Earlier releases gave a name, and the second also the Hub id in a phrase.
        name = str(self.described.get("weights", self.described["model"]))
        name = name.removeprefix("the weights of ")
        if not self.described.get("revision"):
            return name if Path(name).is_dir() else None
        if DEFAULT_MODEL.endswith(f"/{name}"):
            return DEFAULT_MODEL
        return name if "/" in name and " " not in name else None

    @cached_property
    def _samples(self) -> list[Sample]:
        samples = self.results.stored_samples(self.pair)
        if len(samples) != self.described["samples"]:
            raise DepthprobeError(
                f"{self.pair[layout.SAMPLES]} is absent, or is of another run than these results. "
                "Get it with `dvc pull`, or compute it with `depthprobe reproduce`."
            )
        return samples

    def _stored_activations(self, ids: list[str]) -> np.ndarray:
        return self.results.activations(ids, model=self.pair.model, dataset=self.pair.dataset)

    def _gives_stored_activations(self, runner: Runner) -> bool:
        samples, probed = self._samples[:_REPLAYED], self.probe.about.activations
        stored = self._stored_activations([sample.id for sample in samples])
        for sample in samples:
            prompt = prompt_tokens(runner.tokenizer, sample.question, self.probe.about.answers)
            is_known = max(sample.tokens) < runner.checkpoint.config.vocab_size
            if not is_known or prompt != sample.tokens[: sample.answer_start]:
                return False
        inputs = [Input(probed_tokens(sample, probed)) for sample in samples]
        found = np.stack(runner.collect(Activations(probed.site), inputs))
        reach = _TOLERANCES[runner.precision] * np.linalg.norm(stored)
        return bool(found.shape == stored.shape and np.linalg.norm(found - stored) <= reach)


def choose_probe(results: StoredResults, model: str | None, trained_on: str | None) -> StoredProbe:
    """`model` is the name of one of the run's models, or the place of its weights."""
    every = [
        StoredProbe(results, pair, described)
        for pair, described in zip(results.pairs, results.overview["pieces"], strict=True)
    ]
    chosen = [p for p in every if trained_on in (None, p.pair.dataset, p.described["label"])]
    if model and len({each.pair.model for each in chosen}) > 1:
        chosen = _of_model(chosen, model)
    if len(chosen) == 1:
        return chosen[0]
    choices = "".join(
        f"\n  --model {each.described['model']} --trained-on {each.pair.dataset}"
        for each in chosen or every
    )
    cause = "several probes" if chosen else "no probe of that model and set"
    raise DepthprobeError(f"{results.folder} has {cause}. Choose one:{choices}")


def _of_model(probes: list[StoredProbe], model: str) -> list[StoredProbe]:
    spec = ModelSpec(source=model)
    if spec.is_folder:
        digests = {
            "model_digest": Checkpoint.model_digest,
            "weights_digest": Checkpoint.content_digest,
        }
        for key in digests.keys() & probes[0].described.keys():
            digest = digests[key](Checkpoint(spec))
            if same := [each for each in probes if each.described[key] == digest]:
                return same
    names = (model, spec.name, spec.model_copy(update={"long_name": True}).name)
    return [each for each in probes if each.described["model"] in names]
