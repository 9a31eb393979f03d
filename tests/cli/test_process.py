import subprocess
import sys
import textwrap
import threading

from reconciler.cli.process import Workers


def outcome_of(body):
    program = f"""
        import os, signal, threading, time
        from reconciler.cli.process import Process, Workers

        process = Process()
        with process.until_stopped():
            {body}
        print("shut down", flush=True)
        process.exit()
    """
    return subprocess.run([sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True, timeout=60)


def test_a_job_that_raises_ends_the_process_in_good_order_and_says_why():
    ended = outcome_of("Workers('worker', 2, process.stopping).submit(lambda: 1 / 0)")
    assert (ended.returncode, ended.stdout) == (1, "shut down\n")
    assert "ZeroDivisionError" in ended.stderr


def test_sigterm_cuts_a_slow_start_short():
    ended = outcome_of("os.kill(os.getpid(), signal.SIGTERM); time.sleep(600)")
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "shut down\n", "")


def test_stopping_finishes_the_job_under_way_and_begins_no_other():
    stopping, begun, done = threading.Event(), threading.Event(), []
    workers = Workers("worker", 1, stopping)
    workers.submit(lambda: (begun.set(), stopping.wait(), done.append("first")))
    workers.submit(lambda: done.append("second"))
    begun.wait()
    stopping.set()
    workers.finish(seconds=60)
    assert done == ["first"]


def test_a_job_that_hangs_is_left_behind():
    stopping, begun, release, done = threading.Event(), threading.Event(), threading.Event(), []
    workers = Workers("worker", 1, stopping)
    workers.submit(lambda: (begun.set(), done.append(release.wait(60))))
    begun.wait()
    stopping.set()
    workers.finish(seconds=0)
    assert done == []
    release.set()
