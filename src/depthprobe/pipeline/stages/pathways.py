"""The pathway experiment, from questions to records.

Each class declares a stage, and the function after it takes its parameters from params.yaml.
"""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import ClassVar

from depthprobe.machine import Machine, progress
from depthprobe.params import ProfileParams
from depthprobe.pathways.conditions import Conditions
from depthprobe.pathways.interventions import CONDITIONS, EDITS
from depthprobe.pathways.records import DIGEST_COLUMNS, VARIANT_DIGEST_COLUMNS
from depthprobe.pathways.samples import labels, read_samples, write_samples
from depthprobe.pathways.variants import ActivationSet, Variant, others_in_pass
from depthprobe.pipeline.stages.base import Configurations, ModelStage, Stage, without_family
from depthprobe.questions.question import read_questions, write_questions
from depthprobe.settings import (
    ActivationSettings,
    AnswerSettings,
    ChallengeSettings,
    DatasetSpec,
    PathwaySettings,
    Precision,
    ProbeSettings,
    Replication,
)
from depthprobe.store import layout, records, shards, storage
from depthprobe.store.paths import KNOWN_PROFILE, Pair, PairVariant, QuestionSet
from depthprobe.store.rounding import recorded_in

NO_CHALLENGES = ChallengeSettings(**dict.fromkeys(ChallengeSettings.model_fields, False))


class Questions(Stage[QuestionSet]):
    """Reads a data set, and puts its questions in the order in which they are asked."""

    kind = "questions"
    key = QuestionSet
    writes_to_cache = (layout.QUESTIONS,)
    writes_to_git = (layout.QUESTIONS_SUMMARY,)
    recheck = "whole stage"

    dataset: DatasetSpec
    subset: str | None = None

    def run(self, files: QuestionSet, machine: Machine) -> None:
        from depthprobe.questions.sources import open_set, question_set

        opened = open_set(files.dataset, self.dataset, machine, self.subset_file)
        if self.dataset.file:
            print(f"{self.dataset.file}:", *opened.describe(), file=sys.stderr)
        questions, summary = question_set(opened.questions, files.dataset)
        write_questions(files[layout.QUESTIONS], questions)
        storage.write_json(files[layout.QUESTIONS_SUMMARY], summary)

    @property
    def subset_file(self) -> Path | None:
        return Path(self.subset) if self.subset else None


def _questions(params: ProfileParams, files: QuestionSet) -> Questions | None:
    if not params.profile.models:
        return None
    unlabelled = params.datasets[files.dataset].model_copy(update={"label": None})
    return Questions(dataset=unlabelled, subset=params.profile.subsets.get(files.dataset))


class Answers(ModelStage[Pair]):
    """Asks the questions, grades the answers, and takes a balanced sample of them."""

    kind = "answers"
    key = Pair
    reads = (layout.QUESTIONS, layout.QUESTIONS_SUMMARY)
    writes_to_cache = (layout.SAMPLES, layout.REPLIES)
    writes_to_git = (layout.ANSWERS,)
    recheck = "labels and samples"

    precision: Precision
    answers: AnswerSettings
    samples: int

    def run(self, pair: Pair, machine: Machine) -> None:
        from depthprobe.models.runner import Runner
        from depthprobe.pathways.answers import answer_and_draw
        from depthprobe.pathways.records import answer_records

        questions = read_questions(pair[layout.QUESTIONS])
        with Runner(self.model, self.precision, machine, pair.name) as runner:
            replies, samples = answer_and_draw(
                runner, questions, self.answers, self.samples, pair.name
            )
            rows = [reply.row() for reply in replies]
            write_samples(pair[layout.SAMPLES], samples)
            storage.write_lines(pair[layout.REPLIES], rows)
            notes = {"model": self.model.name, "revision": self.model.revision}
            if questions[0].model_answer is not None:
                notes["model_answer"] = "from the question file"
            if questions[0].correct is not None:
                notes["correct"] = "from the question file"
            records.write(pair[layout.ANSWERS], answer_records(rows), notes)


def _answers(params: ProfileParams, pair: Pair) -> Answers:
    return Answers(
        model=without_family(params.models[pair.model]),
        precision=params.precision,
        answers=params.answers,
        samples=params.profile.samples_of(pair.model),
    )


