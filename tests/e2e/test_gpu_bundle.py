"""The bundle for machines with a GPU, as far as a machine without one can test it."""

import json
import os
import shutil
import sqlite3
import sys
from pathlib import Path

import pytest

import harness
from fake_cuda import stand_in
from harness import BUILD, ROOT, Trace, run

ARCHIVE = BUILD / "gtrace-gpu.tar.gz"
SOURCES = ROOT / "tests" / "gpu"

sys.path.append(str(SOURCES))
import checks  # noqa: E402
import questions  # noqa: E402
from bench import Bench, Failure, Recording  # noqa: E402

# Builds the workload for the stand-in, whatever it is asked for.
STAND_IN_NVCC = """#!/bin/bash
[[ $1 == --version ]] && exec echo stand-in
for word; do
    case $word in
    -arch=* | -Xcompiler) ;;
    *.cu) words+=({sources}/stand_in_kernels.c) ;;
    *) words+=("$word") ;;
    esac
done
exec cc -I{root} {includes} "${{words[@]}}" {driver}/libcuda.so.1 -Wl,-rpath,{driver}
"""


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder: elsewhere")
    run("tar", "--extract", "--file", ARCHIVE, "--directory", folder)
    return folder / "gtrace-gpu"


@pytest.fixture(scope="module")
def stand_in_tools(tmp_path_factory):
    stand_in.require()
    nvcc = tmp_path_factory.mktemp("tools") / "nvcc"
    _, *includes = run("scripts/find-cupti", cwd=ROOT).stdout.split()
    flags = " ".join(f"-isystem {ROOT / folder}" for folder in includes)
    nvcc.write_text(
        STAND_IN_NVCC.format(sources=SOURCES, root=ROOT, includes=flags, driver=stand_in.DIRECTORY)
    )
    nvcc.chmod(0o755)
    return f"{nvcc.parent}:{os.environ['PATH']}"


def run_on_stand_in(bundle, tools, *arguments, status, **settings):
    """Without `site`, Python has its standard library and nothing else."""
    command = [sys.executable, "-S", bundle / "tests/gpu/run", *arguments]
    result = run(*command, env=stand_in.environment(PATH=tools, **settings), status=None)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout.splitlines()


@pytest.fixture(scope="module")
def results(bpf, bundle, stand_in_tools, tmp_path_factory):
    """The folder of a run of the experiments whose length does not depend on --seconds."""
    folder = tmp_path_factory.mktemp("run") / "results"
    names = "streams graphs pytorch fixtures nested-calls resource-records exported-functions"
    lines = run_on_stand_in(bundle, stand_in_tools, "-o", folder, *names.split(), status=0)
    assert "SKIPPED  pytorch" in lines and lines[-1] == "6 passed, 0 failed, 1 skipped"
    return folder


def test_the_bundle_is_small(bundle):
    assert sum(path.stat().st_size for path in bundle.rglob("*")) < 60e6


def test_it_records_with_no_build_tree_and_no_library_of_the_machines(bpf, bundle):
    shutil.copy(harness.workload("ping_pong"), "job")
    libraries = Path(run("cc", "-print-file-name=libc.so.6").stdout.strip()).resolve().parent
    harness.in_pid_namespace(
        f"""mount -t tmpfs none '{BUILD}'
            mount -t tmpfs none '{libraries}'
            if /bin/true 2>/dev/null; then exit 9; fi
            '{bundle}/bin/gtrace' record -- ./job 100
            '{bundle}/bin/gtrace' report syscalls >report"""
    )
    trace = Trace("gtrace.sqlite")
    assert trace.calls("write")[0] >= 100 and "injection-missing" not in trace.diagnostics()
    assert "write" in Path("report").read_text()


@pytest.mark.parametrize("environment", [{"odd-name": "1"}, {"LD_LIBRARY_PATH": "/nowhere"}])
def test_the_job_gets_the_injection_and_nothing_else_of_the_bundle(bpf, bundle, environment):
    lines = run(bundle / "bin/gtrace", "record", "/usr/bin/env", env=environment).stdout
    seen = dict(line.split("=", 1) for line in lines.splitlines())
    injection = str(bundle / "lib/gtrace/libgtrace-inject.so")
    assert seen.pop("CUDA_INJECTION64_PATH") == seen.pop("NVTX_INJECTION64_PATH") == injection
    assert {name: seen[name] for name in seen if not name.startswith("GTRACE_")} == environment


def test_what_loads_into_jobs_runs_on_their_own_glibc_from_2_28(bundle):
    libraries = list((bundle / "lib/gtrace").iterdir())
    assert len(libraries) == 2
    for library in libraries:
        words = run("readelf", "--dynamic", "--version-info", library).stdout.split()
        needed = {int(word.split(".")[1]) for word in words if word.startswith("GLIBC_2.")}
        assert max(needed) <= 28 and not {"(RPATH)", "(RUNPATH)"} & set(words)


