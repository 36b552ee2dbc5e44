"""A stage's code identity: a hash of the definitions that it reaches, and of their libraries' pins.

Starting at the stage's class, each name is followed to its definition, across the package. What
cannot decide a value is left out: where a definition lives, annotations, comments, docstrings,
messages, and functions named `check_…`, which may only refuse or warn. Where a name's meaning is in
doubt, the definition counts. Only the standard library is used here.
"""

import ast
import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

_PACKAGE = "depthprobe"
# By the byte promise, the machine decides no value. The plan digests the facts that a set uses.
_NOT_FOLLOWED = {"Machine", "progress", "DepthprobeError", "FACTS"}
_CHECK = re.compile(r"_?check_\w+")
_TAKES_A_MESSAGE = re.compile(r"print|progress|message|set_postfix_str|_say|[A-Z]\w*Error|Stop")
# These check, move or schedule values and compute none. Any other library's pin counts.
_COMPUTE_NOTHING = {
    *("accelerate", "filelock", "httpx2", "huggingface_hub", "jaxtyping", "joblib", "openai"),
    *("psutil", "pydantic", "ray", "threadpoolctl", "tqdm"),
}
# An imported name's distribution, with those that compute for it.
_DISTRIBUTIONS = {
    "PIL": ("pillow",),
    "datasets": ("datasets", "pyarrow"),
    "matplotlib": ("matplotlib", "fonttools", "kiwisolver", "numpy", "pillow"),
    "pandas": ("pandas", "numpy"),
    "ruamel": ("ruamel.yaml",),
    "scipy": ("scipy", "numpy"),
    "sklearn": ("scikit-learn", "scipy", "numpy"),
    "text_to_num": ("text2num",),
    "transformers": ("transformers", "jinja2", "sentencepiece", "tokenizers"),
}
# Any other decorator may register what it decorates, which then runs with no mention of its name.
_PLAIN_DECORATOR = re.compile(
    r"(\w+\.)*(cache|cached_property|classmethod|contextmanager|dataclass|inference_mode|lru_cache"
    r"|no_grad|property|staticmethod)(\(.*\))?"
)
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Scope = dict[str, str | None]  # a local name, with the dotted name that it imports, if any
Pins = Callable[[str], str | None]


def pinned_versions(constraints: Path) -> Pins:
    pins = re.findall(r"(?m)^([\w.-]+)==([^\s;#]+)", constraints.read_text(encoding="utf-8-sig"))
    versions = {_normalised(name): version for name, version in pins}
    return lambda name: versions.get(_normalised(name))


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution).partition("+")[0]  # torch's CPU and CUDA builds
    except metadata.PackageNotFoundError:
        return None