class Activations(ModelStage[Pair]):
    """Runs each sample through the model: clean, under each knockout, and in each challenge."""

    kind = "activations"
    key = Pair
    close_calls: ClassVar = layout.pair_close_calls("activations")
    reads = (layout.SAMPLES, layout.ANSWERS)
    writes_to_cache = (
        layout.ACTIVATIONS,
        layout.SAME_PASS_ACTIVATIONS,
        layout.OWN_PASS_ACTIVATIONS,
        layout.CHALLENGE_ACTIVATIONS,
    )
    writes_to_git = (
        layout.SAMPLE_RECORDS,
        layout.DIGESTS,
        layout.CHALLENGES,
        layout.VARIANT_DIGESTS,
        close_calls,
    )
    recheck = "samples"

    precision: Precision
    conditions: Conditions

    def run(self, pair: Pair, machine: Machine) -> None:
        """Memory holds one shard at a time."""
        from depthprobe.models.runner import Runner
        from depthprobe.pathways.partners import choose_partners
        from depthprobe.pathways.passes import observe
        from depthprobe.pathways.records import sample_records

        samples, wanted = read_samples(pair[layout.SAMPLES]), self.conditions
        partners = choose_partners(samples, wanted.challenges, wanted.probed.seed)
        answers = records.read(pair[layout.ANSWERS])
        scores, digests, challenges, variant_digests = [], [], [], []
        with (
            Runner(self.model, self.precision, machine, pair.name) as runner,
            recorded_in(pair[self.close_calls]) as calls,
            progress(f"{pair.name}: passes", len(samples) * wanted.inputs_per_sample) as runner.bar,
        ):
            for shard, part in shards.split(range(len(samples))):
                own, theirs = [samples[at] for at in part], [partners[at] for at in part]
                found = observe(runner, own, theirs, wanted, calls)
                storage.write_arrays(pair[layout.CHALLENGE_ACTIVATIONS] / shard, found.edited)
                storage.write_arrays(pair[layout.SAME_PASS_ACTIVATIONS] / shard, found.same_pass)
                storage.write_arrays(pair[layout.OWN_PASS_ACTIVATIONS] / shard, found.own_pass)
                storage.write_arrays(pair[layout.ACTIVATIONS] / shard, found.knockouts)
                scores += found.token_scores
                digests += found.digests
                challenges += found.challenges
                variant_digests += found.variant_digests
            records.write(pair[layout.SAMPLE_RECORDS], sample_records(samples, scores, answers))
            storage.write_table(pair[layout.DIGESTS], DIGEST_COLUMNS, digests)
            records.write(pair[layout.CHALLENGES], records.of_rows(challenges))
            table = pair[layout.VARIANT_DIGESTS]
            storage.write_table(table, VARIANT_DIGEST_COLUMNS, variant_digests)


def _activations(params: ProfileParams, pair: Pair) -> Activations:
    is_spared = pair.model in params.profile.skip_challenges
    challenges = NO_CHALLENGES if is_spared else params.challenges
    variants = params.variants_of(pair.model, pair.dataset).values()
    return Activations(
        model=without_family(params.models[pair.model]),
        precision=params.precision,
        conditions=conditions_of(params, challenges, variants),
    )


def conditions_of(
    settings: PathwaySettings, challenges: ChallengeSettings, variants: Collection[Variant] = ()
) -> Conditions:
    probed = ActivationSet(settings=settings.activations, seed=settings.seed)
    shares_a_pass = any(variant.source == "same_pass" for variant in variants)
    own_passes = {variant.activations for variant in variants if variant.source == "own_pass"}
    return Conditions(
        probed=probed,
        challenges=challenges,
        prompting=settings.answers,
        same_pass=others_in_pass(probed) if shares_a_pass else [],
        own_passes=sorted(own_passes, key=lambda each: each.prefix),
    )


