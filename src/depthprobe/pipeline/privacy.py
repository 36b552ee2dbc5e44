"""Keeps safety prompts, responses and benchmark questions out of git and out of the image."""

import os
from collections.abc import Iterator
from pathlib import Path

from depthprobe import params
from depthprobe.errors import DepthprobeError, reported
from depthprobe.machine import Machine
from depthprobe.params import Params
from depthprobe.store import baseline, storage

# The folders that .dockerignore lets in.
IN_IMAGE = ("docker", "figures", "inputs", "paper", "pipelines", "results", "src")


def check_private_places(loaded: Params) -> None:
    checkout = Path.cwd().resolve()
    for name, place in _private_places(loaded):
        path = Path(place).expanduser().resolve()
        if path.is_relative_to(checkout) and (way := _way_out(path.relative_to(checkout))):
            raise DepthprobeError(
                f"{name} is {place}, from where its text could enter {way}. Move it to private/, "
                "which stays out of git and the image, or out of the checkout."
            )


def hide_from_git(folder: Path, patterns: list[str]) -> None:
    """Adds to the folder's own .gitignore, which holds whatever the folder is named."""
    file = folder / ".gitignore"
    written = file.read_bytes() if file.exists() else b""
    if absent := [each for each in patterns if each.encode() not in written.split()]:
        lines = [written.rstrip(b"\r\n"), *(each.encode() for each in absent)]
        storage.write_bytes(file, b"\n".join(filter(None, lines)) + b"\n")


def _private_places(loaded: Params) -> Iterator[tuple[str, str | Path]]:
    machine = Machine.from_environment()
    yield "DEPTHPROBE_RESUME", machine.resume
    if machine.data:
        yield "DEPTHPROBE_DATA", machine.data
    for name in ("HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "HF_ASSETS_CACHE"):
        if os.environ.get(name):
            yield name, os.environ[name]
    for profile in loaded.profiles:
        for key, spec in loaded.of(profile).prompt_sets.items():
            source = spec.file or spec.categories
            if source and Path(source).expanduser().exists():  # `categories` may be a Hub id
                yield f"the prompt set {key}", source


def _way_out(path: Path) -> str | None:
    if not path.parts or path.parts[0] in IN_IMAGE:
        return "git and the image"
    if not baseline.is_tracked():
        return None
    try:
        baseline.git("check-ignore", "--quiet", "--", str(path if path.is_file() else path / "any"))
    except DepthprobeError:
        return "git"
    return None


if __name__ == "__main__":  # a step of the image's build
    with reported():
        check_private_places(params.load())
