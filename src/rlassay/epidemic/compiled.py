"""How the simulator's functions are compiled."""

from collections.abc import Callable
from functools import wraps
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit, typeof
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# The kernels allocate nothing, so they need no reference counts (`_nrt`), which would cost more than a small
# world's tick. The compiler may fuse a multiplication with an addition, but never reorder a sum.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile a function into the compiled functions that call it. From Python it is the plain function."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls, always with the same types, and keep the machine code on disk."""
    # Numba's cache watches only the function's own file. Its name makes it watch the others too.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        dispatcher = njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # nowhere to write, as in a read-only container
        dispatcher = njit(function, **_OPTIONS)
    machine_code = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        # The types are worked out once: for large records, that takes longer than a small world's step.
        nonlocal machine_code
        if machine_code is None:
            machine_code = dispatcher.compile(tuple(map(typeof, arguments)))
        return machine_code(*arguments)

    call.dispatcher = dispatcher
    return cast(Function, call)
