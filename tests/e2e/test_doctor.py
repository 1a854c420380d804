"""gtrace doctor, on this machine, on made-up ones, and with the stand-in for CUDA."""

import os
import re
import shutil
import signal
from collections import namedtuple
from pathlib import Path

import pytest

import harness
from fake_cuda import stand_in
from harness import GTRACE, gtrace, run

CHECKS = "kernel btf privileges perf-events injection driver cupti wsl rivals".split()
FINDING = re.compile(r"^(\w+) +(\S+) +(.*)\n(?: +to mend: +(.*)\n)?", re.MULTILINE)

Finding = namedtuple("Finding", "verdict text remedy")


def findings(result):
    """Each check's findings, once the output's form and the exit status have been verified."""
    listing, conclusion = result.stdout.split("\n\n")
    found = {}
    for verdict, check, text, remedy in FINDING.findall(listing + "\n"):
        assert bool(remedy) == (verdict in ("warning", "FAILED")), text
        found.setdefault(check, []).append(Finding(verdict, text, remedy))
    assert list(found) == CHECKS and result.stderr == ""
    failed = any(one.verdict == "FAILED" for some in found.values() for one in some)
    assert result.returncode == failed
    assert conclusion.startswith("gtrace cannot record" if failed else "gtrace can record")
    return {check: some if check == "rivals" else some[0] for check, some in found.items()}


def unprivileged():
    """A prefix for commands. It also spares the tests of CUDA the loading of BPF programs."""
    as_root = ["--bounding-set=-all"] if os.getuid() == 0 else []
    return ["setpriv", "--inh-caps=-all", "--ambient-caps=-all", *as_root]


def doctor(program=GTRACE, **settings):
    environment = stand_in.environment(**settings)
    return findings(run(*unprivileged(), program, "doctor", status=None, env=environment))


def doctor_after(script):
    """In mount and PID namespaces of its own, so that the script changes nothing outside."""
    command = " ".join([*unprivileged(), str(GTRACE), "doctor"])
    return findings(harness.in_pid_namespace(f"{script}\n{command}", status=None))


def library(name, source):
    Path("odd").mkdir(exist_ok=True)
    run("cc", "-shared", "-fPIC", "-x", "c", "-o", f"odd/{name}", "-", input=source)
    return Path("odd", name).resolve()


def odd_driver(init, version=13000):
    """The folder of a libcuda whose cuInit() has this body."""
    source = f"""
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int cuDriverGetVersion(int *version) {{ *version = {version}; return 0; }}
        int cuDeviceGetCount(int *count) {{ *count = 1; return 0; }}
        int cuInit(unsigned flags) {{ {init}; }}"""
    return library("libcuda.so.1", source).parent


def test_a_machine_that_records_passes_with_or_without_a_gpu(bpf):
    found = findings(gtrace("doctor"))
    assert found["kernel"] == ("ok", f"Linux {os.uname().release}", "")
    assert found["injection"] == ("ok", str(stand_in.INJECTION.resolve()), "")
    assert [found[name].verdict for name in ("btf", "privileges", "perf-events")] == ["ok"] * 3
    if not Path("/proc/driver/nvidia").exists():
        assert found["driver"].verdict == found["cupti"].verdict == "skipped"
    assert list(Path().iterdir()) == []


def test_without_privileges_it_fails_and_still_checks_the_rest(bpf):
    found = doctor()
    assert found["privileges"].verdict == "FAILED"
    assert "CAP_BPF" in found["privileges"].text and "sudo" in found["privileges"].remedy
    assert found["cupti"].verdict == "ok"


def test_capabilities_of_a_user_namespace_are_not_believed(bpf):
    harness.require(run("unshare", "-r", "true", status=None).returncode == 0, "user namespaces")
    found = findings(run("unshare", "-r", GTRACE, "doctor", status=1))
    assert "Operation not permitted" in found["privileges"].text
    assert "container" in found["privileges"].remedy


def test_a_kernel_without_btf():
    found = doctor_after("mount -t tmpfs none /sys/kernel")
    assert found["btf"].verdict == "FAILED" and "CONFIG_DEBUG_INFO_BTF" in found["btf"].remedy
    assert found["privileges"].verdict == "skipped"


@pytest.mark.parametrize(
    "release, kernel, wsl",
    [
        ("5.4.0-150-generic", "older than 5.15", "ok"),
        ("5.15.167.4-microsoft-standard-WSL2", "no stacks", "warning"),
        ("5.18.0", "Linux 5.18.0$", "ok"),
        ("10.1.0", "Linux 10.1.0$", "ok"),
    ],
)
def test_kernel_releases(release, kernel, wsl):
    found = doctor_after(f"echo {release} >r; mount --bind r /proc/sys/kernel/osrelease")
    assert re.search(kernel, found["kernel"].text)
    assert found["wsl"].verdict == wsl


