"""The process behind the `rlassay` command."""

import gc
import os


def start() -> None:
    # Imports and parsed rows make many objects and few cycles, so the default collections are wasted time.
    gc.set_threshold(200_000)
    # OpenBLAS's idle threads otherwise spin for a while, on the cores that workers are starting on.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    from rlassay.cli.app import main

    try:
        main()
    finally:
        gc.freeze()  # spares a last search of every object on the way out


if __name__ == "__main__":
    start()
