"""`@kernel`: a plain annotated function, compiled by Numba when first needed.

The annotations give each kernel one signature, so it is compiled once and all its integers are
64 bits wide. Kernels cannot allocate, release the GIL and check no bounds.
"""

from __future__ import annotations

import hashlib
import inspect
import sys
import types
import typing
from collections.abc import Callable, Iterator
from functools import cached_property, update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.core.typing.typeof import typeof_impl

from quatorze.envs.jit import cache

P = ParamSpec("P")
R = TypeVar("R")

INTERPRETED = bool(numba.config.DISABLE_JIT)
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean, type(None): numba.void}

# With the compiler off, an "address" is a key of this table.
interpreted_addresses: dict[int, Callable[..., int]] = {}


class Kernel(Generic[P, R]):
    """Callable from other kernels and from Python."""

    def __init__(self, function: Callable[P, R], inline: bool = False) -> None:
        self.function = typing.cast(types.FunctionType, function)
        self.inline = inline
        self._inner: Any = None
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.native(*args, **kwargs)

    @cached_property
    def native(self) -> Callable[P, R]:
        """The compiled function itself, for loops where one more Python call would show."""
        if INTERPRETED:
            return typing.cast("Callable[P, R]", self._interpret)
        return self._jit(inner=False)

    @cached_property
    def unchecked(self) -> Callable[P, R]:
        """`native` without the check of argument types, for callers that made the arguments."""
        native: Any = self.native
        return native if INTERPRETED else native.get_overload(self._signature())

    @cached_property
    def address(self) -> int:
        """A C function pointer, so that one compiled loop can call any of many kernels."""
        if INTERPRETED:
            interpreted_addresses[id(self)] = self._interpret
            return id(self)
        signature = self._signature()
        types_ = signature.args, signature.return_type
        callback: Any = CFunc(self._renamed(), types_, {}, _OPTIONS)
        self._build(callback, "callback")
        self._callback = callback  # it owns the machine code
        return callback.address

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the code, and of every kernel, table and constant that it reaches."""
        digest = hashlib.blake2b(digest_size=12)
        digest.update(f"{self.inline} {self._annotations!r}".encode())
        codes = list(_nested_code(self.function.__code__))
        names = sorted({name for code in codes for name in code.co_names})
        for code in codes:
            plain = [value for value in code.co_consts if not inspect.iscode(value)]
            plain = [None if value is self.function.__doc__ else value for value in plain]
            digest.update(code.co_code + repr((plain, code.co_names)).encode())
        for name in names:
            for part in self._describe(self.function.__globals__.get(name), names):
                digest.update(part + b"\0")
        return digest.hexdigest()

    def _describe(self, value: object, names: list[str]) -> Iterator[bytes]:
        if isinstance(value, Kernel):
            yield b"self" if value is self else value.fingerprint.encode()
        elif isinstance(value, np.ndarray):
            yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
        elif isinstance(value, types.ModuleType):
            if value.__name__.partition(".")[0] not in ("math", "numpy"):
                for name in names:
                    member = vars(value).get(name)
                    if not isinstance(member, types.ModuleType):
                        yield from self._describe(member, names)
        elif isinstance(value, types.FunctionType):
            yield value.__name__.encode() + cache.source_hash(value.__code__.co_filename)
        elif isinstance(value, int | float | tuple | np.generic):
            yield repr(value).encode()

    @cached_property
    def _annotations(self) -> list[Any]:
        hints = typing.get_type_hints(self.function, include_extras=True)
        return [getattr(hint, "__metadata__", [hint])[0] for hint in hints.values()]

    def _signature(self) -> Any:
        *arguments, result = map(_numba_type, self._annotations)
        return result(*arguments)

    def _renamed(self) -> types.FunctionType:
        """Numba names symbols after the function, so each version gets a name of its own."""
        function = _copy(self.function, self.function.__globals__)
        function.__qualname__ = f"{function.__name__}_{self.fingerprint}"
        return function

    def _build(self, target: Any, form: str, *arguments: Any) -> None:
        identity = self.function.__module__, self.fingerprint, form
        target._cache = cache.KernelCache(self.function.__name__, identity)
        target._cache.load_or_compile(lambda: target.compile(*arguments))

    def _jit(self, inner: bool) -> Any:
        """The form that other kernels call if `inner`, else the one that Python calls."""
        function, signature = self._renamed(), self._signature()
        dispatcher = numba.njit(
            function,
            nogil=True,
            forceinline=inner and self.inline,
            no_cpython_wrapper=inner,
            no_cfunc_wrapper=True,
            **_OPTIONS,
        )
        if inner:
            # For a kernel that calls itself. Left alone, Numba would compile it again for each
            # literal argument, and those copies abort the process when they come from the cache.
            self._inner = dispatcher
            folded = inspect.signature(function), signature.args
            dispatcher.fold_argument_types = lambda arguments, keywords: folded
        self._build(dispatcher, "inner" if inner else "entry", signature)
        dispatcher.disable_compile()
        return dispatcher

    def _interpret(self, *args: Any) -> Any:
        # NumPy's narrow integers overflow where compiled code widens them.
        def widen(value: Any) -> Any:
            return int(value) if isinstance(value, np.integer) else value

        return widen(self.function(*map(widen, args)))


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Compile `function` when it is first called."""
    return Kernel(function)


def inline_kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel on a hot path, to be copied into its callers."""
    return Kernel(function, inline=True)


def specialise(module_name: str, **names: object) -> Any:
    """A copy of a module of kernels in which these global names mean something else.

    This is how a loop is written once for all games: Numba cannot cache a function that takes
    compiled functions as arguments, but it can cache a copy whose globals name them.
    """
    module = types.ModuleType(module_name)
    namespace = vars(module)
    namespace.update(vars(sys.modules[module_name]), **names)
    for name, value in namespace.items():
        if isinstance(value, Kernel) and value.function.__module__ == module_name:
            namespace[name] = Kernel(_copy(value.function, namespace), value.inline)
    return module


def _copy(function: types.FunctionType, namespace: dict[str, Any]) -> types.FunctionType:
    copy = types.FunctionType(function.__code__, namespace, function.__name__)
    copy.__annotations__ = function.__annotations__
    copy.__doc__ = function.__doc__
    return copy


def _nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for value in code.co_consts:
        if inspect.iscode(value):
            yield from _nested_code(value)


def _numba_type(annotation: Any) -> Any:
    if isinstance(annotation, type):
        return _SCALARS[annotation]
    item = numba.from_dtype(np.dtype(annotation.dtype))
    return numba.types.Array(item, annotation.dimensions, "C") if annotation.dimensions else item


def _type_of_kernel(value: Kernel[..., Any], context: object) -> Any:
    if value._inner is None:
        try:
            value._jit(inner=True)
        except BaseException:
            value._inner = None
            raise
    return numba.types.Dispatcher(value._inner)


typeof_impl.register(Kernel, _type_of_kernel)
