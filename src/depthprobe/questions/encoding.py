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
_SAMPLE_LINES = 50
HOW_TO_OVERRULE = "--encoding (`encoding` in params.yaml)"


def decode_text(path: Path, content: bytes, encoding: str | None) -> tuple[str, str]:
    """Returns the text, and the name of its encoding."""
    encoding = encoding or _detect(content.removesuffix(b"\x1a"))  # DOS ends a file with this mark
    fix = message(f"Save the file as UTF-8, or name its encoding with {HOW_TO_OVERRULE}.")
    if encoding is None:
        raise DepthprobeError(f"{path}: it is not text, Parquet or xlsx. {fix}")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        byte = message(f"The byte {content[error.start]:#x} is the first fault.")
        raise DepthprobeError(f"{path}, line {line}: it is not {encoding}. {byte} {fix}") from None
    except (LookupError, ValueError):
        raise DepthprobeError(
            f"{path}: '{encoding}' is no encoding. {HOW_TO_OVERRULE} takes a name such as utf-8 "
            "or cp1252."
        ) from None
    if "\0" in text:
        raise DepthprobeError(f"{path}: it is not text in {encoding}, Parquet or xlsx. {fix}")
    return text.removeprefix("\ufeff").removesuffix("\x1a"), encoding


def _detect(content: bytes) -> str | None:
    import chardet

    candidates, size = UNICODE + _LEGACY, len(content) + 1
    encoding = chardet.detect(
        content, max_bytes=size, include_encodings=candidates, no_match_encoding=None
    )["encoding"]
    if encoding is None or encoding.lower() in UNICODE:
        return encoding
    import ftfy.badness

    # One stray byte makes chardet rule out UTF-8. ftfy still knows it, as text that it can mend.
    lines = [line for line in content.splitlines() if not line.isascii()][:_SAMPLE_LINES]
    garbled = [line.decode("sloppy-windows-1252") for line in lines]
    mended = [ftfy.fix_encoding(line) for line in garbled]
    visible = "".join(filter(str.isprintable, " ".join(mended)))
    is_mended = encoding == "Windows-1252" or not ftfy.badness.is_bad(visible)
    return "utf-8" if mended != garbled and is_mended else encoding