def test_the_workload_compiles_with_nvcc(tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("without nvcc, the CUDA programs of tests/gpu were not compiled")
    bench = Bench(tmp_path, 240)
    bench.build()
    assert "unknown scenario" in run(bench.program, "none", "1", status=2).stderr
    assert " T workload_run" in run("nm", "--dynamic", bench.library).stdout


def test_with_no_gpu_it_stops_with_one_line(bundle):
    result = run(bundle / "tests/gpu/run", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, status=1)
    (line,) = (result.stdout + result.stderr).splitlines()
    assert line.startswith("run: no usable GPU: ") and list(Path().iterdir()) == []


def test_outside_a_bundle_it_says_how_to_make_one():
    assert "make gpu-bundle" in run(SOURCES / "run", status=1).stderr


def test_the_answers_are_the_stand_ins(results):
    answers = json.loads((results / "results.json").read_text())
    assert answers["streams"]["launches"] == 100 and answers["graphs"]["launches"] == 30
    assert answers["resource-records"]["devices"] == ["Stand-in GPU"] * 2
    assert answers["nested-calls"]["sharing_an_id"]["cudaLaunchKernel_v7000 > cuLaunchKernel"] == 24
    assert answers["nested-calls"]["copy_correlation_names"] == {"cudaMemcpyAsync_v3020": 8}
    assert answers["exported-functions"]["cuLaunchKernel"] is True
    assert answers["exported-functions"]["cuLibraryGetKernel"] is None
    assert (results / "fixtures/graphs/buffers.bin").stat().st_size > 31 * 200


def damaged(results, name, sql):
    """One of the run's recordings, after a change to its private tables."""
    command = f"workload {name} "
    log = (results / "log.txt").read_text().splitlines()
    claims = next(log[n + 1] for n, line in enumerate(log) if command in line)
    path = Path(shutil.copy(results / f"{name}.sqlite", "."))
    with sqlite3.connect(path) as database:
        database.executescript(sql)
    return Recording(path, json.loads(claims))


KERNEL = "(SELECT max(tie) FROM gpu_op WHERE kind = 0)"


@pytest.mark.parametrize(
    "name, sql, complaint",
    [
        ("streams", f"DELETE FROM gpu_op WHERE tie = {KERNEL}", "kernels: 103, not 104"),
        ("streams", "UPDATE gpu_op SET duration_ns = duration_ns * 11 / 10", "durations agree"),
        ("streams", "UPDATE gpu_op SET bytes = 1 WHERE kind = 2", "memset sizes"),
        ("streams", "UPDATE gpu_op SET stream = 7", "streams: 1, not 4"),
        ("streams", "INSERT INTO diagnostic (severity, code) VALUES (1, 'cuda-lost')", "cuda-lost"),
        ("graphs", f"UPDATE gpu_op SET call_id = NULL WHERE tie = {KERNEL}", "no launch: 1"),
        ("graphs", "UPDATE gpu_op SET call_id = (SELECT max(call_id) FROM gpu_op)", "in a launch"),
    ],
)
def test_a_wrong_trace_is_noticed(results, name, sql, complaint):
    judge = {"streams": checks.judge_streams, "graphs": checks.judge_graphs}[name]
    assert judge(damaged(results, name, ""))["launches"]
    with pytest.raises(Failure, match=complaint):
        judge(damaged(results, name, sql))


def test_phases_divide_the_witnesss_kernels(results):
    folder = results / "fixtures" / "graphs"
    (phase,) = questions.describe_phases(folder, {"all": [0, 2**63]}).values()
    assert phase["kernels_delivered"] == 31


def test_lost_kernels_fail_the_run(bpf, bundle, stand_in_tools):
    lines = run_on_stand_in(bundle, stand_in_tools, "streams", status=1, FAKE_CUPTI_DROP_EVERY=50)
    assert "FAILED   streams" in lines and lines[-1] == "0 passed, 1 failed, 0 skipped"


@pytest.mark.slow
def test_a_whole_run(bpf, bundle, stand_in_tools):
    lines = run_on_stand_in(bundle, stand_in_tools, "--seconds", 60, status=0)
    assert lines[-1] == "10 passed, 0 failed, 2 skipped"
    answers = json.loads(Path("gpu-results/results.json").read_text())
    assert answers["exit-flush"]["kernels_from_python"] == 101
    assert answers["launch-to-start"]["launches"] > 7
    assert len(answers["overhead"]["traced_ns_per_launch"]) == 3
