"""A study on a real scheduler with two workers, which share no folder with the client."""

import subprocess
import sys
from pathlib import Path

from tests.study.helpers import contents, stamps, steady
from tests.workers.cluster import cluster, wait_until  # noqa: F401


def started(desk, gate, *flags):
    """A study in a process of its own, once its first run is stored and another waits at the gate."""
    file = desk.write(algorithms=[steady("quick"), steady("held", gate=str(gate))])
    command = [sys.executable, "-m", "rlassay", "study", file, "--out", desk.out, "--json", *flags]
    client = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    reached = Path(f"{gate}.reached")
    wait_until(lambda: stamps(desk.out) and reached.exists() and reached.read_text())
    return client, Path(reached.read_text())


def locally(desk, out):
    return desk.cli("study", desk.home / "study.yaml", "--out", out, "--jobs", 1, "--json").out


def test_the_users_code_travels_and_the_folder_equals_a_local_one(desk, cluster, tmp_path):  # noqa: F811
    algorithms = ["DDPG", steady("right"), steady("broken", fails="raise")]
    remote = desk.study("--json", "--scheduler", cluster.address, algorithms=algorithms, seeds=1, episodes=30)
    assert [each["algorithm"] for each in remote.json["failures"]] == ["broken"]
    assert locally(desk, tmp_path / "local" / "out") == remote.out
    assert contents(desk.out) == contents(tmp_path / "local" / "out")


def test_killing_the_client_loses_no_finished_run(desk, cluster, tmp_path):  # noqa: F811
    client, _ = started(desk, tmp_path / "gate", "--scheduler", cluster.address)
    client.kill()
    client.communicate()
    before = stamps(desk.out)
    (tmp_path / "gate").touch()
    resumed = desk.cli(
        "study", desk.home / "study.yaml", "--out", desk.out, "--json", "--scheduler", cluster.address
    )
    assert before.items() < stamps(desk.out).items()
    assert resumed.out == locally(desk, tmp_path / "local" / "out")


def test_a_killed_workers_run_is_done_by_the_other(desk, cluster, tmp_path):  # noqa: F811
    client, busy_in = started(desk, tmp_path / "gate", "--scheduler", cluster.address)
    try:
        cluster.kill_worker([busy_in.is_relative_to(each.home) for each in cluster.workers].index(True))
    finally:
        (tmp_path / "gate").touch()
        printed, _ = client.communicate(timeout=120)
    assert printed == locally(desk, tmp_path / "local" / "out")
