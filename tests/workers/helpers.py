import textwrap

import psutil

from rlassay.workers.jobs import run_jobs

# A job is a line of Python, so that workers need no module from the tests.
HANG_IN_C = "__import__('re').match('(a*)*b', 'a' * 99)"


def in_order(function, jobs, **options):
    return sorted(run_jobs(function, jobs, **options), key=lambda outcome: outcome.index)


def evaluate(*lines, **options):
    return in_order(lambda line: eval(line), lines, **options)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def write_hanging_script(folder, scheduler=None):
    """A script with no main guard, whose job starts a process, writes both ids to `pids` and hangs."""
    script = folder / "script.py"
    script.write_text(
        textwrap.dedent(f"""
            import os, pathlib, signal, subprocess, sys
            from rlassay.workers.jobs import run_jobs

            signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"

            def hang(path):
                child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
                path.with_suffix(".part").write_text(f"{{os.getpid()}} {{child.pid}}")
                path.with_suffix(".part").rename(path)
                {HANG_IN_C}

            list(run_jobs(hang, [pathlib.Path({str(folder / "pids")!r})], scheduler={scheduler!r}))
        """)
    )
    return script
