"""The functions of eaves.h. They are in a library that eaves names when it starts the program."""

from __future__ import annotations

import ctypes
import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

Function = TypeVar("Function", bound=Callable[..., Any])

_MAX_NAME_BYTES = 4096
_OFF = 1
_CAUSES = {
    _OFF: "the program is not running under `eaves stat -m`",
    2: "no region of that name has been started",
    3: "this run does not count that quantity",
}


def _open_library() -> ctypes.PyDLL | None:
    try:
        # PyDLL keeps the GIL during a call, so no region includes a wait to get it back.
        return ctypes.PyDLL(os.environ["EAVES_LIBRARY"])
    except (KeyError, OSError):
        return None


_library = _open_library()


def _marker(name: str) -> Callable[[bytes], object]:
    if _library is None:
        return len  # The cheapest call that does nothing.
    function = _library[name]
    function.restype = None
    return function


_THREAD = _marker("eaves_start"), _marker("eaves_stop")
_PROCESS = _marker("eaves_start_process"), _marker("eaves_stop_process")


def _encoded(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")
    encoded = name.encode("utf-8", "surrogateescape")
    if b"\0" in encoded or len(encoded) > _MAX_NAME_BYTES:
        raise ValueError(f"a name has no NUL and at most {_MAX_NAME_BYTES} bytes: {name[:40]!r}")
    return encoded


class Region:
    """A context manager and a decorator. One object may be reused, nested, and shared by threads."""

    __slots__ = ("_name", "_start", "_stop")

    def __init__(self, name: str, *, process: bool = False) -> None:
        self._name = _encoded(name)
        self._start, self._stop = _PROCESS if process else _THREAD

    def __enter__(self) -> None:
        self._start(self._name)

    def __exit__(self, *exception: object) -> None:
        self._stop(self._name)

    def __call__(self, function: Function) -> Function:
        if isinstance(function, (type, staticmethod, classmethod)):
            raise TypeError(f"a region goes around a function, and {function!r} is none; put it next to the `def`")
        returns_early = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
        if any(test(function) for test in returns_early):
            raise TypeError(
                f"{function!r} returns before it does its work, so a region around it would count nothing; "
                "use `with eaves.region(...)` between its yields or awaits"
            )
        name, start, stop = self._name, self._start, self._stop

        @functools.wraps(function)
        def marked(*args: Any, **kwargs: Any) -> Any:
            start(name)
            try:
                return function(*args, **kwargs)
            finally:
                stop(name)

        return cast(Function, marked)


@overload
def region(name: str, /, *, process: bool = False) -> Region: ...
@overload
def region(function: Function, /, *, process: bool = False) -> Function: ...
def region(target: str | Function, /, *, process: bool = False) -> Region | Function:
    """Marks a block or a function. A bare `@eaves.region` takes the function's name.

    With `process`, it counts every thread, such as those of the BLAS behind NumPy.
    """
    if not callable(target) and not isinstance(target, (staticmethod, classmethod)):
        return Region(target, process=process)
    name = getattr(target, "__qualname__", "<lambda>")
    if name.endswith("<lambda>"):
        raise TypeError(f'{target!r} has no name of its own; write eaves.region("name")(function)')
    return Region(name, process=process)(target)


def register(name: str) -> None:
    """Does the one-time work of this thread's first entry into the region now."""
    _marker("eaves_register")(_encoded(name))


def reset(name: str) -> None:
    """Discards the region's calls so far, such as a warm-up."""
    _marker("eaves_reset")(_encoded(name))


class ReadError(LookupError):
    """`read` has no value. `code` is the result of eaves_read."""

    def __init__(self, message: str, code: int = _OFF) -> None:
        super().__init__(message)
        self.code = code


def read(name: str, quantity: str) -> float:
    """A region's total over its completed calls: "calls", "seconds", or a quantity such as "flops_dp"."""
    names, value = (_encoded(name), _encoded(quantity)), ctypes.c_double()
    code = _OFF if _library is None else _library.eaves_read(*names, ctypes.byref(value))
    if code != 0:
        raise ReadError(f"no {quantity} for {name!r}: {_CAUSES.get(code, f'error {code}')}", code)
    return value.value


def is_on() -> bool:
    """Whether the program runs under `eaves stat -m`."""
    return _library is not None and bool(_library.eaves_read(b"", b"calls", ctypes.byref(ctypes.c_double())) != _OFF)
