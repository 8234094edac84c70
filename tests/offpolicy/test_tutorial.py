import re
import runpy
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.offpolicy.helpers import EXAMPLE

DOCS = Path(__file__).parents[2] / "docs"
pytestmark = pytest.mark.usefixtures("in_tmp_path")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_tutorial_runs_and_prints_what_it_shows(cli):
    commands = "".join(blocks("off-policy.md", "sh")).replace("\\\n", "").splitlines()
    printed = [cli(*shlex.split(command)[1:]) for command in commands]
    assert [each.code for each in printed] == [0] * 5
    for line in blocks("off-policy.md", "text")[0].splitlines():
        assert line in printed[1].out
        assert line in printed[3].out
    for code in blocks("off-policy.md", "python") + blocks("intervals.md", "python"):
        exec(code, {})

    release = Path("reminders/release.yaml")
    release.write_text(release.read_text().replace("0.65", "0.75"))
    raised = cli("run", "reminders/suite.yaml", "--jobs", 1)
    assert raised.code == 3
    assert "more decisions" in raised.out


def test_the_examples_log_is_the_one_that_its_script_writes(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "policy", SimpleNamespace(**runpy.run_path(str(EXAMPLE / "policy.py"))))
    runpy.run_path(str(EXAMPLE / "make_log.py"))["write_log"](tmp_path)
    for name in ("decisions.jsonl", "decisions.csv"):
        assert (tmp_path / name).read_text() == (EXAMPLE / name).read_text()