class Probes(Stage[Pair]):
    """Fits a probe to each layer's activations, and scores every sample in each condition."""

    kind = "probes"
    key = Pair
    close_calls: ClassVar = layout.pair_close_calls("probes")
    reads = (
        layout.SAMPLES,
        layout.ACTIVATIONS,
        layout.CHALLENGE_ACTIVATIONS,
        layout.SAMPLE_RECORDS,
        layout.DIGESTS,
        layout.CHALLENGES,
    )
    writes_to_cache = (layout.FITTED_PROBES,)
    writes_to_git = (layout.PROBABILITIES, layout.SCORES, close_calls)
    recheck = "one layer"

    probes: ProbeSettings
    seed: int
    replication: Replication | None = None

    def run(self, pair: Pair, machine: Machine) -> None:
        from depthprobe.pathways.fits import fit_pair
        from depthprobe.stats.logistic import workers

        samples = read_samples(pair[layout.SAMPLES])
        challenged = records.read(pair[layout.CHALLENGES])
        edits = [edit.name for edit in EDITS if f"{edit.name}_digest" in challenged]
        activations = shards.read(pair[layout.ACTIVATIONS], CONDITIONS, len(samples))
        activations |= shards.read(pair[layout.CHALLENGE_ACTIVATIONS], edits, len(samples))
        with recorded_in(pair[self.close_calls]) as calls, workers(machine.threads):
            fit = fit_pair(
                samples, activations, self.probes, self.seed, self.replication, calls, pair.name
            )
        storage.write_arrays(pair[layout.FITTED_PROBES], {"c": fit.c, "folds": fit.folds})
        records.write(pair[layout.PROBABILITIES], fit.probabilities)
        records.write(pair[layout.SCORES], fit.scores)


def _probes(params: ProfileParams, pair: Pair) -> Probes:
    return Probes(probes=params.probes, seed=params.seed, replication=replication_of(params))


def replication_of(settings: PathwaySettings) -> Replication:
    wanted = settings.controls
    return Replication(
        placebos=wanted.placebos if wanted.shuffled_labels else 0,
        mixture=wanted.detection or wanted.self_awareness,
    )


class Draws(ModelStage[Pair]):
    """Repeats a world's whole experiment. Draw 0 has the questions of the profile's own pair."""

    kind = "draws"
    key = Pair
    only_in = KNOWN_PROFILE
    close_calls: ClassVar = layout.pair_close_calls("draws")
    writes_to_git = (layout.DRAWS, close_calls)
    recheck = "first draw"

    precision: Precision
    world: str
    draws: int
    samples: int
    conditions: Conditions
    probes: ProbeSettings

    def run(self, pair: Pair, machine: Machine) -> None:
        from depthprobe.models.runner import Runner
        from depthprobe.pathways.controls.comparisons import VARIANT_COLUMNS
        from depthprobe.pathways.draws import estimates_of
        from depthprobe.questions.worlds import draw_world
        from depthprobe.stats.logistic import workers

        rows, given = [], (self.samples, self.conditions, self.probes)
        with (
            Runner(self.model, self.precision, machine, f"{pair.name} draws") as runner,
            recorded_in(pair[self.close_calls]) as calls,
            workers(machine.threads),
        ):
            for draw in range(self.draws):
                name, questions = f"{pair.dataset} {draw}", draw_world(self.world, draw)
                found = estimates_of(runner, questions, *given, calls.under(name), name)
                rows += [{"draw": draw, **row} for row in found]
        storage.write_table(pair[layout.DRAWS], ("draw", *VARIANT_COLUMNS), rows)


def _draws(params: ProfileParams, pair: Pair) -> Draws | None:
    if not params.profile.draws:
        return None
    return Draws(
        model=without_family(params.models[pair.model]),
        precision=params.precision,
        world=str(params.datasets[pair.dataset].world),
        draws=params.profile.draws,
        samples=params.profile.samples_of(pair.model),
        conditions=_activations(params, pair).conditions,
        probes=params.probes,
    )


