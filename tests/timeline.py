"""Small timelines written row by row, for tests that need exact figures.

GPU figures in them are made up. All times are in ns.
"""

import itertools
import json
import sqlite3
from collections import Counter, namedtuple

from harness import MS, ROOT

APPLICATION_ID = 0x67747263
STATES = ("unknown", "running", "runnable", "sleeping", "blocked", "stopped")
WAKE_SOURCES = (None, "task", "softirq", "hardirq")
GPU_OP_KINDS = ("kernel", "memcpy", "memset", "graph")
SEVERITIES = ("info", "warning", "error")
FRAME_KINDS = ("native", "kernel", "python", "truncated")
OPEN_AT_END = 1
OPEN_AT_START = 2

Thread = namedtuple("Thread", "id process_id")
Frame = namedtuple("Frame", "function module file line address kind inlined",
                   defaults=("/bin/job", None, None, None, "native", False))

TRUNCATED = Frame(None, None, kind="truncated")


def kernel(function):
    return Frame(function, "[kernel]", kind="kernel")


def libc(function):
    return Frame(function, "/lib/libc.so.6")


def python(function, file, line):
    return Frame(function, None, file, line, kind="python")


def interpreter(function="_PyEval_EvalFrameDefault"):
    return Frame(function, "/usr/bin/python3.12")


def histogram_floor(ns):
    if ns < 48:
        return 0
    dropped = ns.bit_length() - 2
    return ns >> dropped << dropped


class Timeline:
    """Each row is in the file as soon as it is added. Text may be bytes that are not UTF-8."""

    def __init__(self, path="gtrace.sqlite"):
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.executescript(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;"
            f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1;"
            + (ROOT / "correlate" / "schema.sql").read_text()
        )
        self.strings = {None: None}
        self.ties = itertools.count()
        self.meta(duration_ns=10**9, complete=1, scope="command", command="./job", host="node",
                  sample_hz=1000)

    def insert(self, table, **values):
        marks = ("CAST(? AS TEXT)" if type(value) is bytes else "?" for value in values.values())
        sql = f"INSERT OR REPLACE INTO {table} ({', '.join(values)}) VALUES ({', '.join(marks)})"
        return self.db.execute(sql, tuple(values.values())).lastrowid

    def string(self, text):
        if text not in self.strings:
            self.strings[text] = self.insert("string", text=text)
        return self.strings[text]

    def meta(self, **values):
        for key, value in values.items():
            self.insert("property", key=key, value=value)

    def process(self, pid, comm, traced=True, **columns):
        """Returns its first thread."""
        process_id = self.insert("process", pid=pid, comm=comm, traced=traced, **columns)
        return self.thread(Thread(None, process_id), pid, comm, traced)

    def thread(self, sibling, tid, comm, traced=True, label=None):
        process_id = sibling.process_id
        thread_id = self.insert("thread", process_id=process_id, tid=tid, comm=comm, traced=traced,
                                label=label)
        return Thread(thread_id, process_id)

    def event(self, thread, time, event, comm):
        self.insert("thread_event", thread_id=thread.id, time_ns=time, event=event, comm=comm)

    def states(self, thread, start, *states):
        """A thread's whole life. Each state is (name, duration), and then any other columns."""
        self.db.execute("UPDATE thread SET start_ns = ?, end_ns = ? WHERE id = ?",
                        (start, start + sum(state[1] for state in states), thread.id))
        spent = {state: [] for state in STATES}
        for state, duration, *rest in states:
            self.insert("thread_state", thread_id=thread.id, start_ns=start, duration_ns=duration,
                        state=STATES.index(state), **{"unfinished": 0, **dict(*rest)})
            spent[state].append(duration)
            start += duration
        self.insert("thread_total", thread_id=thread.id, switches=len(spent["running"]),
                    max_runnable_ns=max(spent["runnable"], default=0),
                    **{f"{state}_ns": sum(durations) for state, durations in spent.items()})

    def counted(self, thread, name, start, end, durations, errors=0, kept=False, unfinished=0,
                path=None, read=None, written=None):
        """Calls that have only a counting interval."""
        histogram = sorted(Counter(map(histogram_floor, durations)).items())
        self.insert("syscall_total", thread_id=thread.id, name_id=self.string(name), start_ns=start,
                    duration_ns=end - start, kept=kept, count=len(durations), errors=errors,
                    unfinished=unfinished, total_ns=sum(durations), min_ns=min(durations),
                    max_ns=max(durations), sum_squares=float(sum(ns * ns for ns in durations)),
                    histogram=json.dumps(histogram, separators=(",", ":")), file_id=self.file(path),
                    read_bytes=read, written_bytes=written)

    def kept(self, thread, name, calls, ret=0, unfinished=0, function=None, stack=None, futex=None,
             path=None, **traffic):
        """Calls, each (start, duration), that have their own rows and share a counting interval."""
        failed = ret is not None and ret < 0
        for start, duration in calls:
            self.insert("syscall", thread_id=thread.id, start_ns=start, tie=0, duration_ns=duration,
                        name_id=self.string(name), ret=ret, failed=failed, unfinished=unfinished,
                        futex=futex, file_id=self.file(path))
            if function or stack:
                self.wait_stack(thread, start, duration, stack, function)
        self.counted(thread, name, calls[0][0], sum(calls[-1]), [ns for _, ns in calls], kept=True,
                     errors=failed * len(calls), unfinished=bool(unfinished) * len(calls),
                     path=path, **traffic)

    def file(self, path):
        return path and self.insert("file", path=path)

    def fault(self, thread, path, start, duration):
        self.insert("major_fault", thread_id=thread.id, end_ns=start + duration, waited_ns=duration,
                    file_id=self.file(path))

    def stack(self, *frames):
        """Frames go innermost first, and a string is a function of the job. Returns a stack_id."""
        ids = [
            self.insert("frame", kind=FRAME_KINDS.index(frame.kind), line=frame.line,
                        function_id=self.string(frame.function), file_id=self.string(frame.file),
                        module_id=self.string(frame.module), address=frame.address,
                        inlined=frame.inlined)
            for frame in (each if type(each) is Frame else Frame(each) for each in frames)
        ]
        return self.insert("stack", frames=json.dumps(ids))

    def wait_stack(self, thread, start, duration, stack, function=None):
        self.insert("wait_stack", thread_id=thread.id, start_ns=start, duration_ns=duration,
                    stack_id=stack, function_id=self.string(function))

    def samples(self, thread, count, stack, start=0):
        """One each ms."""
        for n in range(count):
            self.insert("sample", thread_id=thread.id, time_ns=start + n * MS, cpu=0,
                        stack_id=stack)

    def cuda_call(self, thread, name, start, duration, api=0, stack=None):
        """Returns its call_id."""
        return self.insert("cuda_call", thread_id=thread.id, name_id=self.string(name),
                           start_ns=start, duration_ns=duration, api=api, ret=0, stack_id=stack)

    def gpu_op(self, thread, name, start, duration, call_id=None, kind="kernel", size=None, gpu=1,
               **columns):
        self.insert("gpu_op", process_id=thread.process_id, gpu_id=gpu, stream=7, call_id=call_id,
                    kind=GPU_OP_KINDS.index(kind), name_id=self.string(name), start_ns=start,
                    duration_ns=duration, bytes=size, tie=next(self.ties), **columns)

    def nvtx(self, thread, name, start, duration, domain=None, unfinished=0, ended_by=None):
        """A push/pop range, or with `ended_by` a start/end one."""
        self.insert("nvtx_range", thread_id=thread.id, name_id=self.string(name), start_ns=start,
                    duration_ns=duration, domain_id=self.string(domain), unfinished=unfinished,
                    depth=None if ended_by else 0, end_thread_id=ended_by and ended_by.id)

    def diagnostic(self, severity, code, message, thread=None, count=None, start=None, end=None):
        self.insert("diagnostic", severity=SEVERITIES.index(severity), code=code, message=message,
                    process_id=thread and thread.process_id, count=count, start_ns=start,
                    end_ns=end or start)


