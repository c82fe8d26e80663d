"""The stopwatch of the timed processes, and the files through which they get and return a job."""

import json
import resource
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

#: The CPU and wall seconds of each stage that this process has timed.
TIMES = {}


def cpu_and_wall():
    """CPU seconds of this process and its finished children, and wall seconds."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = time.process_time() + children.ru_utime + children.ru_stime
    return np.array([cpu, time.perf_counter()])


@contextmanager
def timed(stage):
    start = cpu_and_wall()
    yield
    TIMES[stage] = cpu_and_wall() - start


def read_json(path):
    return json.loads(Path(path).read_text())


def write_json(path, value):
    Path(path).write_text(json.dumps(value, default=np.ndarray.tolist))
