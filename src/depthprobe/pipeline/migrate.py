"""Brings a profile's results from format 1 to format 2, and has DVC record them. No model runs."""

import shutil

from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.params import Params
from depthprobe.pathways.controls.comparisons import VARIANT_COLUMNS, in_one_table
from depthprobe.pathways.records import VARIANT_DIGEST_COLUMNS
from depthprobe.pipeline import dvc_calls, dvc_files, plan
from depthprobe.pipeline.jobs import Job, record_jobs
from depthprobe.pipeline.stages.pathways import Answers, Variants
from depthprobe.settings import differing
from depthprobe.store import baseline, layout, legacy, records, storage
from depthprobe.store.paths import Folders, Pair, PairVariant, PromptSets, QuestionSet, SweepPoint


def migrate(params: Params, profile: str) -> int:
    """Returns the number of stages. They count as made by older code, until `recertify` passes."""
    own, folders = params.of(profile), Folders.of(profile)
    if not legacy.has_records(folders):
        raise DepthprobeError(f"{folders.results} has no results of format 1.")
    if not any(legacy.records_folder(folders).rglob("*.jsonl")):
        raise DepthprobeError(
            f"{profile} has tables and no records, as the first release wrote it. `load` and "
            f"`diff` open it. Move {folders.results} elsewhere to run it again."
        )
    jobs = [job for job in record_jobs(own) if _was_run(job, folders)]
    _check_all_is_converted(jobs, folders)
    _check_settings(storage.read_json(folders.overview)["settings"], own.method, "settings")
    for job in (job for job in jobs if job.stage):
        _check_job(job)
    if baseline.is_tracked() and (lost := baseline.uncommitted(legacy.records_folder(folders))):
        raise DepthprobeError(f"commit {lost[0]} first, so that git keeps it as it was.")
    for job in jobs:
        convert(job)
    folders.receipt.unlink(missing_ok=True)
    planned = plan.plan_records(params, profile)
    for job in (job for job in jobs if job.stage):
        planned["stages"][job.name]["code"] = legacy.code_of(job.kind)
    storage.write_json(folders.plan, planned)
    dvc_files.keep_current(profile)
    dvc_calls.commit(profile, ["plan", *(job.name for job in jobs)])
    plan.set_analysed([*plan.analysed(), profile])
    _set_aside(folders)  # last, so that the same command continues an interrupted migration
    return len(jobs)


def _set_aside(folders: Folders) -> None:
    """The old files are kept among the artifacts, in case git does not hold them."""
    old = legacy.records_folder(folders)
    shutil.copytree(old, folders.artifacts / "format-1", dirs_exist_ok=True)
    shutil.rmtree(old.rename(old.with_name(".pieces.partial")))


def convert(job: Job) -> None:
    key = job.key
    if not job.stage:
        job.run(Machine())
    elif isinstance(key, QuestionSet):
        summary = legacy.read_summary(key.folders, f"questions/{key.dataset}")
        storage.write_json(key[layout.QUESTIONS_SUMMARY], summary)
    elif isinstance(key, PromptSets):
        summary = {name: legacy.read_summary(key.folders, name) for name in ("prompts", "pairs")}
        storage.write_json(key[layout.PROMPTS_SUMMARY], summary)
    elif isinstance(key, PairVariant):
        _convert_variant(key)
    elif isinstance(key, SweepPoint):
        _convert_point(job.kind, key)
    elif isinstance(key, Pair):
        _convert_pair(job.kind, key)


def _convert_pair(kind: str, pair: Pair) -> None:
    folder, found, stages = legacy.folder_of(pair), legacy.read_pair(pair), [kind]
    if kind == "answers":
        records.write(pair[layout.ANSWERS], found["answers"], legacy.read_notes(pair))
        return
    if kind == "activations":
        records.write(pair[layout.SAMPLE_RECORDS], found["samples"])
        storage.copy(folder / "digests.csv", pair[layout.DIGESTS])
        records.write(pair[layout.CHALLENGES], found["challenges"])
        digests = legacy.read_variant_digests(pair)
        storage.write_table(pair[layout.VARIANT_DIGESTS], VARIANT_DIGEST_COLUMNS, digests)
        stages += ["answers", "challenges", "variant_activations"]
    elif kind == "probes":
        records.write(pair[layout.PROBABILITIES], found["probabilities"])
        records.write(pair[layout.SCORES], found["scores"])
        stages.append("scores")
    else:
        storage.copy(folder / "saliency.csv", pair[layout.SALIENCY])
    storage.write_lines(
        pair[layout.pair_close_calls(kind)], legacy.read_close_calls(folder, *stages)
    )


