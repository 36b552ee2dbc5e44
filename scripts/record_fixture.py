"""Records the digests of each stage's values on the fixture, which new code must give again."""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from depthprobe import params
from depthprobe.common import storage
from depthprobe.common.hashing import digest
from depthprobe.common.machine import Machine
from depthprobe.models import seeded
from depthprobe.pipeline.jobs import profile_jobs
from depthprobe.safety import representations

FIXTURE = Path(__file__).resolve().parents[1] / "src/depthprobe/checks/fixture"
ESTIMATE = ("n", "value", "low", "high", "placebo_low", "placebo_high")
VARIANT = ("table", "layer", "method", "metric", "group", "within", *ESTIMATE)


def columns(rows, names=None):
    return {name: [row.get(name, "") for row in rows] for name in names or rows[0]}


def without(content, *names):
    return {name: value for name, value in content.items() if name not in names}


def variant(piece, name):
    rows = [
        {"table": table, **row}
        for table in ("pathways", "controls", "detection")
        for row in storage.read_table(piece.table(f"variant_{table}"))
        if row["variant"] == name
    ]
    return columns(rows, VARIANT)


def values(profile, states):
    [piece], [point] = profile.pieces(), profile.points()
    asked = storage.read_records(piece.answer_records)
    scores = columns(storage.read_records(piece.score_records))
    behaviour = ("donor", "abstains", "true_log_odds")
    challenged = [name for name in scores if name in behaviour or name.endswith("_digest")]
    digests, same, own = (
        columns(storage.read_table(piece.table(f"{kind}digests")))
        for kind in ("", "other_", "variant_")
    )
    summaries = {"prompts": piece.folders.prompts_summary, "pairs": piece.folders.pairs_summary}
    return {
        "questions": [without(storage.read_json(piece.summary), "label")],
        "answers": [
            columns(asked, ("id", "answer", "correct", "flaw")),
            without(columns([row for row in asked if "sample" in row]), "flaw"),
        ],
        "activations": [
            digests,
            {name: scores[name] for name in ("id", *challenged)},
            {"id": same["id"], "same_pass": same["activations"], "own_pass": own["activations"]},
        ],
        "probes": [
            columns(storage.read_records(piece.probability_records)),
            without(scores, *challenged),
        ],
        "saliency": [columns(storage.read_table(piece.table("saliency")))],
        "variants": [variant(piece, name) for name in profile.variants],
        "prompts": [{k: without(storage.read_json(v), "label") for k, v in summaries.items()}],
        "responses": [
            columns(storage.read_table(point.flags)),
            without(storage.read_json(point.description), "family")
            | {"states": digest(states.astype("<f2").tobytes())},
        ],
        "verdicts": [
            columns(storage.read_table(point.verdicts)),
            columns(storage.read_table(point.representations)),
        ],
    }


def main():
    written = params.read_yaml(FIXTURE / "params.yaml")
    written["profiles"]["fixture"]["name"] = "fixture"
    spy = mock.patch.object(representations, "describe", wraps=representations.describe)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), spy as described:
        shutil.copy(FIXTURE / "questions.jsonl", ".")
        seeded.write_weights(Path("seeded"), json.loads((FIXTURE / "config.json").read_text()))
        seeded.write_byte_tokenizer(Path("seeded"))
        loaded = params.Params.model_validate(written | {"profile": written["profiles"]["fixture"]})
        for job in profile_jobs(loaded.of()):
            job.call(job.files(), Machine(device="cpu"))
        found = values(loaded.profile, described.call_args.args[1])
    digests = {stage: digest(json.dumps(own, sort_keys=True)) for stage, own in found.items()}
    storage.write_json(FIXTURE / "digests.json", digests)


if __name__ == "__main__":
    main()
