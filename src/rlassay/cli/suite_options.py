"""Options that `run` and `compare` share."""

from typing import Annotated

from typer import Option

Fresh = Annotated[bool, Option("--fresh", help="Ignore the stored episodes, and run them all again.")]
SuiteSeed = Annotated[
    int | None, Option("--seed", min=0, help="Seed the episodes.", show_default="the suite's")
]
