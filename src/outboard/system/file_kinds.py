"""Names the kinds of file that people give by mistake, from how they start."""

from __future__ import annotations

import re

from outboard.errors import ModelFileError

_STARTS = {
    "a JPEG image": rb"\xff\xd8\xff",
    "a PNG image": rb"\x89PNG",
    "a GIF image": rb"GIF8[79]a",
    "a BMP image": rb"BM....\0\0\0\0",
    "a TIFF image": rb"II\*\0|MM\0\*",
    "a WebP image": rb"RIFF....WEBP",
    "a WAV recording": rb"RIFF....WAVE",
    "a video or a HEIF image": rb"\0\0..ftyp",
    "a PDF document": rb"%PDF-",
    "a web page": rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype html|html))",
    "a NumPy array": rb"\x93NUMPY",
    "a program or shared library": rb"\x7fELF",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
}


def kind_of(start: bytes) -> str | None:
    return next((k for k, x in _STARTS.items() if re.match(x, start, re.DOTALL)), None)


def refuse_lfs_pointer(label: str, start: bytes) -> None:
    if start.startswith(b"version https://git-lfs."):
        raise ModelFileError(
            f"{label} is a Git LFS pointer, not the file itself. Run `git lfs pull`."
        )
