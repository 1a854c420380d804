"""Real Open MPI and torchrun, on loopback alone, each with two ranks of which rank 1 is late."""

import os

import harness
from python.interpreters import interpreter
from stalls import planted

GLOO_JOB = [planted.SOURCES / "pytorch_scenes.py", "late-rank"]
GLOO_SETTINGS = {"GLOO_SOCKET_IFNAME": "lo", "PYTHONDONTWRITEBYTECODE": "1"}
MPI_JOB = ["./late_rank"]


def mpirun():
    """Builds MPI_JOB, and returns the start of a command line."""
    prefix = harness.BUILD.resolve() / "pythons" / "openmpi"
    harness.require((prefix / "fetched").exists(), "needs the Open MPI of scripts/fetch-pythons")
    harness.run(
        "cc", "-O2", "-g", "-D_GNU_SOURCE", "-fno-optimize-sibling-calls", "-o", "late_rank",
        f"-I{harness.ROOT}", f"-I{prefix}/include",
        planted.SOURCES / "mpi" / "late_rank.c", planted.SOURCES / "ledger.c",
        f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lmpi",
    )
    # From the launcher on, or a loaded machine would make the start-up the longest wait.
    ahead_of_others = [] if os.geteuid() else ["chrt", "--rr", "1"]
    # Shared memory between the ranks, so no kernel event ties one to the other.
    return [
        *planted.on_loopback_alone(), *ahead_of_others,
        prefix / "bin" / "mpirun", "--allow-run-as-root", "--host", "localhost:2",
        "--bind-to", "none", "--mca", "pml", "ob1", "--mca", "btl", "self,sm",
    ]


def torchrun():
    return [
        *planted.on_loopback_alone(), interpreter("pytorch").path, "-m", "torch.distributed.run",
        "--nproc-per-node=2", "--master-addr=127.0.0.1", "--local-addr=127.0.0.1",
    ]