class Code:
    """The package's source in `folder`. A module is read once, when it is first reached."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.module = cache(self._read)
        self.reach = cache(lambda start: Reach(self, start))

    def identity(self, start: str, pins: Pins) -> str:
        """`start` is the dotted name of a class or a function."""
        reach = self.reach(start)
        versions = [f"{name}=={pins(name)}" for name in sorted(reach.libraries)]
        return _hash("\n".join([*reach.parts(), *versions]))

    def _read(self, name: str) -> "Module | None":
        path = self.folder.joinpath(*name.split(".")[1:])
        for file in (path / "__init__.py", path.with_suffix(".py")):
            if file.is_file():
                return Module(name, file, self.folder)
        return None


class Module:
    def __init__(self, name: str, file: Path, top: Path) -> None:
        self.name = name
        self.package = name if file.stem == "__init__" else name.rpartition(".")[0]
        self.imports: dict[
            str, list[str]
        ] = {}  # a name, and the dotted names that it may stand for
        self.definitions: dict[str, list[ast.stmt]] = {}
        self.effects: list[ast.stmt] = []  # what runs on import, such as a registration
        self._folders = [folder for folder in file.parents if folder.is_relative_to(top)]
        for statement in ast.parse(file.read_bytes(), file).body:
            if isinstance(statement, ast.If) and re.search(
                "TYPE_CHECKING|__main__", ast.unparse(statement.test)
            ):
                continue
            for alias, target in _bound(statement, self.package):
                if target:
                    self.imports.setdefault(alias, []).append(target)
            for defined in (names := _defined(statement)):
                self.definitions.setdefault(defined, []).append(statement)
            if not (_is_idle(statement) or (names and _is_plain(statement))):
                self.effects.append(statement)

    def data_named(self, text: str) -> list[Path]:
        """The data file or folder that a string names, beside the code or above it."""
        if not re.fullmatch(r"\w[\w./-]{0,99}", text):
            return []
        named = [folder / text for folder in self._folders]
        named = [path for path in named if not (path / "__init__.py").exists()]
        found = [file for path in named for file in [path, *sorted(path.rglob("[!.~]*"))]]
        return [f for f in found if f.is_file() and f.suffix not in ("", ".py", ".pyc", ".db")]


@dataclass(frozen=True)
class _Definition:
    module: Module
    statement: ast.stmt
    owner: str = ""  # a method's class


class Reach:
    """What a definition can run, in a canonical form, and the `libraries` that this uses."""

    def __init__(self, code: Code, start: str) -> None:
        self.libraries: set[str] = set()
        self.texts: dict[_Definition, str] = {}
        self._code = code
        self._uses: dict[_Definition, list[_Definition]] = {}
        self._loaded: set[Module] = set()
        self._attributes: set[str] = set()
        self._methods: list[tuple[str, _Definition]] = []
        self._waiting = self._resolve(start)[0]
        while self._waiting:
            self._add(self._waiting.pop())
            if not self._waiting:
                # Types are not known, so a method counts once its name is any object's attribute.
                used = (method for name, method in self._methods if name in self._attributes)
                self._waiting = [method for method in used if method not in self.texts]

    def parts(self) -> list[str]:
        """A text names what it uses without its module, so the hashes of those tell them apart."""
        hashes = {definition: _hash(text) for definition, text in self.texts.items()}
        return sorted(
            " ".join(hashes[each] for each in [definition, *used])
            for definition, used in self._uses.items()
        )

    def _add(self, definition: _Definition) -> None:
        if definition not in self.texts:
            self._current, self._uses[definition] = definition, []
            self._load(definition.module.name)
            self.texts[definition] = f"{definition.owner} {self._text(definition.statement, {})}"

    def _split(self, dotted: str) -> tuple[Module | None, list[str]]:
        """The module of ours that a dotted name starts with, and the rest."""
        name, *rest = dotted.split(".")
        if name != _PACKAGE:
            return None, rest
        while rest and self._code.module(f"{name}.{rest[0]}"):
            name = f"{name}.{rest.pop(0)}"
        return self._code.module(name), rest

    def _load(self, dotted: str) -> None:
        module, _ = self._split(dotted)
        if module and module not in self._loaded:
            self._loaded.add(module)
            self._waiting += [_Definition(module, statement) for statement in module.effects]
            for targets in [[module.name.rpartition(".")[0]], *module.imports.values()]:
                for target in targets:
                    self._load(target)

    def _resolve(self, dotted: str) -> tuple[list[_Definition], str]:
        """The definitions that a dotted name may stand for, and the name without its module."""
        module, rest = self._split(dotted)
        if not module:
            return [], dotted
        if not rest:  # the module itself, as for getattr
            return [_Definition(module, s) for own in module.definitions.values() for s in own], ""
        if rest[0] in _NOT_FOLLOWED:
            return [], ".".join(rest)
        found = [_Definition(module, each) for each in module.definitions.get(rest[0], ())]
        shown = ".".join(rest)
        starred = [target.replace("*", rest[0]) for target in module.imports.get("*", ())]
        for target in [*module.imports.get(rest[0], ()), *starred]:
            if target != f"{module.name}.{rest[0]}":
                more, shown = self._resolve(".".join([target, *rest[1:]]))
                found += more
                self._count_library(target)
        return found, shown

    def _count_library(self, dotted: str) -> None:
        top = dotted.partition(".")[0]
        if top not in {_PACKAGE, *_COMPUTE_NOTHING, *sys.stdlib_module_names}:
            self.libraries.update(_DISTRIBUTIONS.get(top, [top]))

    def _name(self, name: str, attributes: list[str], scope: _Scope) -> str:
        self._attributes.update(attributes)
        if name in scope and not scope[name]:
            return ".".join([name, *attributes])
        if start := scope.get(name):
            self._load(start)
            self._count_library(start)
        found, shown = self._resolve(
            ".".join([start or f"{self._current.module.name}.{name}", *attributes])
        )
        self._use(found)
        return shown

    def _use(self, definitions: list[_Definition]) -> None:
        self._uses[self._current] += definitions
        self._waiting += definitions

    def _text(self, node: object, scope: _Scope) -> str:
        """Like `ast.dump`, and the same in every version of Python."""
        match node:
            case list():
                return f"[{','.join(self._text(n, scope) for n in node if not _is_idle(n))}]"
            case ast.Constant(value=str() as text):
                self._attributes.add(text)  # for getattr
                data = self._current.module.data_named(text)
                return ascii(text) + "".join(_hash(file.read_bytes()) for file in data)
            case ast.Constant():
                return ascii(node.value)
            case ast.JoinedStr():  # Python 3.12 may split its text, or add an empty one
                return "f" + "".join(self._formatted(part, scope) for part in node.values)
            case ast.Name() | ast.Attribute():
                attributes: list[str] = []
                while isinstance(node, ast.Attribute):
                    attributes.insert(0, node.attr)
                    node = node.value
                if isinstance(node, ast.Name):
                    return self._name(node.id, attributes, scope)
                self._attributes.update(attributes)
                return ".".join([self._text(node, scope), *attributes])
            case ast.Raise():
                return f"raise {_callee(node.exc)}"
            case ast.Assert():
                return f"assert {self._text(node.test, scope)}"
            case ast.Call() if _TAKES_A_MESSAGE.fullmatch(_callee(node)):
                return f"{_callee(node)}({self._text(node.keywords, scope)})"
            case ast.arg():
                return node.arg
            case ast.AnnAssign():
                return self._text([node.target, node.value], scope)
            case ast.Assign():
                return self._text([*node.targets, node.value], scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                outside = self._text([getattr(node, "decorator_list", []), node.args], scope)
                body = self._text(node.body, scope | _locals(node, self._current.module.package))
                return f"def {getattr(node, 'name', '')} {outside} {body}"
            case ast.ClassDef():
                return self._class(node, scope)
            case ast.AST():
                return self._fields(node, scope)
        return "-" if node is None else ascii(node)

    def _fields(self, node: ast.AST, scope: _Scope) -> str:
        if isinstance(node, _Comprehension):
            first = self._text(node.generators[0].iter, scope)  # evaluated outside
            targets = (n for loop in node.generators for n in ast.walk(loop.target))
            scope = scope | {n.id: None for n in targets if isinstance(n, ast.Name)}
            return (
                first
                + self._text([value for _, value in ast.iter_fields(node)], scope)
                + type(node).__name__
            )
        fields = ((name, self._text(value, scope)) for name, value in ast.iter_fields(node))
        kept = (f"{name}={text}" for name, text in fields if text not in ("[]", "-"))
        return f"{type(node).__name__}({','.join(kept)})"

    def _formatted(self, part: ast.expr, scope: _Scope) -> str:
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            return part.value.encode("utf-8", "surrogatepass").hex()
        return f"<{self._text(part, scope)}>"

    def _class(self, node: ast.ClassDef, scope: _Scope) -> str:
        """A base may call any method, as torch calls `forward`. Without one, each counts alone."""
        texts = [node.name, self._text([node.decorator_list, node.bases, node.keywords], scope)]
        is_divisible = not node.bases and node is self._current.statement
        for member in (each for each in node.body if not _is_idle(each)):
            if isinstance(member, ast.AnnAssign):
                texts.append(f"{ast.unparse(member.target)}={self._text(member.value, scope)}")
                if node.bases:
                    self._use_classes_in(member.annotation)
            elif is_divisible and isinstance(member, _Function) and _runs_only_by_name(member):
                method = _Definition(self._current.module, member, node.name)
                self._methods.append((member.name, method))
            else:
                texts.append(self._text(member, scope))
        return " ".join(texts)

    def _use_classes_in(self, annotation: ast.expr) -> None:
        """pydantic builds those of ours that a field's annotation names."""
        module = self._current.module
        for name in (node.id for node in ast.walk(annotation) if isinstance(node, ast.Name)):
            if all(target.startswith(_PACKAGE) for target in module.imports.get(name, ())):
                found, _ = self._resolve(f"{module.name}.{name}")
                self._use([each for each in found if isinstance(each.statement, ast.ClassDef)])


