"""Reading files however people saved them, and writing files so that none is ever half there."""

import json
import os
import secrets
from pathlib import Path

from quatorze.envs.errors import InputError, WrongType, quoted


def read_text(path: str | os.PathLike[str], max_bytes: int) -> str:
    """UTF-8, UTF-16 or UTF-32 with or without a BOM; failing those, Windows' Western encoding."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise WrongType(f"{quoted(path)} is not the path of a file")
    path = os.path.expanduser(path)
    try:
        too_large = os.stat(path).st_size > max_bytes
        with open(path, "rb") as file:
            data = b"" if too_large else file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if too_large or len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes // 2**20} MiB")
    for encoding in (json.detect_encoding(data), "cp1252"):
        try:
            text = data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
            return text.replace("\ufeff", "")  # files joined end to end keep their BOMs
        except UnicodeDecodeError:
            continue
    raise InputError(f"{path} is not a text file")


def make_folder(path: str | os.PathLike[str]) -> Path:
    folder = Path(path).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write in the folder {folder}")
    return folder


def write_atomically(path: Path, data: bytes) -> None:
    """Whenever the process dies, `path` holds either all of the old content or all of the new."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        with open(draft, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    write_atomically(path, (json.dumps(content, indent=2) + "\n").encode())


def as_cell(text: str) -> str:
    """Text for a CSV file, marked so that no spreadsheet takes it for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
