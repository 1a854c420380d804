"""Native stacks of ordinary programs: the function that they called, and from where."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections import namedtuple
from pathlib import Path

import pytest

from harness import (
    BUILD, CAP_SYS_ADMIN, GTRACE, MS, ROOT, Trace, background, has_capability, own_mounts, record,
    require, run,
)
from python.handshakes import wait_until_asleep
from python.stacks import HANDSHAKES

pytestmark = pytest.mark.usefixtures("bpf")

SOURCES = ROOT / "tests" / "stack_programs"
PROGRAMS = BUILD / "tests" / "stack_programs"
FETCH_TIMEOUT_S = 1200
NAP_MS = 200
NOBODY = 65534
WAIT_KINDS = 24
AWAIT_RECORDER = f"/usr/bin/python3 -S {HANDSHAKES}"
# The recorder has the file open before the nap is over, or else before the script goes on.
RUN_NAP = f"./nap {NAP_MS} & {AWAIT_RECORDER} $!; wait $!"

Frame = namedtuple("Frame", "kind function module file line address")


def slow(value):
    return pytest.param(value, marks=pytest.mark.slow)


def frames_of(trace, stack):
    """A stack's frames, less the kernel's."""
    sql = """SELECT kind, function, module, file, line, address FROM stack_frames
             WHERE stack_id = ? AND kind != 'kernel' ORDER BY depth"""
    return [Frame(*row) for row in trace.rows(sql, stack)]


def longest_call(trace, condition, *parameters):
    """The library function, the length and the frames of the longest such syscall."""
    function, ns, stack = trace.rows(
        f"SELECT function, end_ns - start_ns, stack_id FROM syscalls WHERE {condition}"
        " ORDER BY 2 DESC LIMIT 1",
        *parameters,
    )[0]
    return function, ns, frames_of(trace, stack)


def the_nap(trace):
    function, _, frames = longest_call(trace, "name LIKE '%nanosleep'")
    return function, frames


def names(frames, module=None):
    return [f.function for f in frames if not module or Path(f.module or "").name == module]


def is_complete(frames):
    return {frame.kind for frame in frames} == {"native"}


def compile_c(output, source, *flags):
    run("cc", "-O2", "-g", "-D_GNU_SOURCE", f"-I{ROOT}", "-o", output, source, *flags)
    return Path(output).resolve()


def build_nap(output="nap", *flags):
    return compile_c(output, SOURCES / "nap.c", *flags)


def fetched(package):
    """The prefix of a conda-forge package, which is installed under the build directory."""
    prefix = BUILD / "toolchains" / package
    if not (prefix / "fetched").exists():
        require(shutil.which("micromamba"), f"fetching {package} needs micromamba")
        shutil.rmtree(prefix, ignore_errors=True)
        result = subprocess.run(
            ["micromamba", "create", "--yes", "--override-channels", "--channel", "conda-forge",
             "--prefix", prefix, package],
            capture_output=True,
            timeout=FETCH_TIMEOUT_S,
        )
        require(result.returncode == 0, f"cannot fetch {package} from conda-forge")
        (prefix / "fetched").touch()
    return prefix


def line_marked(mark):
    lines = (SOURCES / "waits.c").read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if f"/* line of {mark} */" in line]
    return number


def check_waits(trace, kinds=WAIT_KINDS):
    """Compares the trace with what waits.c says of itself."""
    waits = [line.split() for line in trace.run.stdout.splitlines()]
    assert len(waits) == kinds
    for tid, waiter, function, line, least_ns, most_ns in waits:
        called, traced_ns, frames = longest_call(trace, "tid = ?", int(tid))
        assert (waiter, called) == (waiter, function)
        assert int(least_ns) <= traced_ns <= int(most_ns), waiter
        assert is_complete(frames), frames

        own = [(f.function, f.line) for f in frames if (f.file or "").endswith("/waits.c")]
        assert own[0] == (waiter, int(line)), frames
        assert [name for name, _ in own[1:-2]] == (["in_qsort"] if "compar" in waiter else [])
        assert own[-2:] == [(name, line_marked(name)) for name in ("dispatch", "run_thread")]
        inner = names(frames)[: names(frames).index(waiter)]
        assert any(function in (name or "") for name in inner), frames


@pytest.mark.parametrize("build", ["plt", "fortified", "got", "ibt", "static"])
def test_each_wait_has_its_name_its_length_and_its_callers(build):
    check_waits(record(PROGRAMS / f"waits-{build}"))


@pytest.fixture
def stripped_libc():
    """An environment with a copy of the C library for which no debug file will be found."""
    path = run("cc", "-print-file-name=libc.so.6").stdout.strip()
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1])
    Path("libc.so.6").write_bytes(Path(path).read_bytes().replace(build_id, bytes(len(build_id))))
    return os.environ | {"LD_LIBRARY_PATH": os.getcwd()}


@pytest.mark.parametrize("build", ["plt", slow("got"), slow("ibt")])
def test_waits_are_named_on_a_stripped_libc(build, stripped_libc):
    trace = record(PROGRAMS / f"waits-{build}", env=stripped_libc)
    check_waits(trace)
    sql = "SELECT function FROM stack_frames WHERE module = ?"
    functions = set(trace.column(sql, os.path.abspath("libc.so.6")))
    assert None in functions and "start_thread" not in functions


def test_a_stripped_program_still_says_what_it_called(stripped_libc):
    run("strip", "-o", "waits", PROGRAMS / "waits-plt")
    trace = record("./waits", env=stripped_libc)
    starts = {
        fields[2]: int(fields[0], 16)
        for fields in map(str.split, run("nm", PROGRAMS / "waits-plt").stdout.splitlines())
        if len(fields) == 3
    }
    for tid, waiter, function, *_ in map(str.split, trace.run.stdout.splitlines()):
        called, _, frames = longest_call(trace, "tid = ?", int(tid))
        own = [(f.function, f.address) for f in frames if f.module.endswith("/waits")]
        assert (called, own[0]) == (function, (None, starts[waiter]))


@pytest.mark.slow
def test_waits_are_named_where_libpthread_is_a_file_of_its_own():
    require(platform.machine() == "x86_64", "the old C library is for x86-64")
    (sysroot,) = fetched("sysroot_linux-64=2.28").glob("x86_64-conda-linux-gnu/sysroot")
    program = compile_c(
        "waits", SOURCES / "waits.c", "-pthread", f"--sysroot={sysroot}",
        f"-B{sysroot}/usr/lib64", f"-L{sysroot}/usr/lib64",
        f"-Wl,-rpath,{sysroot}/lib64,--dynamic-linker={sysroot}/lib64/ld-linux-x86-64.so.2",
    )
    trace = record(program)
    check_waits(trace, WAIT_KINDS - 1)  # it lacks pthread_cond_clockwait()
    assert trace.value("SELECT count(*) FROM stack_frames WHERE module LIKE '%/libpthread%'")


SHORT_CALLS = """
#include <dlfcn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(void) {
    FILE *zeros = fopen("/dev/zero", "r");
    static char block[8192];
    for (int i = 0; i < 20; i++)
        if (fread(block, 1, sizeof(block), zeros) != sizeof(block) || syscall(SYS_getppid) < 0)
            return 1;
    return !dlopen("libm.so.6", RTLD_NOW);
}
"""


def test_short_calls_the_loader_and_raw_syscalls(stripped_libc):
    Path("short.c").write_text(SHORT_CALLS)
    trace = record("--min-duration", "0", compile_c("short", "short.c"), env=stripped_libc)

    def functions(condition):
        return trace.column(f"SELECT function FROM syscalls WHERE {condition}")

    assert functions("name = 'read' AND path = '/dev/zero'") == ["fread"] * 20
    assert functions("name = 'getppid'") == [None] * 20
    assert functions("name = 'openat' AND path LIKE '%/libc.so.6'") == ["ld.so"]
    assert functions("name = 'openat' AND path LIKE '%/libm.so.6'") in (["dlopen"], ["ld.so"])


CXX_PROGRAM = """
#include <unistd.h>
namespace pool {
template <class T> struct Worker {
    __attribute__((always_inline)) void rest(T us) { usleep(us); }
    __attribute__((noipa)) int run(T us) { rest(us); return 0; }
};
}
int main() { return pool::Worker<long>().run(50000); }
"""


def test_cxx_names_are_demangled_and_inlined_calls_have_frames():
    Path("pool.cc").write_text(CXX_PROGRAM)
    function, frames = the_nap(record(compile_c("pool", "pool.cc")))
    own = [(f.function, f.file, f.line) for f in frames if f.module.endswith("/pool")]
    source = os.path.abspath("pool.cc")
    assert function == "usleep"
    assert own[:2] == [
        ("pool::Worker<long>::rest(long)", source, 5),
        ("pool::Worker<long>::run(long)", source, 6),
    ]


RUST_PROGRAM = """
mod worker {
    #[inline(never)]
    pub fn rest(ms: u64) -> u64 { std::thread::sleep(std::time::Duration::from_millis(ms)); ms }
}
fn main() { println!("{}", worker::rest(std::hint::black_box(50))); }
"""


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust_names_are_demangled(flags):
    Path("pool.rs").write_text(RUST_PROGRAM)
    rustc = shutil.which("rustc") or fetched("rust") / "bin" / "rustc"
    run(rustc, "-O", "-g", "-Clinker=cc", *flags, "pool.rs")
    _, frames = the_nap(record("./pool"))
    own = [(f.function, f.line) for f in frames if (f.file or "").endswith("pool.rs")]
    assert own == [("pool::worker::rest", 4), ("pool::main", 6)]
    assert is_complete(frames)


GO_PROGRAM = """package main
import "syscall"
//go:noinline
func rest() error { return syscall.Nanosleep(&syscall.Timespec{Nsec: 150000000}, nil) }
func main() { println(rest() == nil) }
"""


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["-ldflags=-w"]], ids=["debug-frame", "frame-pointers"])
def test_go(flags):
    Path("rest.go").write_text(GO_PROGRAM)
    environment = os.environ | {"GOCACHE": str(BUILD / "toolchains" / "go-cache")}
    run(fetched("go-nocgo") / "bin" / "go", "build", *flags, "rest.go", env=environment)
    trace = record("./rest")
    function, frames = the_nap(trace)
    assert trace.run.stderr.startswith("true\n")
    assert function is None
    assert names(frames)[-4:-1] == ["main.rest", "main.main", "runtime.main"]
    assert is_complete(frames)


def assert_nap_is_named(trace, name="nap"):
    function, frames = the_nap(trace)
    assert function == "usleep"
    assert [f.function for f in frames if (f.file or "").endswith("/nap.c")] == [
        name, "with_buffer", "main"
    ]
    assert is_complete(frames)


def test_a_stack_deeper_than_the_copy_is_marked():
    _, frames = the_nap(record(build_nap("nap", f"-DFRAME_SIZE={1 << 20}"), NAP_MS))
    assert names(frames, "nap") == ["nap", "with_buffer"]
    assert frames[-1].kind == "truncated"


def split_debug_file(program, debug_file):
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_linked_debug_file_is_used_only_if_it_matches(build_id):
    Path(".debug").mkdir()
    flag = f"-Wl,--build-id={build_id}"
    split_debug_file(build_nap("nap", flag), ".debug/nap.debug")
    assert_nap_is_named(record("./nap", NAP_MS))

    split_debug_file(build_nap("other", flag, "-DNAP=impostor"), ".debug/nap.debug")
    _, frames = the_nap(record("./nap", NAP_MS))
    assert set(names(frames, "nap")) == {None}


@pytest.mark.parametrize("change", ["rm nap", "cp new nap", slow("mv new nap"), slow(": > nap")])
def test_names_outlast_the_binary(change):
    build_nap("nap")
    build_nap("new", "-DNAP=new")
    assert_nap_is_named(record("sh", "-ec", f"{RUN_NAP}; {change}"))


def test_two_builds_at_one_path_each_keep_their_names():
    build_nap("nap", "-DNAP=old")
    build_nap("new", "-DNAP=new")
    trace = record("sh", "-ec", f"{RUN_NAP}; cp new nap; ./nap {NAP_MS}")
    sql = "SELECT stack_id FROM syscalls WHERE function = 'usleep' ORDER BY start_ns"
    stacks = trace.column(sql)
    assert [names(frames_of(trace, stack), "nap")[0] for stack in stacks] == ["old", "new"]


def test_a_binary_and_its_debug_file_in_another_mount_namespace():
    split_debug_file(build_nap("inner", "-DNAP=inside"), "inner.debug")
    Path("bin").mkdir()
    build_nap("bin/nap", "-DNAP=outside")
    script = f"cp inner bin/nap; cp inner.debug bin; exec bin/nap {2 * NAP_MS}"
    mount = "import ctypes; assert not ctypes.CDLL(None).mount(b'', b'bin', b'tmpfs', 0, None)"
    trace = record(*own_mounts(f'{sys.executable} -c "{mount}"; {script}'))
    assert_nap_is_named(trace, "inside")


def test_a_running_binary_that_was_deleted_before_the_recording():
    require(os.geteuid() == 0, "only root can open a deleted file through /proc")
    with background(build_nap(), 60000) as job:
        wait_until_asleep(job.pid)
        os.unlink("nap")
        run(GTRACE, "record", "-p", job.pid, "-d", "300ms")
    assert_nap_is_named(Trace("gtrace.sqlite"))


def test_under_sudo_a_binary_that_only_root_can_read():
    require(os.geteuid() == 0, "acting for another user needs root")
    build_nap().chmod(0o700)
    sudo = os.environ | {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    with tempfile.TemporaryDirectory() as directory, background("./nap", 60000) as job:
        wait_until_asleep(job.pid)
        os.chown(directory, NOBODY, NOBODY)
        output = Path(directory, "gtrace.sqlite")
        run(GTRACE, "record", "-p", job.pid, "-d", "300ms", "-o", output, env=sudo)
        assert output.stat().st_uid == NOBODY
        assert_nap_is_named(Trace(output))


JIT_PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
extern const char start[], end[];
__asm__(".pushsection .rodata; start:"
#ifdef __x86_64__
    "push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret;"
#else
    "stp x29, x30, [sp, -16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], 16; ret;"
#endif
    "end: .popsection");
int main(void) {
    char path[64], *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, start, end - start);
    __builtin___clear_cache(code, code + 4096);
#ifdef AWAIT
    if (system(AWAIT))
        return 1;
#endif
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
#ifdef OWNER
    if (fchown(fileno(map), OWNER, -1))
        return 1;
#endif
    fprintf(map, "%lx %tx LazyCompile:*rest app.js:3\n", (unsigned long)code, end - start);
    fclose(map);
    puts(path);
    return ((int (*)(int, void *))code)(200000, usleep);
}
"""


