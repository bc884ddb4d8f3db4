"""A process that has imported the libraries once, and forks for each job of a test's workflow.

A job on a tiny model spends ten seconds importing torch and transformers, and one on its work.
The fork has the job's folder, environment and streams, and imports secondguess itself. Jobs start
as a user's do in the demo, in `package.sh`, in the conda test, and wherever a test sets PYTHONPATH.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import contextmanager
from pathlib import Path

LIBRARIES = """
    snakemake.iocontainers snakemake.logging pandas pyarrow.parquet pydantic jinja2 yaml openai
    scipy.stats sklearn.decomposition sklearn.linear_model matplotlib.figure
    matplotlib.backends.backend_agg matplotlib.backends.backend_pdf rouge_score.rouge_scorer
    sentence_transformers transformers.models.llama.modeling_llama
"""
THREADS = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS")}


@contextmanager
def warm_jobs():
    """Give the environment variables under which a workflow's jobs are forked."""
    with tempfile.TemporaryDirectory() as folder:
        address = f"{folder}/jobs"
        # These are read at import, and are what `secondguess.runtime.job` would set before it.
        early = {"TRANSFORMERS_VERBOSITY": "error", "TORCH_DISABLE_NATIVE_JIT": "1"}
        options = {"env": os.environ | THREADS | early, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, __file__, address], **options) as server:
            assert server.stdout.readline() == b"listening\n"
            try:
                paths = [str(Path(__file__).with_name("warm")), os.environ.get("PYTHONPATH")]
                yield {"WARM_JOBS": address, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
            finally:
                server.terminate()


class Job(socketserver.StreamRequestHandler):
    def handle(self):
        for number, stream in enumerate(socket.recv_fds(self.request, 1, 3)[1]):
            os.dup2(stream, number)
        job = json.loads(self.rfile.readline())
        threading.Thread(target=self.end_with_the_caller, daemon=True).start()
        os.chdir(job["folder"])
        os.environ.clear()
        os.environ.update(job["env"])
        if "download_model" not in job["script"]:
            os.environ["HF_HUB_OFFLINE"] = "1"
        importlib.reload(sys.modules["huggingface_hub.constants"])
        sys.path[:], sys.argv[:] = job["path"], [job["script"]]
        status = 0
        try:
            runpy.run_path(job["script"], run_name="__main__")
        except SystemExit as stop:
            status = int(bool(stop.code))
        except BaseException:
            traceback.print_exc()
            status = 1
        sys.stdout.flush()
        sys.stderr.flush()
        self.wfile.write(bytes([status]))

    def end_with_the_caller(self):
        self.request.recv(1)
        os.kill(os.getpid(), signal.SIGKILL)


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    request_queue_size = 64


if __name__ == "__main__":
    with Server(sys.argv[1], Job) as listener:
        print("listening", flush=True)
        gc.disable()
        for library in LIBRARIES.split():
            importlib.import_module(library)
        gc.freeze()  # or a fork's collector would copy every page
        gc.enable()
        listener.serve_forever()
