"""Finds a data set's rows: in the package, a file or the machine's data folder, or on the Hub."""

import math
import re
import sys
from dataclasses import replace
from pathlib import Path

from depthprobe import hub
from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.questions.columns import QuestionFile, understand
from depthprobe.questions.files import SUFFIXES, read_table
from depthprobe.questions.question import Question, in_sampling_order
from depthprobe.questions.roles import question_header
from depthprobe.questions.table import Table, table_of_objects
from depthprobe.questions.worlds import draw_world
from depthprobe.settings import DatasetSpec, HubSource
from depthprobe.store import storage
from depthprobe.store.hashing import digest, value_digest

FACTS = Path(__file__).parent / "facts"
_BULKY_COLUMNS = re.compile("context|supporting_facts|entity_pages|search_results")


def local_file(key: str, spec: DatasetSpec, machine: Machine) -> Path | None:
    """None means the Hub, or a world."""
    if spec.facts:
        known = sorted(file.stem for file in FACTS.glob("*.jsonl"))
        if spec.facts not in known:
            raise DepthprobeError(f"datasets.{key}.facts: choose one of {', '.join(known)}.")
        return FACTS / f"{spec.facts}.jsonl"
    if spec.file:
        return Path(spec.file).expanduser()
    return data_file(machine.data, key) if machine.data and spec.hub else None


def data_file(folder: Path, key: str) -> Path:
    for suffix in SUFFIXES:
        if (file := folder / f"{key}{suffix}").is_file():
            return file
    raise DepthprobeError(
        f"DEPTHPROBE_DATA={folder} has no {key}.jsonl. Add it, or unset the variable to use "
        "the Hub."
    )


def hub_rows(source: HubSource) -> list[storage.Row]:
    fetched = _fetched_file(source)
    return storage.read_lines(fetched) if fetched.exists() else _download(source)


def hub_table(source: HubSource) -> Table:
    return table_of_objects(source.id, hub_rows(source))


def fetch_rows(source: HubSource) -> None:
    """Keeps a plain copy, since `datasets` asks the Hub again even for what it has cached."""
    storage.write_lines(_fetched_file(source), _download(source))


def _fetched_file(source: HubSource) -> Path:
    from huggingface_hub import constants

    name = value_digest(source.model_dump())
    return Path(constants.HF_ASSETS_CACHE, "depthprobe", f"{name}.jsonl")


def _download(source: HubSource) -> list[storage.Row]:
    import datasets
    from huggingface_hub import HfApi

    with hub.explained("data set", source.id, source.revision):
        try:
            rows = datasets.load_dataset(
                source.id, source.config, split=source.split, revision=source.revision
            )
        except FileNotFoundError:  # datasets hides the Hub's own answer, so ask again
            HfApi().auth_check(source.id, repo_type="dataset")
            HfApi().dataset_info(source.id, revision=source.revision)
            raise
        except ValueError as error:  # an unknown config or split
            raise DepthprobeError(f"data set {source.id}: {error}") from None
    rows = rows.remove_columns(
        [name for name in rows.column_names if _BULKY_COLUMNS.fullmatch(name)]
    )
    return list(rows)


def load_rows(key: str, spec: DatasetSpec, machine: Machine, subset: Path | None) -> list[Question]:
    """`subset` lists the `id` of each row to keep, one a line."""
    return open_set(key, spec, machine, subset).questions


def open_set(key: str, spec: DatasetSpec, machine: Machine, subset: Path | None) -> QuestionFile:
    """As `load_rows`, with the columns and the encoding that were used."""
    if file := local_file(key, spec, machine):
        table, encoding = read_table(file, question_header(spec), spec.encoding)
    elif spec.world:
        rows = [vars(q) | {"answers": list(q.answers)} for q in draw_world(spec.world, 0)]
        table, encoding = table_of_objects(key, rows), None
    else:
        assert spec.hub
        table, encoding = hub_table(spec.hub), None
    if subset:
        wanted = set(subset.read_text(encoding="utf-8").split())
        ids = table.texts(table.find("id"))
        if absent := wanted - set(ids):
            raise DepthprobeError(
                f"data set {key} lacks {len(absent)} of the ids in {subset}, such as {min(absent)}."
            )
        table = table.only([at for at, name in enumerate(ids) if name in wanted])
    if not table:
        raise DepthprobeError(f"data set {key} has no rows.")
    opened = understand(table, spec, encoding)
    return replace(opened, questions=list(map(_binned, opened.questions))) if spec.hub else opened


def _binned(question: Question) -> Question:
    """Rounds log₁₀(1 + popularity) to 0.1, so that the records in git copy no benchmark data."""
    if question.popularity is None:
        return question
    decades = round(math.log10(1 + question.popularity), 1)
    return replace(question, popularity=round(10**decades - 1, 2))


def question_set(rows: list[Question], name: str) -> tuple[list[Question], storage.Row]:
    """The questions in the order in which they are asked, and what git keeps of them."""
    questions = in_sampling_order(rows)
    if merged := len(rows) - len(questions):
        print(
            f"{name}: {merged} rows repeat a question, and add their answers to it.",
            file=sys.stderr,
        )
    summary = {"rows": len(rows), "questions": len(questions)}
    return questions, {**summary, "digest": digest_of_questions(questions)}


def digest_of_questions(questions: list[Question]) -> str:
    return digest(ascii([question.stored_fields() for question in questions]))
