"""Run a command under a cap and report its use: python supervise.py USAGE.json CAP COMMAND...

A process's peak memory starts from its parent's, so the timed process needs this small parent.
The cap is in CPU seconds, which other work on the machine does not use up; 0 means none.
"""

import json
import resource
import subprocess
import sys
from pathlib import Path


def main(usage_path, cap, *command):
    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (int(cap), int(cap)))

    status = subprocess.run(command, preexec_fn=limit if int(cap) else None).returncode
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_bytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    usage = {"status": status, "cpu_s": used.ru_utime + used.ru_stime, "peak_mb": peak_bytes >> 20}
    Path(usage_path).write_text(json.dumps(usage))


if __name__ == "__main__":
    main(*sys.argv[1:])