@pytest.mark.parametrize("contained", [False, True], ids=["plain", "in-a-pid-namespace"])
def test_generated_code_is_named_by_its_perf_map(contained):
    Path("jit.c").write_text(JIT_PROGRAM)
    # Only a process that still lives says which namespaces it has.
    command = [compile_c("jit", "jit.c", *[f'-DAWAIT="{AWAIT_RECORDER}"'] * contained)]
    if contained:
        require(has_capability(CAP_SYS_ADMIN), "a PID namespace needs CAP_SYS_ADMIN")
        command = ["unshare", "--pid", "--fork", *command]
    trace = record(*command)
    os.unlink(trace.run.stdout.strip())
    _, frames = the_nap(trace)
    depth = names(frames).index("LazyCompile:*rest app.js:3")
    assert (frames[depth].module, frames[depth + 1].function) == ("[jit]", "main")
    assert is_complete(frames)


def test_a_spool_has_its_names_on_a_machine_with_other_binaries_and_no_perf_map():
    Path("jit.c").write_text(JIT_PROGRAM)
    compile_c("jit", "jit.c")
    build_nap("nap", "-DNAP=old")
    job = f"ln gtrace.sqlite.spool moved.spool; ./nap {NAP_MS}; ./jit"
    os.unlink(record("sh", "-ec", job).run.stdout.split()[-1])
    os.unlink("jit")
    build_nap("nap", "-DNAP=new")
    run("strace", "-o", "calls", "-e", "trace=%file", GTRACE, "import", "moved.spool")
    assert not re.search(r"nap|jit|perf-|libc\b|kallsyms", Path("calls").read_text().split(
        "moved.spool.spool")[1]), "converting looks at no binary"
    functions = set(Trace("moved").column("SELECT function FROM stack_frames"))
    assert {"old", "LazyCompile:*rest app.js:3", "usleep"} <= functions and "new" not in functions


