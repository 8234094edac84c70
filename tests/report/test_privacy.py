import pytest

import rlassay
from rlassay.report.privacy import anonymous, shareable
from tests.report.helpers import AWKWARD, comparison, curves


@pytest.fixture(autouse=True)
def _someone(monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: "mvasquez")
    monkeypatch.setattr("socket.gethostname", lambda: "labbox7.example.org")


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("No such file: '/srv/jo/weights.pt'", "No such file: '…/weights.pt'"),
        (r"Can't open C:\Users\Jo Smith\My Runs\a.npz now", "Can't open …/a.npz now"),
        (r"at \\fileserver\share\run.csv", "at …/run.csv"),
        ('File "/opt/venv/lib/env.py", line 3', 'File "…/env.py", line 3'),
        ("from /data/a/x.csv and /data/b/y.csv", "from …/x.csv and …/y.csv"),
        ("/data/a/x.csv or logs/y.csv", "…/x.csv or logs/y.csv"),
        ("path=~/runs/a.csv", "path=…/a.csv"),
        ("file:///mnt/jo/a.csv", "…/a.csv"),
        ("in /home/jo", "in …/USER"),
        ("../../home/jo/runs/a.csv", "../../home/USER/runs/a.csv"),
        (
            "run/events.out.tfevents.1700000000.gpu-04.cs.edu.123.0",
            "run/events.out.tfevents.1700000000.[host]",
        ),
        ("runs/Mar03_10-22-01_gpu-04", "runs/Mar03_10-22-01_[host]"),
        ("lost tcp://jo:pw@node3:8786 again", "lost tcp://[host] again"),
        ("Pool(host='node3', port=80) via 10.1.2.3", "Pool(host='[hidden]', port=80) via [host]"),
        ("denied for jo@node3.", "denied for [user]@[host]."),
        ("runs-mvasquez/LabBox7_1.csv", "runs-[user]/[host]_1.csv"),
    ],
)
def test_free_text_loses_paths_people_and_machines(given, shown):
    assert anonymous(given) == shown


@pytest.mark.parametrize(
    "name",
    [
        *AWKWARD,
        "ALE/Pong-v5",
        "rollout/ep_rew_mean",
        "{algorithm}/{task}/x",
        "lr=3e-4 / 2",
        "p <= 0.05/4",
        "a/b/c",
    ],
)
def test_ordinary_names_are_left_alone(name):
    assert shareable(name) == anonymous(name) == name


def test_policies_named_by_their_paths_stay_apart():
    paths = ["/scratch/jo/old/best.pt", "/scratch/jo/new/best.pt", "/mnt/disk/mvasquez/best.pt"]
    assert list(map(shareable, paths)) == ["…/old/best.pt", "…/new/best.pt", "…/[user]/best.pt"]


def test_control_characters_are_spelt_out():
    assert shareable("a\x1b[2J\u202eb\nc") == r"a\x1b[2J\u202eb c"


def written(result, folder):
    files = [result.save_html(folder / "r.html"), *result.export(folder)]
    return b"".join(
        [*(each.read_bytes() + each.name.encode() for each in files), result._repr_html_().encode()]
    )


def test_nothing_that_is_written_says_where_it_was_made(tmp_path):
    logs = tmp_path / "mvasquez" / "logs"
    logs.mkdir(parents=True)
    curves(["/scratch/jo/best.pt"], runs=1).write_csv(logs / "labbox7-curves.csv")
    (logs / "mvasquez.csv").write_text("a,b\n1,2\n")
    ranking = rlassay.rank(logs)
    ranking.notes.append(f"Could not lock {logs}/x as mvasquez")
    settings = {"system": {"config": {"api_key": "sk-123", "model": "/scratch/jo/m.pt", "host": "node3"}}}
    compared = comparison(reason=f"OSError: {logs}/w.pt on labbox7", settings=settings)
    everything = written(ranking, tmp_path / "a") + written(compared, tmp_path / "b")
    for private in (str(tmp_path), "mvasquez", "labbox7", "scratch", "sk-123", "node3"):
        assert private.encode() not in everything
    assert all(kept in everything for kept in (b"best.pt", b"w.pt", b"m.pt", b"curves.csv"))
