"""A stage's identity changes with the code that it reaches, and with nothing else."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, copy_checkout, replace

from depthprobe.pipeline import identity
from depthprobe.pipeline.identity import Code, pinned_versions
from depthprobe.pipeline.jobs import KINDS
from depthprobe.pipeline.plan import start_of

ALL = set(KINDS)
MODELS = {"answers", "activations", "saliency", "draws", "responses", "verdicts"}
DRAWN = {"figures", "published_figures", "paper"}
PACKAGE = Path("src/depthprobe")


def identities(root):
    code, pins = Code(root / PACKAGE), pinned_versions(root / "constraints.txt")
    return {kind: code.identity(start_of(kind), pins) for kind in KINDS}


BEFORE = identities(ROOT)


@pytest.fixture
def copy(tmp_path):
    return copy_checkout(tmp_path, ["src", "constraints.txt"])


def stale(root):
    return {name for name, now in identities(root).items() if now != BEFORE[name]}


def test_comments_docstrings_layout_and_unused_code_stale_nothing(copy):
    for file in (copy / PACKAGE).rglob("*.py"):
        tree = ast.parse(file.read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                node.body[: bool(ast.get_docstring(node))] = [ast.Expr(ast.Constant("New."))]
        text = f"# A comment.\n{ast.unparse(tree)}\nimport csv\ndef never_used():\n    return csv\n"
        file.write_bytes(text.replace("\n", "\r\n").encode())
    assert stale(copy) == set()


def rewrite(root, change):
    for file in (root / PACKAGE).rglob("*.py"):
        tree = ast.parse(file.read_bytes())
        for node in list(ast.walk(tree)):
            change(node)
        file.write_text(ast.unparse(tree))


def test_rewording_every_message_stales_nothing(copy):
    reworded = []

    def reword(node):
        called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        is_said = re.search(r"(print|progress|message|rror|Stop|say|check_\w+)$", called)
        for text in ast.walk(node) if is_said or isinstance(node, ast.Raise) else ():
            if isinstance(text, ast.Constant) and " " in str(text.value):
                text.value += ", in other words"
                reworded.append(text)

    rewrite(copy, reword)
    assert len(set(reworded)) > 500
    assert stale(copy) == set()


def test_no_sentence_but_a_prompt_is_part_of_a_costly_stages_identity():
    code, holders = Code(ROOT / PACKAGE), set()
    for kind in ALL - {"tables", *DRAWN}:
        for definition, text in code.reach(start_of(kind)).texts.items():
            formatted = re.findall(r"(?:\bf|>)((?:[0-9a-f]{2}){8,})", text)
            text += " ".join(bytes.fromhex(part).decode() for part in formatted)
            if re.search(r"[a-z]+ [a-z]+ [a-z]+[.?:]", text):
                holders.add(definition.module.name.removeprefix("depthprobe."))
    prompts = {"settings", "pathways.controls.challenges", "safety.rubric"}
    assert holders == prompts | {"safety.api_judge", "safety.local_judge"}


def test_annotations_stale_nothing(copy):
    def strip(node):
        if isinstance(node, ast.FunctionDef):
            node.returns = ast.Name("Checkpoint")
        if isinstance(node, ast.arg):
            node.annotation = None

    rewrite(copy, strip)
    assert stale(copy) == set()


def test_moving_a_file_or_a_function_stales_nothing(copy):
    (copy / PACKAGE / "store/hashing.py").rename(copy / PACKAGE / "digests.py")
    (copy / PACKAGE / "store/storage.py").rename(copy / PACKAGE / "store/formats.py")
    samples = copy / PACKAGE / "pathways/samples.py"
    draw = re.search(r"(?s)def draw.*?\n\n\n", samples.read_text())[0]
    (copy / PACKAGE / "stats/draws.py").write_text(draw)
    replace(samples, draw, "from depthprobe.stats.draws import draw\n")
    for file in (copy / PACKAGE).rglob("*.py"):
        text = file.read_text().replace("depthprobe.store.hashing", "depthprobe.digests")
        file.write_text(re.sub(r"\bstorage\b", "formats", text))
    assert stale(copy) == set()


@pytest.mark.parametrize(
    ("file", "old", "new", "reached"),
    [
        (
            "pathways/interventions",
            '"random knockout"',
            '"other knockout"',
            {"activations", "probes", "variants", "draws", "tables", "figures", "paper"},
        ),
        (
            "settings",
            "] = 5\n    seeds",
            "] = 6\n    seeds",
            {"probes", "variants", "draws", "verdicts"},
        ),
        ("settings", "] = 8.0", "] = 9.0", DRAWN),
        (
            "settings",
            "    detection: bool",
            "    new: bool = True\n    detection: bool",
            {"tables"},
        ),
        (
            "stats/estimates",
            "student(n - 1)",
            "student(n)",
            {"variants", "draws", "tables", "figures", "paper"},
        ),
        ("grading/__init__", "_ENOUGH = 0.6", "_ENOUGH = 0.7", {"answers", "activations", "draws"}),
        (
            "pathways/samples",
            ".casefold()",
            ".lower()",
            {"activations", "probes", "variants", "draws"},
        ),
        ("models/engine/attention", "register(IMPLEMENTATION,", "register('other',", MODELS),
        ("models/rotary", "angles.cos()", "angles.sin()", MODELS),
        (
            "pathways/controls/detectors",
            '"P(True)"',
            '"P"',
            {"variants", "draws", "tables", "figures", "paper"},
        ),
        ("store/storage", "FORMAT = 2", "FORMAT = 3", ALL - {"paper"}),
        ("machine", "PositiveInt = 8", "PositiveInt = 9", set()),
        ("claims/table", "default=0", "default=1", set()),
    ],
)
def test_an_edit_stales_the_stages_that_reach_it(copy, file, old, new, reached):
    replace(copy / PACKAGE / f"{file}.py", old, new)
    assert stale(copy) == reached


@pytest.mark.parametrize(
    ("library", "reached"),
    [
        ("torch", MODELS),
        ("tokenizers", MODELS),
        ("scikit-learn", {"probes", "variants", "draws"}),
        ("text2num", {"answers", "activations", "draws"}),
        ("matplotlib", DRAWN),
        ("pillow", DRAWN),
        ("typst", {"paper"}),
        ("numpy", ALL - {"prompts"}),
        ("tqdm", set()),
        ("pytest", set()),
    ],
)
def test_a_pin_stales_the_stages_that_its_library_computes(copy, library, reached):
    replace(copy / "constraints.txt", f"\n{library}==", f"\n{library}==1")
    assert stale(copy) == reached


@pytest.mark.parametrize(
    "source",
    [
        "from . import b\ndef f(): return b.g()",
        "from .b import g as h\ndef f(): return h()",
        "import depthprobe.b\ndef f(): return depthprobe.b.g()",
        "def f():\n from depthprobe.b import g\n return g()",
        "from depthprobe import b\ndef f(name): return getattr(b, name)()",
        "from depthprobe import b\nT = {}\nT['g'] = b.g\ndef f(): return T",
        "from depthprobe import b\nT = []\n@T.append\ndef h(): return b.g()\ndef f(): return T",
        "from depthprobe.b import g\ndef f(g=g): return g()",
        "from depthprobe.b import g\ndef f(): return [g for g in g()]",
        "from depthprobe.b import g\ndef my_error(x): return x\ndef f(): return my_error(g())",
        "from depthprobe.b import *\ndef f(): return g()",
        "from depthprobe.b import g\nclass C:\n def m(self): return g()\ndef f(): return C().m()",
    ],
)
def test_each_way_to_reach_a_function_counts(tmp_path, source):
    (tmp_path / "__init__.py").write_text("")
    (tmp_path / "a.py").write_text(source)
    found = set()
    for value in (1, 2):
        (tmp_path / "b.py").write_text(f"def g(): return {value}")
        found.add(Code(tmp_path).identity("depthprobe.a.f", {}.get))
    assert len(found) == 2


@pytest.mark.parametrize("named", ["with_name('words.txt')", "parent / 'lists'"])
def test_a_data_file_beside_the_code_counts(tmp_path, named):
    (tmp_path / "a.py").write_text(
        f"from pathlib import Path\ndef f(): return Path(__file__).{named}"
    )
    (tmp_path / "lists").mkdir()
    found = set()
    for words in ("one", "two"):
        for file in ("words.txt", "lists/more.txt"):
            (tmp_path / file).write_text(words)
        found.add(Code(tmp_path).identity("depthprobe.a.f", {}.get))
    assert len(found) == 2


@pytest.mark.parametrize(("name", "pin"), [("sklearn.svm", "scikit-learn"), ("PIL", "pillow")])
def test_a_pin_counts_whatever_its_library_is_imported_as(tmp_path, name, pin):
    (tmp_path / "a.py").write_text(f"def f():\n from {name} import g\n return g()")
    code = Code(tmp_path)
    assert len({code.identity("depthprobe.a.f", {pin: version}.get) for version in "12"}) == 2


def test_two_definitions_of_one_name_are_told_apart(tmp_path):
    for module in "bc":
        (tmp_path / f"{module}.py").write_text(f"N = '{module}'")
    found = set()
    for one, other in ("bc", "cb"):
        (tmp_path / "a.py").write_text(f"from . import b, c\ndef f(): return {one}.N + {other}.N")
        found.add(Code(tmp_path).identity("depthprobe.a.f", {}.get))
    assert len(found) == 2


def test_every_identity_is_equal_on_another_python():
    other = f"python3.{11 if sys.version_info.minor == 12 else 12}"
    candidates = [shutil.which(other), *Path.home().glob(f".pyenv/versions/*/bin/{other}")]
    script = (
        "import runpy, sys, pathlib; module = runpy.run_path(sys.argv[1]); "
        "code = module['Code'](pathlib.Path(sys.argv[1]).parents[1]); "
        "pins = module['pinned_versions'](pathlib.Path(sys.argv[2])); "
        "print(*(code.identity(function, pins) for function in sys.argv[3:]))"
    )
    arguments = [identity.__file__, ROOT / "constraints.txt", *map(start_of, KINDS)]
    for python in filter(None, candidates):
        if subprocess.run([python, "-V"], capture_output=True, check=False).returncode == 0:
            printed = subprocess.check_output([python, "-c", script, *arguments], text=True)
            assert printed.split() == list(BEFORE.values())
            return
    pytest.skip(f"{other} is not installed")
