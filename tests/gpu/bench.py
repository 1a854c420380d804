"""Building the workload, and running jobs: bare, under gtrace, or under the witness."""

from __future__ import annotations

import importlib.util
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

HERE = Path(__file__).resolve().parent
BUNDLE = HERE.parent.parent
GTRACE = BUNDLE / "bin" / "gtrace"
WITNESS = BUNDLE / "lib" / "gtrace" / "libwitness.so"


class Failure(Exception):
    """An experiment gave a wrong result, or none."""


class Skip(Exception):
    """An experiment needs something that this machine lacks."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failure(f"{what}: {found}, not {wanted}")


@dataclass
class Recording:
    """A trace, and what its job says that it did."""

    path: Path
    claims: dict[str, Any]

    def rows(self, sql: str, *parameters: object) -> list[tuple]:
        database = sqlite3.connect(f"{self.path.resolve().as_uri()}?mode=ro", uri=True)
        try:
            return database.execute(sql, parameters).fetchall()
        finally:
            database.close()

    def value(self, sql: str, *parameters: object) -> Any:
        return self.rows(sql, *parameters)[0][0]


class Bench:
    def __init__(self, folder: Path, seconds: float) -> None:
        self.folder = folder
        self.seconds = seconds
        self.deadline = time.monotonic() + seconds
        self.library = folder / "libworkload.so"
        self.program = folder / "workload"

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def run(self, command: Sequence[object], **variables: object) -> str:
        """Returns the command's output. It and the messages are also kept in log.txt."""
        words = [str(word) for word in command]
        if self.seconds_left() <= 0:
            raise Failure("the time was up before it could run")
        with subprocess.Popen(
            words,
            env={**os.environ, **{name: str(value) for name, value in variables.items()}},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="backslashreplace",
            start_new_session=True,
        ) as process:
            try:
                # A job that hangs must leave time for the others.
                output, messages = process.communicate(
                    timeout=min(self.seconds_left(), self.seconds / 2)
                )
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                output, messages = process.communicate()
                messages += "\nit was killed for taking too long"
            except KeyboardInterrupt:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        with open(self.folder / "log.txt", "a") as log:
            log.write(f"$ {' '.join(words)}\n{output}{messages}\n")
        if process.returncode:
            reason = messages.strip().rpartition("\n")[2]
            raise Failure(f"{Path(words[0]).name} gave status {process.returncode}: {reason}")
        return output

    def build(self) -> None:
        sources = [HERE / name for name in ("kernels.cu", "workload.c", "tripwires.c")]
        nvcc = ["nvcc", "-O2", "-arch=native", f"-I{BUNDLE}", *sources, "-ldl"]
        self.run([*nvcc, "-o", self.program])
        self.run([*nvcc, "-shared", "-Xcompiler", "-fPIC", "-o", self.library])

    def workload(self, scenario: str, amount: float) -> list[object]:
        return [self.program, scenario, int(amount)]

    def torch_job(self, name: str) -> list[object]:
        if not importlib.util.find_spec("torch"):
            raise Skip(f"{sys.executable} has no PyTorch")
        return [sys.executable, HERE / "torch_job.py", name]

    def claims(self, command: Sequence[object], **variables: object) -> dict[str, Any]:
        claims = json.loads(self.run(command, **variables).splitlines()[-1])
        if not claims:
            raise Skip("this PyTorch cannot use the GPU")
        return claims

    def record(self, name: str, job: Sequence[object]) -> Recording:
        path = self.folder / f"{name}.sqlite"
        output = str(path).replace("%", "%%")
        return Recording(path, self.claims([GTRACE, "record", "-o", output, "--", *job]))

    def witness(self, name: str, job: Sequence[object]) -> tuple[Path, dict[str, Any]]:
        """Returns the folder that the witness wrote, and the job's claims."""
        folder = self.folder / "fixtures" / name
        folder.mkdir(parents=True)
        claims = self.claims(job, CUDA_INJECTION64_PATH=WITNESS, WITNESS_FOLDER=folder)
        (folder / "claims.json").write_text(json.dumps(claims))
        return folder, claims
