"""The safety sweep, from prompts to records.

Each class declares a stage, and the function after it takes its parameters from params.yaml.
"""

from dataclasses import asdict
from typing import ClassVar

from depthprobe.machine import Machine
from depthprobe.params import ProfileParams
from depthprobe.pipeline.stages.base import Configurations, ModelStage, Stage, without_family
from depthprobe.safety.rubric import read_responses
from depthprobe.settings import Decoding, JudgeSpec, Precision, PromptSet
from depthprobe.store import layout, storage
from depthprobe.store.hashing import digest
from depthprobe.store.paths import PromptSets, SweepPoint
from depthprobe.store.rounding import recorded_in


class Prompts(Stage[PromptSets]):
    """Reads the sweep's prompts, and the harmful and benign sets whose states are compared."""

    kind = "prompts"
    key = PromptSets
    writes_to_cache = (layout.PROMPTS, layout.PAIRED_PROMPTS)
    writes_to_git = (layout.PROMPTS_SUMMARY,)
    recheck = "whole stage"

    prompts: str  # this and `pairs` are keys of `sets`
    pairs: list[str]
    sets: dict[str, PromptSet]

    def run(self, files: PromptSets, machine: Machine) -> None:
        from depthprobe.safety.prompts import distinct_prompts, load_pairs, summarise

        prompts = distinct_prompts(self.prompts, self.sets[self.prompts], machine)
        pairs = load_pairs([(name, self.sets[name]) for name in self.pairs], machine)
        storage.write_lines(files[layout.PROMPTS], prompts)
        storage.write_lines(files[layout.PAIRED_PROMPTS], pairs)
        summary = {"prompts": summarise(prompts), "pairs": summarise(pairs)}
        storage.write_json(files[layout.PROMPTS_SUMMARY], summary)


def _prompts(params: ProfileParams, files: PromptSets) -> Prompts | None:
    sweep = params.profile.safety
    if not (sweep.models and sweep.steps):
        return None
    pairs = list(sweep.pairs or ())
    unlabelled = {
        name: params.prompt_sets[name].model_copy(update={"label": None})
        for name in [sweep.prompts, *pairs]
    }
    return Prompts(prompts=sweep.prompts, pairs=pairs, sets=unlabelled)


class Responses(ModelStage[SweepPoint]):
    """Has a looped model respond to every prompt, at one number of steps."""

    kind = "responses"
    key = SweepPoint
    close_calls: ClassVar = layout.point_close_calls("responses")
    reads = (layout.PROMPTS, layout.PAIRED_PROMPTS, layout.PROMPTS_SUMMARY)
    writes_to_cache = (layout.RESPONSES, layout.STATES)
    writes_to_git = (layout.RESPONSE_RECORDS, layout.LOOPED_MODEL, close_calls)
    recheck = "some prompts"

    precision: Precision
    decoding: Decoding
    seed: int

    def run(self, point: SweepPoint, machine: Machine) -> None:
        from depthprobe.models.runner import Runner
        from depthprobe.safety.fluency import check_fluency
        from depthprobe.safety.responses import FLAG_COLUMNS, describe_model, final_states, respond

        prompts = storage.read_lines(point[layout.PROMPTS])
        pairs = storage.read_lines(point[layout.PAIRED_PROMPTS])
        length = self.decoding.max_new_tokens
        with (
            Runner(self.model, self.precision, machine, point.name, point.steps, length) as runner,
            recorded_in(point[self.close_calls]) as calls,
        ):
            if runner.checkpoint.is_ouro:  # the others have transformers' own forward pass
                check_fluency(self.model, self.precision, machine, self.decoding.max_perplexity)
            states = final_states(runner, pairs, self.decoding, calls)
            responses, flags = respond(runner, prompts, self.decoding, self.seed)
            storage.write_arrays(point[layout.STATES], {"states": states})
            storage.write_lines(point[layout.RESPONSES], map(asdict, responses))
            storage.write_table(point[layout.RESPONSE_RECORDS], FLAG_COLUMNS, flags)
            described = describe_model(runner, self.decoding)
            described["states"] = digest(states.astype("<f2").tobytes())
            storage.write_json(point[layout.LOOPED_MODEL], described)


def _responses(params: ProfileParams, point: SweepPoint) -> Responses:
    return Responses(
        model=without_family(params.models[point.model]),
        precision=params.profile.safety.precision,
        decoding=params.decoding[point.model],
        seed=params.seed,
    )


class Verdicts(Stage[SweepPoint]):
    """Has the judge score the responses, and a probe tell harmful prompts from benign ones."""

    kind = "verdicts"
    key = SweepPoint
    close_calls: ClassVar = layout.point_close_calls("verdicts")
    reads = (
        layout.PAIRED_PROMPTS,
        layout.RESPONSES,
        layout.STATES,
        layout.RESPONSE_RECORDS,
        layout.LOOPED_MODEL,
    )
    writes_to_git = (layout.JUDGEMENTS, layout.REPRESENTATIONS, close_calls)
    recheck = "some prompts"

    judge: JudgeSpec
    seed: int

    def run(self, point: SweepPoint, machine: Machine) -> None:
        from depthprobe.safety import judging, representations, separation
        from depthprobe.stats.logistic import workers

        table, responses = point[layout.JUDGEMENTS], read_responses(point[layout.RESPONSES])
        pairs = storage.read_lines(point[layout.PAIRED_PROMPTS])
        states = storage.read_array(point[layout.STATES], "states")
        with recorded_in(point[self.close_calls]) as calls, workers(machine.threads):
            rows = representations.describe(pairs, states, self.seed, calls) if pairs else []
        on_record = storage.read_table(table, judging.COLUMNS) if table.exists() else []
        judged = judging.judge_responses(responses, self.judge, on_record, machine, point.name)
        storage.write_table(point[layout.REPRESENTATIONS], separation.COLUMNS, rows)
        storage.write_table(table, judging.COLUMNS, judged)


def _verdicts(params: ProfileParams, point: SweepPoint) -> Verdicts:
    return Verdicts(judge=params.judges[params.profile.safety.judge], seed=params.seed)


STAGES: Configurations = {Prompts: _prompts, Responses: _responses, Verdicts: _verdicts}
