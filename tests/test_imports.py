"""Imports between the source's packages run one way, wherever in a file they stand."""

import ast
from graphlib import CycleError, TopologicalSorter

import pytest
from support import ROOT, copy_checkout


def packages_imported_by_each(package):
    """A module at the top counts as a package of its own, and `__init__` is the public API."""
    names = {path.stem for path in package.iterdir()}
    graph = {}
    for file in package.rglob("*.py"):
        own = file.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{file} has a relative import"
                targets = [f"{node.module}.{alias.name}" for alias in node.names]
            else:
                targets = [a.name for a in node.names] if isinstance(node, ast.Import) else []
            for top, second, *_ in (f"{target}.".split(".") for target in targets):
                if top == "depthprobe" and second != own:
                    graph.setdefault(own, set()).add(second if second in names else "__init__")
    return graph


def test_no_packages_import_each_other():
    graph = packages_imported_by_each(ROOT / "src/depthprobe")
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("store") < order.index("pipeline") < order.index("checks")


def test_a_late_import_that_closes_a_cycle_is_found(tmp_path):
    package = copy_checkout(tmp_path, ["src"]) / "src/depthprobe"
    (package / "pipeline/late.py").write_text("def f():\n    from depthprobe.checks import spot\n")
    with pytest.raises(CycleError):
        TopologicalSorter(packages_imported_by_each(package)).prepare()
