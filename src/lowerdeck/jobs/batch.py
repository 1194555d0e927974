"""Many jobs at once. One that fails or crashes does not stop the rest."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from functools import partial

from lowerdeck.debug.isolation import Isolation
from lowerdeck.errors import Error
from lowerdeck.jobs.job import Job, Outputs
from lowerdeck.jobs.workers import WorkerPool, run_in_process_pool


def run_jobs(
    jobs: Sequence[Job],
    output: str,
    isolation: Isolation,
    *,
    executor: Executor | None = None,
    parallelism: int | None = None,
) -> Iterator[tuple[int, bytes | Error]]:
    """Yields each job's position with its output or its error, as they finish."""
    isolation = isolation._replace(reproducer_folder=os.path.abspath(isolation.reproducer_folder))
    with ExitStack() as cleanup:
        run = run_in_process_pool
        if executor is None:
            executor = ThreadPoolExecutor(parallelism or len(os.sched_getaffinity(0)))
            pool = WorkerPool()
            cleanup.callback(executor.shutdown, cancel_futures=True)
            cleanup.callback(pool.close)
            run = pool.run
        pending, hits = {}, []
        for position, job in enumerate(jobs):
            if (hit := Outputs(job).cached(output)) is not None:
                hits.append((position, hit))
            else:
                future = executor.submit(run, partial(job.output, output), job.plugins, isolation)
                cleanup.callback(future.cancel)
                pending[future] = position
        yield from hits
        for future in as_completed(pending):
            yield pending[future], future.result()


def with_progress(
    results: Iterator[tuple[int, bytes | Error]], total: int
) -> Iterator[tuple[int, bytes | Error]]:
    """Draws a bar on a terminal, and lifts it while the caller deals with an error."""
    if not sys.stderr.isatty():
        yield from results
        return
    from tqdm import tqdm

    with tqdm(total=total, unit="file", leave=False) as bar:
        for result in results:
            if isinstance(result[1], Error):
                bar.clear()
            yield result
            bar.update()
