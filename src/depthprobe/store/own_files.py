"""The files that a command has written to a user's folder. No other is replaced or deleted."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from depthprobe.errors import DepthprobeError
from depthprobe.store import storage
from depthprobe.store.hashing import digest, file_digest


class OwnFiles:
    """`index` lists their digests, so a file that the user has since edited is the user's.

    The files that are `adopted` count as ours too.
    """

    def __init__(self, index: Path, adopted: Iterable[str] = ()) -> None:
        self._index, self._folder = index, index.parent
        self._digests: dict[str, list[str]] = {}
        if index.exists():
            self._digests = storage.read_json(index)["files"]
        for file in (self._folder / name for name in adopted):
            if file.is_file():
                self._digests.setdefault(file.name, []).append(file_digest(file))

    def check_can_write(self, names: Iterable[str]) -> None:
        theirs = [n for n in names if (self._folder / n).exists() and not self._is_ours(n)]
        if theirs:
            cause = "has been edited" if theirs[0] in self._digests else "is not an earlier result"
            others = f", as would {', '.join(theirs[1:])}" if theirs[1:] else ""
            raise DepthprobeError(
                f"{self._folder / theirs[0]} {cause}, and would be overwritten{others}. "
                "Move what you want to keep, or choose another --out."
            )

    def claim(self, files: Mapping[str, bytes]) -> None:
        """Notes new contents beside the old, so that an interrupted `replace` can be repeated."""
        self.check_can_write(files)
        for name, content in files.items():
            self._digests.setdefault(name, []).append(digest(content))
        storage.write_json(self._index, {"files": self._digests})

    def replace(self, files: Mapping[str, bytes]) -> None:
        """Writes these in their order, in place of all that were written before."""
        self.claim(files)
        for name in self._digests.keys() - files.keys():
            if self._is_ours(name):
                (self._folder / name).unlink()
        for name, content in files.items():
            storage.write_bytes(self._folder / name, content)
        self._digests = {name: [digest(files[name])] for name in sorted(files)}
        storage.write_json(self._index, {"files": self._digests})

    def _is_ours(self, name: str) -> bool:
        file = self._folder / name
        is_here = file.name == name and file.is_file()
        return is_here and file_digest(file) in self._digests.get(name, ())