def test_generated_code_where_a_library_was_is_not_named_after_it():
    Path("gone.c").write_text("int gone(void) { return 1; }")
    compile_c("gone.so", "gone.c", "-shared")
    in_its_place = """mmap(({
        void *library = dlopen("./gone.so", RTLD_NOW);
        unsigned long address = (unsigned long)dlsym(library, "gone");
        dlclose(library);
        (void *)(address & ~4095ul);
    }), 4096, PROT_READ | PROT_WRITE, MAP_FIXED |"""
    source = JIT_PROGRAM.replace("mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,", in_its_place)
    source = source.replace("sprintf(", "mprotect(code, 4096, PROT_READ | PROT_EXEC); sprintf(")
    Path("jit.c").write_text("#include <dlfcn.h>\n" + source)
    trace = record(compile_c("jit", "jit.c"))
    os.unlink(trace.run.stdout.strip())
    assert names(the_nap(trace)[1], "[jit]") == ["LazyCompile:*rest app.js:3"]


def test_a_perf_map_of_another_user_is_ignored():
    require(os.geteuid() == 0, "giving a file away needs root")
    Path("jit.c").write_text(JIT_PROGRAM)
    trace = record(compile_c("jit", "jit.c", f"-DOWNER={NOBODY}"))
    os.unlink(trace.run.stdout.strip())
    assert names(the_nap(trace)[1], "[jit]") == [None]


