"""Jobs on a Dask cluster. Each task hands its job to a child process, which can be stopped and can crash."""

import asyncio
import sys
import warnings
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from itertools import islice
from queue import SimpleQueue

from dask.base import annotate
from distributed import Client, KilledWorker, Security, get_worker, rpc

from rlassay import __version__
from rlassay.workers.outcomes import WorkerError
from rlassay.workers.shipment import Shipment
from rlassay.workers.wire import Reply
from rlassay.workers.worker import Recipe

CONNECT_S = 10.0
_MOST_SUBMITTED = 2_000
_MOST_TRIES = 3
_RESUME = "Finished work is kept: run the same command again to go on."


def run_on_cluster(
    address: str, recipe: Recipe, files: Mapping[str, bytes], jobs: Iterator[tuple[int, bytes]]
) -> Generator[tuple[int, Reply], None, None]:
    with _connect(address) as client:
        if not client.nthreads():
            print(f"Waiting for workers to join the scheduler at {address}.", file=sys.stderr, flush=True)
        submissions = _Submissions(client, recipe, files)
        for index, job in islice(jobs, _MOST_SUBMITTED):
            submissions.add(index, job)
        while submissions.open:
            try:
                answer = submissions.next_answer()
            except WorkerError:
                raise
            except (CancelledError, OSError) as error:
                raise WorkerError(f"The scheduler at {address} dropped the work. {_RESUME}") from error
            except Exception as error:
                raise WorkerError(
                    f"The cluster at {address} could not run the work ({type(error).__name__}: {error}). "
                    "Its scheduler and workers need the same Python, Dask and rlassay as this machine."
                ) from error
            yield answer
            for index, job in islice(jobs, 1):
                submissions.add(index, job)


def _connect(address: str) -> Client:
    remedy = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
    if not address.strip():
        raise WorkerError(f"The scheduler's address is empty. {remedy}")
    try:
        # A client waits for ever on a port that accepts and says nothing, such as the dashboard's.
        with ThreadPoolExecutor(1) as outside_any_event_loop:
            outside_any_event_loop.submit(asyncio.run, asyncio.wait_for(_greet(address), CONNECT_S)).result()
        return Client(address, set_as_default=False)
    except Exception as error:
        raise WorkerError(f"No Dask scheduler answers at {address}. {remedy}") from error


async def _greet(address: str) -> None:
    async with rpc(address, connection_args=Security().get_connection_args("client")) as server:
        await server.ncores()  # which only a scheduler answers


class _Submissions:
    """The jobs that the cluster holds. One that was killed from outside is submitted again."""

    def __init__(self, client: Client, recipe: Recipe, files: Mapping[str, bytes]) -> None:
        self.open: dict[Future[Reply], tuple[int, bytes]] = {}
        self._done: SimpleQueue[Future[Reply]] = SimpleQueue()
        self._tries: Counter[int] = Counter()
        self._executor = client.get_executor(pure=False)
        with warnings.catch_warnings():
            # Scattering, which the warning suggests, would lose the files with the worker that held them.
            warnings.filterwarnings("ignore", "Sending large graph")
            self._shipment = client.submit(Shipment, recipe, files, __version__, pure=False)

    def add(self, index: int, job: bytes) -> None:
        with annotate(priority=-index):  # or Dask picks among them at random
            future = self._executor.submit(_run_job, self._shipment, job)
        self.open[future] = index, job
        self._tries[index] += 1
        future.add_done_callback(self._done.put)

    def next_answer(self) -> tuple[int, Reply]:
        while True:
            future = self._done.get()
            index, job = self.open.pop(future)
            last_try = self._tries[index] == _MOST_TRIES
            try:
                reply = future.result()
            except KilledWorker as error:
                if last_try:
                    raise WorkerError(
                        f"The cluster's workers keep dying. Their logs may say why. {_RESUME}"
                    ) from error
            else:
                # A batch system that ends a worker may reach the worker's child first.
                if last_try or not reply.failure or reply.failure.kind != "killed":
                    return index, reply
            self.add(index, job)


def _run_job(shipment: Shipment, job: bytes) -> Reply:
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    return shipment.run(job, lambda: task is None or task.state == "cancelled", worker.local_directory)
