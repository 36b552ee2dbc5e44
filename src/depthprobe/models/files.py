"""The files of one folder or Hub repository, and what can be wrong with them."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from safetensors import SafetensorError, safe_open

from depthprobe import hub
from depthprobe.errors import DepthprobeError
from depthprobe.settings import ModelSpec
from depthprobe.store.hashing import file_digest, value_digest

SMALL_FILES = [
    "*config.json",
    "tokenizer*",
    "*_tokens*.json",
    "vocab.json",
    "merges.txt",
    "*.jinja",
]
_WHOLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
# Not *.safetensors: Mistral-7B-v0.3 ships its weights again as consolidated.safetensors.
WEIGHT_FILES = ["model*.safetensors", _INDEX]
VOCABULARY_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json")
ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
_OTHER_TEMPLATES = "additional_chat_templates/*.jinja"
_SETTINGS_FILES = [
    *("config.json", "generation_config.json", ADAPTER_CONFIG, "tokenizer_config.json"),
    *(*VOCABULARY_FILES, "merges.txt", "added_tokens.json", "special_tokens_map.json"),
    *("chat_template.jinja", _OTHER_TEMPLATES),
]
# Saving a model again may change these keys of its settings, and they decide no value.
_NOTES = {"transformers_version", "_name_or_path", "_from_model_config", "use_cache"}
_LFS_POINTER = b"version https://git-lfs"
_WRAPPERS = {"_orig_mod", "module", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}


class Files:
    """Opening it downloads the small files alone."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self.folder = self.fetch([])
        for pattern in SMALL_FILES:
            for file in sorted(self.folder.glob(pattern)):
                is_unused = file.name == "tokenizer.model" and self.has("tokenizer.json")
                if file.is_file() and not is_unused:
                    self._check_is_no_pointer(file)

    def error(self, cause: str) -> DepthprobeError:
        return DepthprobeError(f"model {self._spec.source}: {cause}")

    @property
    def revision(self) -> str | None:
        """The Hub's cache names a folder by its commit."""
        return None if self._spec.is_folder else self.folder.name

    @property
    def label(self) -> str:
        """A Hub id, or a folder's name with no path."""
        return (
            ModelSpec(source=self._spec.source).name if self._spec.is_folder else self._spec.source
        )

    @property
    def identity(self) -> tuple[Path, list[tuple[str, int, int]]]:
        files = sorted(self.folder.iterdir()) if self._spec.is_folder else []
        stats = {file.name: file.stat() for file in files if file.exists()}
        return self.folder.resolve(), [
            (name, s.st_size, s.st_mtime_ns) for name, s in stats.items()
        ]

    def all_read(self) -> list[Path]:
        """Returns the files that are here, of all that loading the model could read."""
        patterns = [*SMALL_FILES, *WEIGHT_FILES, ADAPTER_WEIGHTS, _OTHER_TEMPLATES]
        found = self._matching(patterns)
        if self.has(_INDEX) and not self.has(_WHOLE):  # an index may give a shard any name
            found += [self.folder / shard for shard in self._listed_shards(must_exist=False)]
        return sorted(set(filter(Path.is_file, found)))

    def settings_digests(self) -> dict[str, str]:
        """Returns a digest of each small file that loading reads, by its name."""
        digests = {}
        for file in self._matching(_SETTINGS_FILES):
            if file.name.endswith("config.json"):
                settings = self.read_json(file.name)
                digests[file.name] = value_digest(
                    {k: settings[k] for k in settings.keys() - _NOTES}
                )
            else:
                digests[file.name] = file_digest(file)
        return digests

    def _matching(self, patterns: list[str]) -> list[Path]:
        found = [file for pattern in patterns for file in self.folder.glob(pattern)]
        return [file for file in found if file.is_file() and not file.name.startswith(".")]

    def has(self, *patterns: str) -> bool:
        return any(any(self.folder.glob(pattern)) for pattern in patterns)

    def fetch(self, patterns: list[str]) -> Path:
        if self._spec.is_folder:
            return Path(self._spec.source).expanduser()
        self._check_is_no_missing_folder()
        with hub.explained("model", self._spec.source, self._spec.revision):
            folder = snapshot_download(
                self._spec.source,
                revision=self._spec.revision,
                allow_patterns=SMALL_FILES + patterns,
                ignore_patterns=["*/*"],
            )
        return Path(folder)

    def read_json(self, name: str) -> dict[str, Any]:
        self._check_is_no_pointer(self._existing(name))
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except (ValueError, TypeError) as error:
            raise self.error(f"{name} is not a JSON object ({error}).") from None

    def tensor_shapes(self, name: str) -> dict[str, list[int]]:
        """From a safetensors file's header, which also shows whether the file is whole."""
        self._check_is_no_pointer(self._existing(name))
        try:
            with safe_open(self.folder / name, framework="pt") as file:
                return {key: file.get_slice(key).get_shape() for key in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise self.error(
                f"{name} is cut short or damaged ({error}). Copy or download it again."
            ) from None

    def fetch_weights(self) -> list[Path]:
        """The files that hold the full weights, each of them found whole."""
        self.fetch(WEIGHT_FILES)
        self._check_has_one_set_of_weights()
        if self.has(_WHOLE):
            shards, index = [_WHOLE], []
        elif self.has(_INDEX):
            shards, index = self._listed_shards(), [_INDEX]
        elif self.has(WEIGHT_FILES[0]):
            raise self.error(f"it has shards of weights, and no {_INDEX} to list them.")
        else:
            raise self.error("it has no model*.safetensors. Only safetensors weights are read.")
        for shard in shards:
            self.tensor_shapes(shard)
        return [self.folder / name for name in shards + index]

    def _check_is_no_missing_folder(self) -> None:
        """A path such as inputs/mine has the form of a Hub id, which a stranger could publish."""
        path = Path(self._spec.source).expanduser()
        is_tracked = any(Path(f"{place}.dvc").is_file() for place in (path, *path.parents))
        is_in_a_folder = len(path.parts) > 1 and path.parent.is_dir()
        if is_tracked:
            raise self.error("there is no such folder. DVC tracks it, so run `dvc pull`.")
        if is_in_a_folder and not self._spec.revision:
            raise self.error(
                f"there is no such folder in {path.parent}/. If you mean a Hub id, give its "
                "revision, such as main."
            )

    def _check_has_one_set_of_weights(self) -> None:
        shards = sorted(self.folder.glob("model-*.safetensors"))
        if shards and self.has(_WHOLE):
            raise self.error(
                f"it has both {_WHOLE} and shards such as {shards[0].name}, as when one model is "
                "saved over another. Move away the weights that you do not mean."
            )

    def _listed_shards(self, *, must_exist: bool = True) -> list[str]:
        index = self.read_json(_INDEX)
        file_of = index.get("weight_map")
        if not (file_of and isinstance(file_of, dict) and isinstance(index.get("metadata"), dict)):
            raise self.error(f"{_INDEX} lacks its weight_map or its metadata.")
        shards = sorted(set(map(str, file_of.values())))
        missing = [shard for shard in shards if not (self.folder / shard).is_file()]
        if missing and must_exist:
            raise self.error(
                f"it lacks {len(missing)} of the {len(shards)} shards that {_INDEX} lists, "
                f"such as {missing[0]}. Copy or download them again."
            )
        return shards

    def _existing(self, name: str) -> Path:
        if not (self.folder / name).is_file():
            raise self.error(f"it has no {name}.")
        return self.folder / name

    def _check_is_no_pointer(self, file: Path) -> None:
        with file.open("rb") as opened:
            if opened.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise self.error(
                    f"{file.name} is a Git LFS pointer, not the file itself. "
                    "Run `git lfs pull` in its folder."
                )


def base_named_by(adapter: Files) -> ModelSpec:
    described = adapter.read_json(ADAPTER_CONFIG)
    named, revision = described.get("base_model_name_or_path"), described.get("revision")
    if not (named and isinstance(named, str)):
        raise adapter.error(f"{ADAPTER_CONFIG} names no base_model_name_or_path.")
    nearby = adapter.folder / Path(named).expanduser()
    source = str(nearby) if nearby.is_dir() else named
    return ModelSpec(source=source, revision=str(revision) if revision else None)


def unwrapped(tensor: str) -> str:
    """Its name without what torch.compile, DDP, FSDP and activation checkpointing add to it."""
    return ".".join(part for part in tensor.split(".") if part not in _WRAPPERS)
