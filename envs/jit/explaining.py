"""One line for what went wrong in a user's function, as it was compiled or as it ran."""

import ctypes
import pickle
import re
import traceback
from collections.abc import Sequence
from pathlib import PurePath
from types import CodeType

from quatorze.envs.jit.checked import LINES
from quatorze.envs.jit.snapshot import place

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_PLACES = re.compile(r'File "(.+)", line (\d+)| at (.+) \((\d+)[:)]')
# Numba's messages begin with its own steps, and end with its advice.
_CAUSES = (
    (r"quatorze: (.+)", "{}"),
    (r"Unknown attribute '(\w+)' of type Parameters", "it has no parameter {!r}"),
    (r">>> setitem\(readonly", "a global table cannot be changed"),
    (r"Cannot unify (.+) and (.+) for '([^$.']+)", "{2} is both {0} and {1}"),
    (r"Can't unify return type from the following types: (.+)", "it returns {}"),
    (r">>> (.+)", "Numba has no {}"),
    (r"Untyped global name '(\w+)'", "Numba has no {}"),
    (r"(?m)^(?!Failed in )(\S.*)", "{}"),
)


def why_not_compiled(error: Exception, files: Sequence[str], code: CodeType) -> str:
    """The cause, and the innermost of the user's lines, or else the first line of `code`."""
    text = _COLOURS.sub("", str(error)).strip() or type(error).__name__
    causes = (
        form.format(*hit.groups()) for rule, form in _CAUSES if (hit := re.search(rule, text))
    )
    cause = re.sub(r"Literal\[\w+\]\((.*?)\)", r"\1", next(causes, text))
    cause = re.sub(r"(?:Module|Function)\(<[\w -]+? '?([\w.]+).*?>\)", r"\1", cause)
    names = {PurePath(file).name for file in files}
    found = [(hit[1] or hit[3], int(hit[2] or hit[4])) for hit in _PLACES.finditer(text)]
    own = [(file, line) for file, line in found if PurePath(file).name in names]
    where = own[0] if own else (code.co_filename, code.co_firstlineno)
    return f"{cause[:200].rstrip('.')} {place(*where)}"


class _Raised(ctypes.Structure):
    """Numba's record of an exception."""

    _fields_ = (
        ("pickled", ctypes.c_void_p),
        ("size", ctypes.c_int32),
        ("values", ctypes.c_void_p),  # arguments that are known only as it runs
        ("box", ctypes.c_void_p),  # the function that makes a tuple of them, and frees them
        ("count", ctypes.c_int32),
    )


def what_was_raised(code: int, address: int, files: Sequence[str]) -> str:
    """For Numba's return code and the address of its record, which can be read only once."""
    if code < 0:
        return "it raised an exception"
    raised = _Raised.from_address(address)
    kind, arguments, _ = pickle.loads(ctypes.string_at(raised.pickled, raised.size))
    if raised.count:
        box = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)(raised.box)
        values = iter(box(raised.values))
        arguments = [next(values) if hasattr(each, "get_reference") else each for each in arguments]
    file, line = divmod(code, LINES)
    where = place(files[file - 1], line) if file else ""
    return _raised(kind or RuntimeError, ", ".join(map(str, arguments)), where)


def what_python_raised(error: Exception, files: Sequence[str]) -> str:
    steps = traceback.extract_tb(error.__traceback__)
    own = [place(step.filename, step.lineno) for step in steps if step.filename in files]
    return _raised(type(error), str(error), "".join(own[-1:]))


def _raised(kind: type, message: str, where: str) -> str:
    message = "".join(letter if letter.isprintable() else " " for letter in message[:800])
    return f"it raised {kind.__name__}{': ' if message else ''}{message} {where}".strip()
