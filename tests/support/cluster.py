"""A real one-machine SLURM with stand-in GPUs, in a network namespace that has only loopback.

It needs root and Debian's slurmctld, slurmd, slurm-client, munge and iproute2, and touches
nothing under /etc.
"""

import os
import re
import shutil
import socket
import stat
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "ip")


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)
    return found


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.namespace = f"secondguess-{folder.name}"
        self.prefix = ["ip", "netns", "exec", self.namespace]
        self.env = {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def call(self, *command):
        options = {"env": os.environ | self.env, "capture_output": True, "text": True}
        return subprocess.run(command, check=False, **options).stdout

    def jobs(self):
        lines = self.call("scontrol", "show", "job", "--oneliner").splitlines()
        found = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines if "JobId" in line]
        return sorted(found, key=lambda job: int(job["JobId"]))

    def configure(self):
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        settings = {
            "ClusterName": "secondguess",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "SlurmUser": "root",
            "AuthInfo": f"socket={folder}/munge.socket",
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "spool",
            "SlurmctldPidFile": folder / "slurmctld.pid",
            "SlurmdPidFile": folder / "slurmd.pid",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core_Memory",
            "SlurmdParameters": "config_overrides",  # the node claims more than the machine has
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
            "MailProg": "/bin/true",
            "KillWait": 2,
            "GresTypes": "gpu",
            "NodeName": f"node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 "
            "Gres=gpu:a100:2,gpu:a100-80gb:2 Features=fast",
        }
        lines = [f"{key}={value}" for key, value in settings.items()]
        lines += [
            "PartitionName=plain Nodes=node Default=YES",
            "PartitionName=cards Nodes=node",
            "PartitionName=short Nodes=node MaxTime=5",
        ]
        (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # or slurmd stops at once
        (folder / "gres.conf").write_text(
            f"Name=gpu Type=a100 File={folder}/card[0-1] Flags=nvidia_gpu_env\n"
            f"Name=gpu Type=a100-80gb File={folder}/card[2-3] Flags=nvidia_gpu_env\n"
        )
        for card, minor in enumerate((3, 5, 7, 9)):  # the null, zero, full and urandom devices
            os.mknod(folder / f"card{card}", stat.S_IFCHR | 0o666, os.makedev(1, minor))
        for name in ("state", "spool", "bin"):
            (folder / name).mkdir()
        # The login node has a network and the compute node none, so only SLURM's own commands
        # enter the namespace. Each names the configuration, which Snakemake's job step drops.
        for name in ("sacct", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun"):
            inside = "" if name == "srun" else f"{shutil.which('ip')} netns exec {self.namespace} "
            (folder / "bin" / name).write_text(
                f"#!/bin/sh\nexport SLURM_CONF={folder}/slurm.conf\n"
                f'exec {inside}{shutil.which(name)} "$@"\n'
            )
            (folder / "bin" / name).chmod(0o755)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)


@contextmanager
def running_cluster():
    with ExitStack() as stack:
        # A short path, for munge's socket.
        cluster = Cluster(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm"))))
        folder = cluster.folder
        cluster.configure()
        subprocess.run(["ip", "netns", "add", cluster.namespace], check=True)
        stack.callback(subprocess.run, ["ip", "netns", "delete", cluster.namespace])
        cluster.call(*cluster.prefix, "ip", "link", "set", "lo", "up")
        # For getaddrinfo.
        cluster.call(*cluster.prefix, "ip", "address", "add", "127.0.0.2/8", "dev", "lo")

        def daemon(*command):
            log = stack.enter_context((folder / f"{command[0]}.out").open("w"))
            env = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
            process = subprocess.Popen([*cluster.prefix, *command], env=env, stdout=log, stderr=log)
            stack.callback(process.wait, 30)
            stack.callback(process.terminate)

        files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
        paths = [f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()]
        daemon("munged", "--foreground", "--force", "--origin=127.0.0.1", *paths)
        wait_for((folder / "munge.socket").exists)
        daemon("slurmctld", "-D")
        daemon("slurmd", "-D", "-N", "node")
        wait_for(lambda: "idle" in cluster.call("sinfo", "--noheader", "--format=%t"), 60)
        stack.callback(cluster.call, "scancel", "--user=root")
        yield cluster