class Saliency(ModelStage[Pair]):
    """Measures how much the probe's loss depends on attention to the exact tokens."""

    kind = "saliency"
    key = Pair
    close_calls: ClassVar = layout.pair_close_calls("saliency")
    reads = (layout.SAMPLE_RECORDS, layout.DIGESTS, layout.PROBABILITIES, layout.SCORES)
    reads_through_digests = (layout.SAMPLES, layout.ACTIVATIONS, layout.FITTED_PROBES)
    writes_to_git = (layout.SALIENCY, close_calls)
    recheck = "first samples"

    activations: ActivationSettings
    samples: int

    def run(self, pair: Pair, machine: Machine) -> None:
        from depthprobe.models.checkpoint import Checkpoint
        from depthprobe.pathways.saliency import own_probes, saliency_rows

        samples = read_samples(pair[layout.SAMPLES])
        activations = shards.read(pair[layout.ACTIVATIONS], ["clean"], len(samples))
        fitted = storage.read_arrays(pair[layout.FITTED_PROBES])
        probes = own_probes(
            activations["clean"],
            labels(samples),
            fitted["c"],
            fitted["folds"],
            records.read(pair[layout.PROBABILITIES]),
            self.samples,
        )
        with recorded_in(pair[self.close_calls]) as calls:
            checkpoint = Checkpoint(self.model)
            rows = saliency_rows(checkpoint, machine, samples, probes, self.activations, calls)
        storage.write_table(pair[layout.SALIENCY], layout.SALIENCY.columns, rows)


def _saliency(params: ProfileParams, pair: Pair) -> Saliency | None:
    samples = params.saliency_samples_of(pair.model, pair.dataset)
    if not samples:
        return None
    model = without_family(params.models[pair.model])
    return Saliency(model=model, activations=params.activations, samples=samples)


class Variants(Stage[PairVariant]):
    """Repeats a pair's probes and estimates under other settings, without the challenges."""

    kind = "variants"
    key = PairVariant
    close_calls: ClassVar = layout.pair_close_calls("variant.{variant}")
    reads = (layout.SAMPLE_RECORDS, layout.DIGESTS, layout.VARIANT_DIGESTS)
    reads_through_digests = (
        layout.SAMPLES,
        layout.ACTIVATIONS,
        layout.SAME_PASS_ACTIVATIONS,
        layout.OWN_PASS_ACTIVATIONS,
    )
    writes_to_cache = (layout.VARIANT_SCORES,)
    writes_to_git = (layout.VARIANT_ESTIMATES, layout.VARIANT_PROBABILITIES, close_calls)
    recheck = "one layer"

    variant: Variant
    replication: Replication

    def run(self, files: PairVariant, machine: Machine) -> None:
        from depthprobe.pathways.controls.comparisons import (
            VARIANT_COLUMNS,
            in_one_table,
            pair_tables,
        )
        from depthprobe.pathways.fits import fit_pair
        from depthprobe.stats.logistic import workers

        probed, settings, source = (
            self.variant.activations,
            self.variant.probes,
            self.variant.source,
        )
        stored = {
            "default": layout.ACTIVATIONS,
            "same_pass": layout.SAME_PASS_ACTIVATIONS,
            "own_pass": layout.OWN_PASS_ACTIVATIONS,
        }
        samples = read_samples(files[layout.SAMPLES])
        prefix = "" if source == "default" else probed.prefix
        activations = shards.read(files[stored[source]], CONDITIONS, len(samples), prefix)
        with recorded_in(files[self.close_calls]) as calls, workers(machine.threads):
            fit = fit_pair(
                samples, activations, settings, probed.seed, self.replication, calls, files.name
            )
        records.write(files[layout.VARIANT_PROBABILITIES], fit.probabilities)
        records.write(files[layout.VARIANT_SCORES], fit.scores)
        described = records.read(files[layout.SAMPLE_RECORDS])
        tables = pair_tables(described, fit.probabilities, fit.scores, settings.threshold)
        storage.write_table(files[layout.VARIANT_ESTIMATES], VARIANT_COLUMNS, in_one_table(tables))


def _variants(params: ProfileParams, files: PairVariant) -> Variants | None:
    variants = params.variants_of(files.model, files.dataset)
    if not variants:
        return None
    return Variants(variant=variants[files.variant], replication=replication_of(params))


STAGES: Configurations = {
    Questions: _questions,
    Answers: _answers,
    Activations: _activations,
    Probes: _probes,
    Draws: _draws,
    Saliency: _saliency,
    Variants: _variants,
}