def _hash(content: str | bytes) -> str:
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:16]


def _normalised(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


def _callee(node: object) -> str:
    called = node.func if isinstance(node, ast.Call) else node
    return str(getattr(called, "attr", None) or getattr(called, "id", ""))


def _is_idle(node: object) -> bool:
    match node:
        case ast.Expr(value=ast.Call() as call):
            return bool(
                _CHECK.fullmatch(_callee(call)) or _TAKES_A_MESSAGE.fullmatch(_callee(call))
            )
        case ast.FunctionDef():
            return bool(_CHECK.fullmatch(node.name))
        case ast.Expr(value=ast.Constant()) | ast.Pass() | ast.Import() | ast.ImportFrom():
            return True
    return False


def _is_plain(statement: ast.stmt) -> bool:
    decorators = getattr(statement, "decorator_list", ())
    return all(_PLAIN_DECORATOR.fullmatch(ast.unparse(each)) for each in decorators)


def _runs_only_by_name(method: _Function) -> bool:
    return _is_plain(method) and not method.name.startswith("__")


def _bound(node: ast.AST, package: str) -> Iterator[tuple[str, str | None]]:
    """The names that a statement binds in its own scope, each with what it imports, if anything."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield alias.asname or top, alias.name if alias.asname else top
    elif isinstance(node, ast.ImportFrom):
        base = [package.rsplit(".", node.level - 1)[0]] if node.level else []
        for alias in node.names:
            yield (
                alias.asname or alias.name,
                ".".join(filter(None, [*base, node.module, alias.name])),
            )
    elif isinstance(node, _Function | ast.ClassDef):
        yield node.name, None
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id, None
    elif not isinstance(node, ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound(child, package)


def _locals(function: _Function | ast.Lambda, package: str) -> _Scope:
    scope: _Scope = {n.arg: None for n in ast.walk(function.args) if isinstance(n, ast.arg)}
    for statement in function.body if isinstance(function.body, list) else ():
        for name, target in _bound(statement, package):
            scope[name] = target or scope.get(name)
    shared = {name for n in ast.walk(function) if isinstance(n, ast.Global) for name in n.names}
    return {name: target for name, target in scope.items() if name not in shared}


def _defined(statement: ast.stmt) -> list[str]:
    """The names that a statement binds, or none if it does more than bind names."""
    if isinstance(statement, _Function | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        nodes = [node for target in targets for node in ast.walk(target)]
        if not any(isinstance(node, ast.Attribute | ast.Subscript) for node in nodes):
            return [node.id for node in nodes if isinstance(node, ast.Name)]
    return []
