"""How the simulator's functions are compiled."""

from collections.abc import Callable
from functools import wraps
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, typeof, types
from numba.core.cgutils import int32_t, voidptr_t
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# The kernels allocate nothing, so they need no reference counts (`_nrt`), which would cost more than a small
# world's tick. The compiler may fuse a multiplication with an addition, but never reorder a sum.
_OPTIONS: dict[str, Any] = {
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
    return register_jitable(**_OPTIONS)(function)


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

    return cast(Function, call)


def _prefetch(_: Any, column: Any, index: Any) -> Any:
    """In compiled code, `prefetch(column, index)` asks for an element to be cached, and does not wait."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(first, [arguments[1]]), voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        function = builder.module.declare_intrinsic("llvm.prefetch", [voidptr_t], kind)
        to_read, keep_close, is_data = int32_t(0), int32_t(3), int32_t(1)
        builder.call(function, [address, to_read, keep_close, is_data])

    return types.void(column, types.intp), emit


prefetch = cast(Callable[[Any, int], None], intrinsic(_prefetch))
