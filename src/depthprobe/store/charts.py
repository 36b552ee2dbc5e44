"""A folder of charts. Its index lists those that we drew, so that no other file is ever deleted."""

from pathlib import Path

from depthprobe.store import storage

INDEX = "index.json"


def indexed_charts(folder: Path) -> list[Path]:
    names = storage.read_json(folder / INDEX)["charts"] if (folder / INDEX).exists() else []
    return [folder / Path(name).name for name in names]


def write_charts(folder: Path, charts: dict[str, bytes]) -> None:
    """`charts` has each file's content by its name. They replace those that were drawn before."""
    for file in indexed_charts(folder):
        if file.name not in charts:
            file.unlink(missing_ok=True)
    for name, content in charts.items():
        storage.write_bytes(folder / name, content)
    storage.write_json(folder / INDEX, {"charts": sorted(charts)})
