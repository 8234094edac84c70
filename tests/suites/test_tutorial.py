import re
import shlex
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "episodes.md"


def test_the_tutorials_run_and_print_what_they_show(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed, commands = None, 0
    for language, block in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        if language == "sh":
            for command in block.splitlines():
                printed, commands = cli(*shlex.split(command, comments=True)[1:]), commands + 1
                assert printed.code == int(command.partition("# exits ")[2] or 0), printed.err
        elif language == "text":
            assert [line for line in block.splitlines() if line not in printed.out] == []
        elif language == "yaml":
            assert any(block in suite.read_text() for suite in tmp_path.glob("*/suite.yaml"))
        else:
            exec(block, {})
    assert commands == 6