@pytest.mark.parametrize("kind", ["asan", "jemalloc", "seccomp", "static"])
def test_unusual_jobs_run_as_they_do_untraced(kind):
    flags = {"asan": ["-fsanitize=address"], "static": ["-static"]}.get(kind, [])
    command = [build_nap("nap", *flags), NAP_MS]
    if kind == "seccomp":
        command.append("confined")
    if kind == "jemalloc":
        library = run("cc", "-print-file-name=libjemalloc.so.2").stdout.strip()
        require(os.path.isabs(library), "jemalloc is not installed")
        command = ["env", f"LD_PRELOAD={library}", *command]
    trace = record(*command)
    assert trace.run.stdout == run(*command).stdout == "rested\n"
    assert_nap_is_named(trace)
    assert longest_call(trace, "function = 'usleep'")[1] >= NAP_MS * MS


def test_a_compiler_started_by_python():
    Path("unit.c").write_text("int answer(void) { return 42; }\n")
    script = "import subprocess, sys; subprocess.run(['cc', '-c', 'unit.c', '-o', sys.argv[1]])"
    run(sys.executable, "-c", script, "untraced.o")
    trace = record(sys.executable, "-c", script, "traced.o")
    assert Path("traced.o").read_bytes() == Path("untraced.o").read_bytes()
    sql = "SELECT comm FROM processes JOIN syscall_totals USING (process_id) WHERE name = 'write'"
    assert {"cc1", "as"} <= set(trace.column(sql))
    assert trace.value(
        """SELECT count(*) FROM syscalls JOIN processes USING (process_id)
           WHERE comm = 'cc' AND function = 'waitpid'"""
    )