def _convert_variant(files: PairVariant) -> None:
    folder = legacy.folder_of(files.pair) / "variants" / files.variant
    found = legacy.read_fit(folder)
    records.write(files[layout.VARIANT_PROBABILITIES], found["probabilities"])
    records.write(files[layout.VARIANT_SCORES], found["scores"])
    tables = legacy.read_variant_tables(files.pair, files.variant)
    storage.write_table(files[layout.VARIANT_ESTIMATES], VARIANT_COLUMNS, in_one_table(tables))
    storage.write_lines(
        files[Variants.close_calls], legacy.read_close_calls(folder, "probes", "scores")
    )


def _convert_point(kind: str, point: SweepPoint) -> None:
    folder, is_responses = legacy.folder_of(point), kind == "responses"
    tables = [layout.JUDGEMENTS, layout.REPRESENTATIONS]
    for table in [layout.RESPONSE_RECORDS] if is_responses else tables:
        storage.copy(folder / point[table].name, point[table])
    if is_responses:
        described = storage.read_json(folder / "model.json") | {"states": None}
        del described["family"]
        storage.write_json(point[layout.LOOPED_MODEL], described)
    calls = legacy.read_close_calls(folder, "representations")
    own = [call for call in calls if call["id"].startswith("states ") == is_responses]
    storage.write_lines(point[layout.point_close_calls(kind)], own)


def _was_run(job: Job, folders: Folders) -> bool:
    key = job.key
    if isinstance(key, SweepPoint):
        return (legacy.folder_of(key) / "verdicts.csv").exists()
    if isinstance(key, Pair):
        return (legacy.folder_of(key.pair) / "variant_pathways.csv").exists()
    name = f"questions/{key.dataset}" if isinstance(key, QuestionSet) else "pairs"
    return not job.stage or (legacy.records_folder(folders) / f"{name}.json").exists()


def _check_all_is_converted(jobs: list[Job], folders: Folders) -> None:
    """Results under a key that params.yaml no longer has would be set aside, and not converted."""
    converted = set()
    for key in (job.key for job in jobs if job.stage):
        if isinstance(key, PairVariant):
            converted.add(legacy.folder_of(key.pair) / "variants" / key.variant)
        elif isinstance(key, Pair | SweepPoint):
            converted.add(legacy.folder_of(key))
    old = legacy.records_folder(folders)
    finished = ["pathways/*/*/variant_pathways.csv", "pathways/*/*/variants/*/scores.jsonl"]
    for pattern in [*finished, "safety/*/*/verdicts.csv"]:
        for file in sorted(old.glob(pattern)):
            if file.parent not in converted:
                raise DepthprobeError(
                    f"the profile in params.yaml does not name the results in {file.parent}. Give "
                    "it the keys of models, data sets, variants and steps that it had. Nothing "
                    "was moved."
                )


def _check_job(job: Job) -> None:
    stage, key = job.stage, job.key
    if isinstance(stage, Answers) and isinstance(key, Pair):
        made = legacy.read_notes(key)
        wanted = {"model": stage.model.name, "revision": stage.model.revision}
        _check_settings({name: made[name] for name in wanted}, wanted, job.name)
    elif isinstance(stage, Variants) and isinstance(key, PairVariant):
        made = legacy.read_variant_settings(key.pair).get(key.variant, {})
        _check_settings(made, stage.variant.model_dump(), job.name)


def _check_settings(made: storage.Row, wanted: storage.Row, subject: str) -> None:
    for key, values in differing({"made": made, "wanted": wanted}).items():
        raise DepthprobeError(
            f"{subject}: the results were made with {key}: {values['made']}, and params.yaml has "
            f"{values['wanted']}. Put that value back to migrate them."
        )
