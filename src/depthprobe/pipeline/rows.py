"""The package's code as one model sees it: the table of architectures has only that model's row.

A stage's identity is computed from this code. So a new row, or an edit to another model's row,
leaves the stage as it was. The table is read as text, because importing it would import torch.
"""

import ast
from pathlib import Path

from depthprobe.pipeline.identity import Code

_MODULE, _TABLE = "depthprobe.models.architectures", "ARCHITECTURES"


def code_with_row(folder: Path, model_type: str | None) -> Code:
    """Reads the package in `folder`. With no `model_type`, the table is left with no row."""
    code = Code(folder)
    module = code.module(_MODULE)
    for statement in module.definitions.get(_TABLE, []) if module else []:
        table = getattr(statement, "value", None)
        if isinstance(table, ast.Dict):
            _drop_other_rows(table, model_type)
    return code


def _drop_other_rows(table: ast.Dict, model_type: str | None) -> None:
    rows = list(zip(table.keys, table.values, strict=True))
    used: set[object] = {model_type}
    for key, row in rows:
        if isinstance(key, ast.Constant) and key.value == model_type:
            # A multimodal model's row names the row of its text model.
            used.update(node.value for node in ast.walk(row) if isinstance(node, ast.Constant))
    table.keys, table.values = [], []
    for key, row in rows:
        # A key that is computed could be any model's, so its row stays.
        if not isinstance(key, ast.Constant) or key.value in used:
            table.keys.append(key)
            table.values.append(row)
