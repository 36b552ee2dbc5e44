"""The column that an option names."""

from functools import reduce

from depthprobe.errors import DepthprobeError, message
from depthprobe.questions.table import Column, Table, column_key

QUESTION_OPTION = message("--question-column (`question_column` in params.yaml)")
ANSWER_OPTION = message("--answer-column (`answer_column` in params.yaml)")


def named_by(table: Table, name: str | None, option: str) -> list[Column]:
    """By its exact spelling, in any case, or as a path such as `question.stem` into objects."""
    if name is None:
        return []
    exact = [column for column in table.columns if column.name == name]
    if columns := exact or table.named(column_key(name) or name):
        return columns
    outer, *path = name.split(".")
    for column in table.named(column_key(outer)):
        if (inner := reduce(Column.field, path, column)).is_filled:
            return [inner]
    raise refusal(table, f"it has no column '{name}', which {option} names.")


def refusal(table: Table, cause: str) -> DepthprobeError:
    names = ", ".join(column.name for column in table.columns if column.name)
    return DepthprobeError(f"{table.source}: {cause}", f"Its columns: {names:.300}.")
