"""What a job reads from outside the pipeline: weights, a Hub model's commit, and data files.

A source that is not at hand keeps the fingerprint that the last plan recorded, so a clone with no
weights or data plans the same bytes.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from depthprobe.errors import DepthprobeError
from depthprobe.machine import Machine
from depthprobe.models.files import ADAPTER_CONFIG, Files, base_named_by
from depthprobe.models.model_type import model_type_of
from depthprobe.params import ProfileParams
from depthprobe.pipeline.jobs import Job
from depthprobe.pipeline.stages.base import ModelStage
from depthprobe.pipeline.stages.pathways import Questions
from depthprobe.pipeline.stages.safety import Prompts, Verdicts
from depthprobe.questions.sources import hub_rows, local_file
from depthprobe.safety.prompts import prompt_files
from depthprobe.settings import HubSource, ModelSpec, PromptSet
from depthprobe.store.hashing import digest, file_digest, path_digest, value_digest
from depthprobe.store.paths import Pair, QuestionSet, SweepPoint

_DIGESTS = "build/digests"  # of weights, which take a while to read
Found = dict[str, str]  # by the source's name


class Fingerprints:
    def __init__(self, params: ProfileParams, recorded: Found) -> None:
        self._params, self._recorded = params, recorded
        self._machine = Machine.from_environment()
        self._models: dict[str, Found] = {}

    def pinned(self) -> ProfileParams:
        """With each Hub model in use at the commit that it had when it was first planned."""
        params, sweep = self._params, self._params.profile.safety
        used = params.profile.models + sweep.models
        models = params.models | {key: self._pin(params.models[key]) for key in used}
        judges = dict(params.judges)
        if sweep.models and (local := judges[sweep.judge].local):
            judges[sweep.judge] = judges[sweep.judge].model_copy(update={"local": self._pin(local)})
        return params.model_copy(update={"models": models, "judges": judges})

    def of(self, job: Job) -> Found:
        params, stage, key = self._params, job.stage, job.key
        if isinstance(stage, Questions) and isinstance(key, QuestionSet):
            return self._dataset(key.dataset, stage.subset_file)
        if isinstance(stage, Prompts):
            found: Found = {}
            for name, spec in stage.sets.items():
                found |= self._prompts(name, spec)
            return found
        if isinstance(stage, ModelStage) and isinstance(key, Pair | SweepPoint):
            return self._model(params.models[key.model])
        judge = params.judges[params.profile.safety.judge].local
        return self._model(judge) if judge and isinstance(stage, Verdicts) else {}

    def _find(self, name: str, look: Callable[[], str | None]) -> Found:
        value = None
        with suppress(DepthprobeError, OSError):  # the stage itself says what is missing
            value = look()
        value = value or self._recorded.get(name)
        return {name: value} if value else {}

    def _pin(self, spec: ModelSpec) -> ModelSpec:
        found = self._model(spec).get(_name_of(spec))
        return spec.model_copy(update={"revision": found}) if _is_commit(found) else spec

    def _model(self, spec: ModelSpec) -> Found:
        if (name := _name_of(spec)) not in self._models:
            self._models[name] = self._find_model(spec, name)
        return self._models[name]

    def _find_model(self, spec: ModelSpec, name: str) -> Found:
        is_settled = not spec.is_folder and (name in self._recorded or _is_commit(spec.revision))
        found = self._find(name, lambda: None if is_settled else _weights(spec))
        revision = found[name] if _is_commit(found.get(name)) else spec.revision
        return found | self._find(f"the base of {name}", lambda: _base(spec, revision))

    def _dataset(self, key: str, subset: Path | None) -> Found:
        spec = self._params.datasets[key]

        def look() -> str | None:
            file = local_file(key, spec, self._machine)
            return _content_digest(file) if file else _moving_rows(spec.hub)

        found = self._find(f"the data set {key}", look)
        return found | (
            self._find(f"the subset of {key}", lambda: file_digest(subset)) if subset else {}
        )

    def _prompts(self, key: str, spec: PromptSet) -> Found:
        def look() -> str | None:
            is_on_hub = not (
                self._machine.data or Path(spec.categories or "").expanduser().is_dir()
            )
            if is_on_hub and _is_commit(spec.revision):
                return None
            files = prompt_files(key, spec, self._machine)
            return _of_files(files, _content_digest) if files else _moving_rows(spec.hub)

        return self._find(f"the prompt set {key}", look)


def find_model_type(spec: ModelSpec, recorded: str | None) -> str | None:
    """A Hub model's commit never changes, so its config.json is read only for the first plan."""
    if recorded and not spec.is_folder and _is_commit(spec.revision):
        return recorded
    with suppress(DepthprobeError, OSError):  # the stage itself says what is missing
        return model_type_of(spec)
    return recorded


def _name_of(spec: ModelSpec) -> str:
    return f"the model {spec.source}" + (f"@{spec.revision}" if spec.revision else "")


def _is_commit(revision: str | None) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}", revision or ""))


def _weights(spec: ModelSpec) -> str | None:
    """A folder's digest, or a Hub model's commit."""
    files = Files(spec)
    return files.revision or _of_files(files.all_read(), _remembered_digest)


def _base(spec: ModelSpec, revision: str | None) -> str | None:
    """An adapter names its base model, which may change under it."""
    config: object = Path(spec.source, ADAPTER_CONFIG).expanduser()
    if not spec.is_folder:
        with suppress(ValueError):  # an absent folder is no Hub id
            config = try_to_load_from_cache(spec.source, ADAPTER_CONFIG, revision=revision)
    if not Path(str(config)).is_file():
        return None
    return _weights(base_named_by(Files(spec.model_copy(update={"revision": revision}))))


def _moving_rows(source: HubSource | None) -> str | None:
    return value_digest(hub_rows(source)) if source and not _is_commit(source.revision) else None


def _content_digest(path: Path) -> str:
    """Of a file, or of a saved data set's folder."""
    return path_digest(path) if path.is_dir() else file_digest(path)


def _of_files(files: Iterable[Path], digest_of: Callable[[Path], str]) -> str:
    return digest(" ".join(map(digest_of, files)))


def _remembered_digest(file: Path) -> str:
    from joblib import Memory

    state = file.stat()
    remembered = Memory(_DIGESTS, verbose=0).cache(_digest_when)
    return str(remembered(file.resolve(), state.st_size, state.st_mtime_ns, state.st_ctime_ns))


def _digest_when(file: Path, *_state: int) -> str:
    return file_digest(file)
