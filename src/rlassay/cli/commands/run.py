"""`rlassay run`."""

from pathlib import Path
from typing import Annotated

import typer

from rlassay.cli.options import Export, Html, Jobs, Json, Policy, Scheduler
from rlassay.cli.output import show
from rlassay.cli.suite_options import Fresh, SuiteSeed


def run(
    suite: Annotated[Path, typer.Argument(help="A suite file, or a folder that holds suite.yaml.")],
    policy: Policy = None,
    fresh: Fresh = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: SuiteSeed = None,
    as_json: Json = False,
    html: Html = None,
    export: Export = None,
) -> None:
    """Evaluate a policy on a suite, and apply its release gates.

    Exits with 1 if a gate fails, and 3 if one lacks evidence.
    """
    from rlassay.api.presentable import check_destinations
    from rlassay.api.run import run_suite

    check_destinations(html, export)
    result = run_suite(suite, policy=policy, fresh=fresh, jobs=jobs, scheduler=scheduler, seed=seed)
    show(result, as_json, html, export)
    raise typer.Exit(result.exit_code)
