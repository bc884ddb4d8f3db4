"""With this folder on PYTHONPATH, a job hands its script to the process of `warm_jobs.py`."""

import json
import os
import socket
import sys

script = sys.orig_argv[-1]
is_job = ".snakemake/scripts/" in script and script.endswith(".py")
# `datasets` reads the Hub's address when it is imported, and a test may have set another.
if is_job and "download_dataset" not in script and (address := os.environ.get("WARM_JOBS")):
    path = [os.path.dirname(script), *sys.path]  # noqa: PTH120
    job = {"script": script, "folder": os.getcwd(), "env": dict(os.environ), "path": path}  # noqa: PTH109
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        socket.send_fds(connection, [b"\0"], [0, 1, 2])
        connection.sendall(json.dumps(job).encode() + b"\n")
        status = connection.recv(1)
    os._exit(status[0] if status else 1)
