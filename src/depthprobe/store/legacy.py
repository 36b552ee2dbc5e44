"""The one module that reads format 1, in which two releases wrote.

Both kept each pair's files in `pieces/`, with its own copy of every table. The second also kept its
records there, as JSON Lines. Tables, digests and artifacts are as they are now.
"""

import json
from pathlib import Path

from depthprobe.errors import DepthprobeError
from depthprobe.store import layout, records, storage
from depthprobe.store.paths import Folders, Pair, SweepPoint
from depthprobe.store.records import Records
from depthprobe.store.storage import Cells, Row

_ASKED = ("id", "answer", "correct", "flaw")
_BEHAVIOUR = ("donor", "abstains", "true_log_odds")


def records_folder(folders: Folders) -> Path:
    return folders.results / "pieces"


def has_records(folders: Folders) -> bool:
    return any(file.is_file() for file in records_folder(folders).rglob("*.json"))


def is_format_1(overview: Path, folders: Folders) -> bool:
    return json.loads(overview.read_bytes())["format"] == 1 and has_records(folders)


def folder_of(files: Pair | SweepPoint) -> Path:
    experiment = "pathways" if isinstance(files, Pair) else "safety"
    return records_folder(files.folders) / experiment / files.name


def model_key(folders: Folders, described: Row) -> str:
    """The first release's overview gave a model's name alone."""
    for counts in sorted(
        records_folder(folders).glob(f"pathways/*/{described['dataset']}/counts.json")
    ):
        if storage.read_json(counts)["model"] == described["model"]:
            return counts.parent.parent.name
    raise DepthprobeError(f"{records_folder(folders)} has no results of {described['model']}.")


def read_pair(pair: Pair) -> dict[str, Records]:
    """Returns the records that it has. The first release kept its probabilities out of git."""
    folder = folder_of(pair)
    found = read_fit(folder)
    if (file := folder / "answers.jsonl").exists():
        asked = storage.read_lines(file)
        found["answers"] = records.of_rows(asked, _ASKED)
        found["samples"] = records.of_rows([row for row in asked if "sample" in row])
        del found["samples"]["flaw"]
    elif (file := pair[layout.SAMPLES].with_name("readings.safetensors")).exists():
        found["probabilities"] = storage.read_arrays(file)
    return found


def read_fit(folder: Path) -> dict[str, Records]:
    """Of a pair, or of one of its variants. Its scores held the challenges' fields too."""
    found = {}
    for name in ("probabilities", "scores"):
        if (file := folder / f"{name}.jsonl").exists():
            found[name] = records.of_rows(storage.read_lines(file))
    if scores := found.get("scores"):
        challenged = [name for name in scores if name in _BEHAVIOUR or name.endswith("_digest")]
        found["challenges"] = {"id": scores["id"]} | {name: scores.pop(name) for name in challenged}
    return found


def read_notes(pair: Pair) -> Row:
    counts = storage.read_json(folder_of(pair) / "counts.json")
    return {k: counts[k] for k in ("model", "revision", "model_answer", "correct") if k in counts}


def read_variant_digests(pair: Pair) -> list[Cells]:
    def digests(table: str) -> dict[str, str]:
        rows = storage.read_table(folder_of(pair) / f"{table}.csv", ("id", "activations"))
        return {row["id"]: row["activations"] for row in rows}

    same, own = digests("other_digests"), digests("variant_digests")
    return [
        {"id": key, "same_pass": same.get(key, ""), "own_pass": own.get(key, "")}
        for key in digests("digests")
    ]


def read_variant_tables(pair: Pair, variant: str) -> dict[str, list[Cells]]:
    tables = {}
    for name in ("pathways", "controls", "detection"):
        rows = storage.read_table(folder_of(pair) / f"variant_{name}.csv", ["variant"])
        tables[name] = [row for row in rows if row.pop("variant") == variant]
    return tables


def read_variant_settings(pair: Pair) -> Row:
    index = folder_of(pair) / "variants" / "index.json"
    variants = storage.read_json(index)["variants"] if index.exists() else {}
    return {name: {k: v for k, v in own.items() if k != "inputs"} for name, own in variants.items()}


def read_summary(folders: Folders, name: str) -> Row:
    """Of a set of questions or prompts. Its label is now a parameter of the tables."""
    summary = storage.read_json(records_folder(folders) / f"{name}.json")
    return {key: value for key, value in summary.items() if key != "label"}


def read_close_calls(folder: Path, *stages: str) -> list[Row]:
    """Of stages that are now one."""
    files = [folder / "close_calls" / f"{stage}.jsonl" for stage in stages]
    calls = {call["id"]: call for file in files for call in storage.read_lines(file)}
    return [calls[key] for key in sorted(calls)]


def code_of(kind: str) -> Row:
    """The code that wrote them, with the digest that it gave on the fixture."""
    fixture = storage.read_json(Path(__file__).with_name("format_1_fixture.json"))
    return {"identity": "format 1", "fixture": fixture[kind]}


def bounded(row: Cells) -> Cells:
    """A variant's row of the layers' table. Format 1 let an interval of ΔP pass its bounds."""
    ends = {end: float(row[end]) for end in ("low", "high") if row[end]}
    return row | {
        end: storage.cell(min(max(v, -100.0), 100.0))
        for end, v in ends.items()
        if "delta_p" in row["metric"]
    }
