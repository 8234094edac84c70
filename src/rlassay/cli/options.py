"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
Html = Annotated[Path | None, Option("--html", metavar="FILE", help="Also write a self-contained report.")]
Export = Annotated[
    Path | None, Option("--export", metavar="DIR", help="Also write the figures and tables, for a paper.")
]
Seed = Annotated[int, Option(min=0, help="Seed of everything that is drawn at random.")]
Jobs = Annotated[int | None, Option(min=1, help="Processes to use.", show_default="all cores")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler.")]
Policy = Annotated[Path | None, Option("--policy", metavar="FILE", help="The release gates to apply.")]
Domain = Annotated[
    Path | None,
    Option("--domain", metavar="FILE", help="The bins of states and actions, and the best states."),
]