def test_running_profilers_are_named_once_each():
    for name in ("nv-hostengine", "ncu", "ncurses-demo"):
        shutil.copy(shutil.which("sleep"), name)
    started = "for p in $pids; do while grep -qx sh /proc/$p/comm; do :; done; done"
    found = doctor_after(
        "for name in nv-hostengine ncu ncu ncurses-demo; do ./$name 100 & pids=\"$pids $!\"; done\n"
        + started
    )
    dcgm, nsight = found["rivals"]
    assert "DCGM" in dcgm.text and "dcgmi profile --pause" in dcgm.remedy
    assert "Nsight Compute" in nsight.text
    assert doctor_after("true")["rivals"][0].verdict == "ok"


def test_another_tools_injection_is_named_and_never_run():
    other = library("other\x1b.so", "int InitializeInjection(void) { __builtin_trap(); }")
    found = doctor(CUDA_INJECTION64_PATH=other, NVTX_INJECTION64_PATH=stand_in.INJECTION)
    (rival,) = [one for one in found["rivals"] if "INJECTION64" in one.text]
    assert "CUDA_INJECTION64_PATH" in rival.text and "other\\x1b.so" in rival.text
    assert found["driver"].verdict == found["cupti"].verdict == "ok"


def test_the_injection_is_missing_or_broken():
    program = shutil.copy(GTRACE, ".")
    found = doctor(program)
    assert "not found" in found["injection"].text and found["cupti"].verdict == "skipped"
    Path("libgtrace-inject.so").write_text("not a library")
    assert "does not load" in doctor(program)["injection"].text


@pytest.mark.parametrize("version, release", [(22, "12.4"), (28, "12.9"), (130001, "13.0")])
def test_the_copy_of_cupti_is_the_one_that_a_job_would_get(version, release):
    copy = Path(shutil.copy(stand_in.CUPTI, ".")).resolve()
    found = doctor(GTRACE_CUPTI=copy, FAKE_CUPTI_VERSION=version)
    assert re.fullmatch(r"for CUDA 13\.\d, with 2 GPUs", found["driver"].text)
    assert found["cupti"].verdict == "ok"
    assert found["cupti"].text.startswith(f"{copy} (version {version}, of CUDA {release})")


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"GTRACE_CUPTI": "/no/libcupti.so"}, "brings its own.*no usable libcupti"),
        ({"FAKE_CUPTI_SUBSCRIBE_ERROR": 15}, r"libcupti\.so\.13.*failed to start.*error 15"),
        ({"FAKE_CUPTI_SUBSCRIBE_ERROR": 39}, "another profiler"),
        ({"FAKE_CUPTI_VERSION": 140000}, r"CUDA 14\.0\) is too new for the driver"),
    ],
)
def test_a_cupti_that_does_not_work(settings, cause):
    finding = doctor(**settings)["cupti"]
    assert finding.verdict == "warning" and re.search(cause, finding.text)


def test_a_cupti_that_crashes_is_told_from_the_driver():
    crash = "#include <stdlib.h>\n__attribute__((constructor)) void crash(void) { abort(); }"
    found = doctor(GTRACE_CUPTI=library("libcupti.so.13", crash))
    assert found["driver"].verdict == "ok"
    assert "crashed: Aborted" in found["cupti"].text


@pytest.mark.parametrize(
    "init, version, verdict, cause",
    [
        ("return 100", 13000, "skipped", "no GPU"),
        ('puts("noise"); fflush(0); return 34', 13000, "warning", "error 34.*stub"),
        ("return 0", 11080, "warning", r"CUDA 11\.8.*525"),
        ("return raise(SIGSEGV)", 13000, "warning", "crashed: Segmentation fault"),
        ("exit(0)", 13000, "warning", "ended the process with status 0"),
        pytest.param("return pause()", 13000, "warning", "hung", marks=pytest.mark.slow),
    ],
)
def test_without_a_working_driver_cupti_is_left_alone(init, version, verdict, cause):
    telltale = '#include <fcntl.h>\n__attribute__((constructor)) void f(void) { creat("used", 0); }'
    cupti = library("libcupti.so.13", telltale)
    found = doctor(LD_LIBRARY_PATH=odd_driver(init, version), GTRACE_CUPTI=cupti)
    assert found["driver"].verdict == verdict and re.search(cause, " ".join(found["driver"]))
    assert found["cupti"].verdict == "skipped" and not Path("used").exists()


def test_a_driver_that_ignores_the_injection():
    found = doctor(LD_LIBRARY_PATH=odd_driver("return 0"))
    assert "did not load the injection" in found["cupti"].text


def test_an_ignored_sigchld_is_not_inherited():
    result = run(
        *unprivileged(), GTRACE, "doctor", status=None,
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
    )
    assert findings(result)["injection"].verdict == "ok"


def test_usage():
    assert gtrace("doctor", "--help").stdout.startswith("usage: gtrace doctor")
    for argument in ("--fix", "gpu"):
        result = gtrace("doctor", argument, status=2)
        assert result.stdout == "" and len(result.stderr.splitlines()) == 1
