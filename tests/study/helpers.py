import json
from dataclasses import dataclass
from pathlib import Path


def steady(name, **options):
    return {"name": name, "learner": "own_learners:Steady", "options": options}


SMALL = {
    "environment": "own_world:Tank",
    "algorithms": [steady("right"), steady("wrong", level=1)],
    "seeds": 2,
    "episodes": 10,
    "final_episodes": 3,
}


@dataclass
class Desk:
    home: Path
    cli: object

    @property
    def out(self):
        return self.home.parent / "out"

    def write(self, **changes):
        file = self.home / "study.yaml"
        file.write_text(json.dumps(SMALL | changes, indent=1))
        return file

    def study(self, *flags, out=None, **changes):
        return self.cli("study", self.write(**changes), "--out", out or self.out, "--jobs", 1, *flags)


def contents(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()
    }


def stamps(folder):
    """Changes when a run's file is written again, even with the same bytes."""
    return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.glob("runs/*/*/*.parquet")}
