"""Options of the commands that read logs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Paths = Annotated[list[Path], Argument(metavar="PATH...", help="Logs, tables, or folders that hold them.")]
Pattern = Annotated[
    str | None,
    Option("--pattern", metavar="P", help="Where the names stand in each path: '{algorithm}/{task}_{run}'."),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=NAME",
        help="The column that holds the algorithm, task, run, phase, episode, step, value, score, success, "
        "reward, terminated, truncated or training. Repeat it for each role.",
    ),
]
Tags = Annotated[
    list[str] | None,
    Option("--tag", metavar="NAME", help="The tag or column to rank on. Repeat it to give alternatives."),
]
TestTags = Annotated[
    list[str] | None, Option("--test-tag", metavar="NAME", help="The tag or column of the test returns.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Only list what would be read, skipped and guessed.")]
