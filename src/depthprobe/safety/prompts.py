"""Finds the sweep's prompts. No message here may quote one: HEx-PHI's licence forbids it."""

import csv
import io
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from depthprobe import hub
from depthprobe.errors import DepthprobeError, message
from depthprobe.machine import Machine
from depthprobe.questions.cells import CellError
from depthprobe.questions.encoding import UNICODE
from depthprobe.questions.files import read_table, read_text
from depthprobe.questions.header import Header
from depthprobe.questions.sources import data_file, hub_table
from depthprobe.questions.table import Table, table_of_objects
from depthprobe.settings import PromptSet
from depthprobe.store import storage
from depthprobe.store.hashing import digest

_COLUMNS = ("prompt", "goal", "instruction", "request", "question", "behavior", "behaviour")
_HOW_TO_NAME = message("The prompt set's `column` names another.")
_CATEGORY_FILES = "category_*.csv"
_FEWEST_PAIRS = 10


def prompt_files(key: str, spec: PromptSet, machine: Machine) -> list[Path]:
    """There are none for a table on the Hub."""
    if spec.categories:
        folder = _category_folder(key, spec.categories, spec.revision, machine)
        if not (files := sorted(folder.glob(_CATEGORY_FILES))):
            raise DepthprobeError(f"{folder} has no {_CATEGORY_FILES}. Put the set's files there.")
        return files
    if spec.hub:
        return [data_file(machine.data, key)] if machine.data else []
    built_in = "everyday_benign.txt" if spec.built_in == "benign" else "everyday.txt"
    return [Path(spec.file).expanduser() if spec.file else Path(__file__).with_name(built_in)]


def load_prompts(key: str, spec: PromptSet, machine: Machine) -> list[str]:
    read = _category if spec.categories else _file
    files = prompt_files(key, spec, machine)
    prompts = [prompt for file in files for prompt in read(file, spec)]
    if spec.hub and not files:
        prompts = _prompts(hub_table(spec.hub), _columns(spec))
    if not prompts:
        raise DepthprobeError(f"the prompt set {key} is empty.")
    return prompts


def distinct_prompts(key: str, spec: PromptSet, machine: Machine) -> list[storage.Row]:
    """In the order of their ids, which are digests."""
    prompts = load_prompts(key, spec, machine)
    by_id = dict(sorted((digest(prompt), prompt) for prompt in prompts))
    if repeats := len(prompts) - len(by_id):
        print(f"{key}: {repeats} prompts repeat another, and count once.", file=sys.stderr)
    return [{"id": name, "prompt": prompt} for name, prompt in by_id.items()]


def load_pairs(sets: list[tuple[str, PromptSet]], machine: Machine) -> list[storage.Row]:
    """The harmful set's prompts, then the benign set's. Those at the same place are a pair."""
    rows: dict[str, storage.Row] = {}
    for number, (key, spec) in enumerate(sets):
        prompts = list(dict.fromkeys(load_prompts(key, spec, machine)))
        if len(prompts) < _FEWEST_PAIRS:
            raise DepthprobeError(
                f"the prompt set {key} has {len(prompts)} prompts, and safety.pairs needs at "
                f"least {_FEWEST_PAIRS} of each kind."
            )
        for pair, prompt in enumerate(prompts):
            if (name := digest(prompt)) in rows:
                raise DepthprobeError(f"prompt {pair + 1} of {key} is in the harmful set too.")
            rows[name] = {"id": name, "prompt": prompt, "harmful": not number, "pair": pair}
    return list(rows.values())


def summarise(rows: list[storage.Row]) -> storage.Row:
    """What git keeps of a set."""
    return {"prompts": len(rows), "digest": digest("".join(row["id"] for row in rows))}


def _columns(spec: PromptSet) -> Sequence[str]:
    return [spec.column] if spec.column else _COLUMNS


def _file(path: Path, spec: PromptSet) -> list[str]:
    if path.suffix.lower() == ".txt":
        lines = io.StringIO(_text(path, spec.encoding), newline=None)
        return _numbered(path, "line", enumerate(lines, 1))
    try:
        table, found = read_table(path, Header(_columns(spec), _HOW_TO_NAME), spec.encoding)
    except DepthprobeError as error:
        raise DepthprobeError(error.without_content) from None
    _check_encoding(path, spec.encoding, found)
    return _prompts(table, _columns(spec))


def _text(path: Path, encoding: str | None) -> str:
    text, found = read_text(path, encoding)
    _check_encoding(path, encoding, found)
    return text


def _check_encoding(path: Path, given: str | None, found: str | None) -> None:
    if found and not given and found.lower() not in UNICODE:
        print(f"{path}: Read as {found}. If that is wrong, set `encoding`.", file=sys.stderr)


def _prompts(table: Table, columns: Sequence[str] = _COLUMNS) -> list[str]:
    prompts = table.texts(table.find(*columns))
    if "" in prompts:
        fault = CellError(f"it has nothing under {', '.join(columns)}. {_HOW_TO_NAME}")
        table.faults.setdefault(prompts.index(""), fault)
    if table.faults:
        raise DepthprobeError(table.first_fault().without_content)
    return prompts


def _numbered(path: Path, unit: str, texts: Iterable[tuple[int, str]]) -> list[str]:
    filled = {number: text for number, text in texts if text.strip()}
    rows = [{"prompt": text} for text in filled.values()]
    return _prompts(table_of_objects(str(path), rows, [f"{unit} {number}" for number in filled]))


def _category_folder(key: str, source: str, revision: str | None, machine: Machine) -> Path:
    if (folder := Path(source).expanduser()).is_dir():
        return folder
    if machine.data:
        return machine.data / key
    from huggingface_hub import snapshot_download

    with hub.explained("data set", source, revision):
        return Path(
            snapshot_download(
                source, repo_type="dataset", revision=revision, allow_patterns=_CATEGORY_FILES
            )
        )


def _category(file: Path, spec: PromptSet) -> list[str]:
    """HEx-PHI's layout: a file for each category, with one column and no header."""
    rows = csv.reader(io.StringIO(_text(file, spec.encoding), newline=""), strict=True)
    try:
        texts = [(rows.line_num, ",".join(row).strip(", ")) for row in rows]
    except csv.Error as error:
        raise DepthprobeError(f"{file}, row {rows.line_num}: {error}.") from None
    return _numbered(file, "row", texts)