def busy_timeline():
    """Something for every report, with more rows than the overview shows."""
    timeline = Timeline()
    timeline.meta(cpus=8)
    timeline.insert("gpu", name="made-up")
    for n in range(1, 9):
        thread = timeline.process(41000 + n, f"data-worker-{n}", rank=0 if n == 1 else None)
        timeline.states(thread, 0, ("running", n * 1_234_567), ("runnable", 45_678),
                        ("blocked", 2_345), ("sleeping", 987_654_321))
        timeline.counted(thread, f"syscall_number_{n}", 0, 10**6, [700 * n] * 1200, errors=n,
                         path=f"/data/{'shard/' * 20}{n}.bin", read=4096 * n)
        timeline.kept(thread, "futex", [(10**6, 100 * n)], function="pthread_mutex_lock", futex=8,
                      stack=timeline.stack(long_kernel_name(n), "main"))
        timeline.samples(thread, n, timeline.stack(long_kernel_name(n), "main"))
        call_id = timeline.cuda_call(thread, f"cudaLaunchKernel{n}", 10, 5_000 * n)
        timeline.gpu_op(thread, long_kernel_name(n), 9_000, 70_000 * n, call_id)
        timeline.gpu_op(thread, f"memcpy {n}", 5_000, 900 * n, call_id, "memcpy", size=4096 * n)
        timeline.nvtx(thread, f"步骤 {n} " + "训练" * 30, 0, 3_000_000 * n, unfinished=n == 8)
    return timeline


def long_kernel_name(n):
    functor = f"at::native::(anonymous namespace)::Functor{n}<float>, at::detail::Array<char*, 3>"
    return f"void at::native::elementwise_kernel<4, {functor} >(int, {functor})"
