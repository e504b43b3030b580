"""Reading files as people save them, and writing files that are whole or absent."""

import contextlib
import gzip
import json
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

from gpurun.base import masking
from gpurun.base.errors import InputError

STDOUT = "-"
# In "tests\test_a.py", TOML has already read \t as a tab. No path means that.
_SEPARATORS = str.maketrans({"\\": "/", "\t": "/t", "\n": "/n", "\r": "/r", "\b": "/b", "\f": "/f", "\x1b": "/e"})


def portable(path: str) -> str:
    """A path as typed on any system, with forward slashes."""
    return path if os.path.exists(path) else os.path.expanduser(path.translate(_SEPARATORS).strip())


def displayed(path: str | Path) -> str:
    """Relative to the working folder where it lies inside it."""
    relative = os.path.relpath(path)
    return os.path.abspath(path) if relative.startswith("..") else relative


def read_text(path: Path, limit: int) -> str:
    """The file's text, whatever its Unicode encoding and whether or not it is gzipped."""
    data = _read(path, limit)
    masking.declare_public([path])
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None


def _read(path: Path, limit: int) -> bytes:
    too_large = InputError(f"{path}: larger than the limit of {limit // 2**20:,} MiB for this kind of file.")
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise too_large
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            data = stream.read(limit + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path}: the compressed data is cut short or damaged. Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise too_large
    return data


def check_writable(target: str | Path) -> None:
    """Creates the folder, and refuses now what `write` would refuse after the run."""
    if target == STDOUT:
        return
    with _refusing(target):
        if os.path.isdir(target) or str(target).endswith("/"):
            raise InputError(f"{target}: cannot be written: it is a folder. Give a file name.")
        if not _is_stream(target):
            with _draft(Path(target).resolve()) as draft:
                draft.touch()


def write(target: str | Path, data: bytes, *, append: bool = False) -> None:
    """Replaces the file in one step, so that a full disk leaves the earlier one whole."""
    if str(target).endswith(".gz"):
        data = gzip.compress(data, compresslevel=3, mtime=0)
    with _refusing(target):
        if target == STDOUT:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        elif append or _is_stream(target):
            with open(target, "ab") as stream:
                stream.write(data)
        else:
            path = Path(target).resolve()
            with _draft(path) as draft:
                with draft.open("wb") as file:
                    with contextlib.suppress(FileNotFoundError, PermissionError):  # some file systems have no modes
                        shutil.copymode(path, draft)
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(path)


def is_replaced(target: str) -> bool:
    """Whether `write` would replace an earlier file."""
    return target != STDOUT and os.path.exists(target) and not _is_stream(target)


def _is_stream(target: str | Path) -> bool:
    """/dev/null, a pipe and their like are written to, never replaced."""
    named = str(target).startswith(("/dev/std", "/dev/fd/"))
    return named or (os.path.exists(target) and not os.path.isfile(target))


@contextlib.contextmanager
def _draft(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _refusing(target: str | Path) -> Iterator[None]:
    try:
        yield
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"{target}: cannot be written: part of its folder is a file.") from None
    except OSError as error:
        raise InputError(f"{target}: cannot be written: {error.strerror}.") from None
