"""From bytes to text."""

from pathlib import Path

from depthprobe.errors import DepthprobeError, message

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# With every Latin code page as a candidate, chardet misreads a tenth of short Western files.
_LEGACY = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("iso8859-2", "iso8859-5", "iso8859-7", "koi8-r", "cp866"),
    *("cp932", "euc-jp", "gb18030", "big5", "cp949"),
)
HOW_TO_OVERRULE = "--encoding (`encoding` in params.yaml)"


def decode_text(path: Path, content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    import chardet

    if encoding is None:
        encoding = chardet.detect(
            content.removesuffix(b"\x1a"),  # the end mark of DOS
            max_bytes=len(content) + 1,
            include_encodings=UNICODE + _LEGACY,
            no_match_encoding=None,
        )["encoding"]
    fix = message(f"Save it as UTF-8, or name its encoding with {HOW_TO_OVERRULE}.")
    if encoding is None:
        raise DepthprobeError(f"{path}: it is not text, Parquet or xlsx. {fix}")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DepthprobeError(f"{path}, line {line}: it is not {encoding}. {fix}") from None
    except (LookupError, ValueError):
        raise DepthprobeError(
            f"{path}: '{encoding}' is no encoding. {HOW_TO_OVERRULE} takes a name such as utf-8 "
            "or cp1252."
        ) from None
    if "\0" in text:
        raise DepthprobeError(f"{path}: it is not text in {encoding}, Parquet or xlsx. {fix}")
    return text.removeprefix("\ufeff").removesuffix("\x1a"), encoding
