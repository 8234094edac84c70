import re
from pathlib import Path

import pytest

from rlassay.epidemic.parameters import Parameters

PAGE = (Path(__file__).parents[2] / "docs" / "epidemic.md").read_text(encoding="utf-8")


def test_every_parameter_is_explained():
    section = PAGE.partition("## Parameters")[2]
    assert [name for name in Parameters.model_fields if f"`{name}`" not in section] == []


@pytest.mark.parametrize(
    "code", re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), ids=["simulate", "make"]
)
def test_the_examples_run(code):
    made = {}
    exec(code, made)
    assert len(made["result"].episodes) == 10 if "result" in made else made["rewards"].shape == (8,)
