"""How the simulator's functions are compiled."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# The kernels allocate nothing, so they need no reference counts (`_nrt`), which would cost more than a small
# world's tick. There is no fastmath: a sum must not depend on how the compiler orders it.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile a function into the compiled functions that call it. From Python it is the plain function."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    # Numba's cache watches only the function's own file. Its name makes it watch the others too.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return cast(Function, njit(function, cache=True, **_OPTIONS))
    except RuntimeError:  # nowhere to write, as in a read-only container
        return cast(Function, njit(function, **_OPTIONS))
