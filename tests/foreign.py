"""Small traces in other tools' formats, with the cases that the real ones lack."""

import json
import sqlite3
from pathlib import Path

SECRET = "hunter2-token"


def task(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


MAIN, WORKER, OTHER = task(100, 100), task(100, 101), task(200, 200)
ON_GPU = "start end deviceId contextId streamId correlationId globalPid"
CHAINS = "id stackDepth symbol module kernelMode unresolved originalIP"

# A table's columns, then its rows. Where a column holds an id in StringIds, the rows have the text.
NSYS_TABLES = {
    "CUPTI_ACTIVITY_KIND_RUNTIME": (
        "start end eventClass globalTid correlationId nameId returnValue",
        (1000, 1100, 0, MAIN, 1, "cudaLaunchKernel_v7000", 0),
        (1000, 1100, 67, MAIN, 1, "cudaLaunchKernel_v7000", 0),
        (1200, 1300, 0, MAIN, 2, "cudaGraphLaunch_v10000", 0),
        (1400, 1500, 1, WORKER, 3, "cuMemcpyHtoDAsync_v2", 0),
        (1600, 1700, 0, WORKER, 4, "cudaMemsetAsync_v3020", 0),
        (1800, 4000, 0, MAIN, 5, "cudaEventSynchronize_v3020", 600),
        (1010, 1110, 0, OTHER, 1, "cudaLaunchKernel_v7000", 0)),
    "CUPTI_ACTIVITY_KIND_KERNEL": (
        f"{ON_GPU} demangledName gridX gridY gridZ blockX blockY blockZ registersPerThread"
        " staticSharedMemory dynamicSharedMemory",
        (2000, 2500, 0, 1, 7, 1, task(100), "void scale<float>(float *)", *range(1, 10)),
        (2100, 2200, 0, 1, 7, 1, task(200), "fill", *range(11, 20))),
    "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": (
        f"{ON_GPU} graphId", (2600, 2700, 0, 1, 7, 2, task(100), 9)),
    "CUPTI_ACTIVITY_KIND_MEMCPY": (
        f"{ON_GPU} bytes copyKind srcKind dstKind",
        (2800, 2900, 0, 1, 8, 3, task(100), 4096, 1, 0, 2)),
    "CUPTI_ACTIVITY_KIND_MEMSET": (
        f"{ON_GPU} bytes memKind", (3000, 3100, 0, 1, 8, 4, task(100), 64, 7)),
    "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION": (
        f"{ON_GPU} syncType eventId", (1850, 3900, 0, 1, 2**32 - 1, 5, task(100), 4, 3)),
    "NVTX_EVENTS": (
        "start end eventType text textId globalTid endGlobalTid domainId",
        (-5000, None, 75, "loader", None, MAIN, None, 1),
        (950, 1150, 59, None, "inner", MAIN, None, 0),
        (900, 4100, 59, "step", None, MAIN, None, 0),
        (-100, None, 59, "epoch", None, MAIN, None, 0),
        (1000, 1050, 59, "batch", None, MAIN, None, 1),
        (1100, 4200, 60, "request", None, MAIN, task(100, 102), 1),
        (1234, None, 34, "checkpoint", None, WORKER, None, 5),
        (10, None, 39, "copier", None, WORKER, None, 0)),
    "OSRT_API": (
        "start end eventClass globalTid nameId nestingLevel callchainId",
        (50, 50, 31, MAIN, "start", None, 0),
        (100, 800, 27, MAIN, "fread", 0, 1),
        (200, 700, 27, MAIN, "read", 1, 0)),
    "OSRT_CALLCHAINS": (
        CHAINS,
        (1, 1, "0x4010", "/bin/train", 0, 1, 0x4010),
        (1, 0, "fread", "/lib/libc.so.6", 0, 0, 0x7000),
        (1, 2, "[Max depth]", "[Max depth]", None, None, None)),
    "SCHED_EVENTS": (
        "start cpu isSchedIn globalTid",
        (250, 3, 0, MAIN), (60, 3, 1, MAIN), (650, 3, 1, MAIN), (900, 2, 1, MAIN),
        (4300, 1, 0, WORKER)),
    "COMPOSITE_EVENTS": (
        "id start cpu globalTid cpuCycles", (1, 150, 3, MAIN, 1), (2, 250, 3, MAIN, 0)),
    "SAMPLING_CALLCHAINS": (CHAINS, (1, 0, "schedule", "[kernel.kallsyms]", 1, 0, -4096)),
    "PROCESSES": ("globalPid pid name", (task(100), 100, "train"), (task(300), 300, SECRET)),
    "ThreadNames": ("globalTid nameId", (WORKER, "pt_autograd_0"), (task(300, 300), SECRET)),
    "TARGET_INFO_GPU": ("id name uuid", (0, "Zero", "0-0"), (1, "One", "1-1"), (2, "Idle", "2-2")),
    "TARGET_INFO_CUDA_DEVICE": ("gpuId cudaId pid", (1, 0, 100), (0, 0, 200)),
    "TARGET_INFO_SYSTEM_ENV": ("name value", ("Hostname", "node7"), ("DeviceEnvironment", SECRET)),
    "TARGET_INFO_SESSION_START_TIME": ("utcEpochNs", (1_700_000_000_000_000_000,)),
    "META_DATA_CAPTURE": (
        "name value", ("PROCESS_0:COMMAND", "train"), ("PROCESS_0:ARGUMENT_0", SECRET),
        ("PROCESS_0:ENVIRONMENT_VARIABLE", SECRET)),
    "ANALYSIS_DETAILS": ("duration", (5000,)),
}
NAME_COLUMNS = "nameId", "textId", "demangledName", "symbol", "module"


def write_nsys(path="report.sqlite", tables=NSYS_TABLES, then=""):
    Path(path).unlink(missing_ok=True)
    db = sqlite3.connect(path)
    db.executescript("PRAGMA page_size = 512; PRAGMA synchronous = OFF; BEGIN;"
                     "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value)")

    def stored(column, value):
        if column not in NAME_COLUMNS or value is None:
            return value
        return db.execute("INSERT INTO StringIds (value) VALUES (?)", (value,)).lastrowid

    for table, (heading, *rows) in tables.items():
        columns = heading.split()
        db.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
        for row in rows:
            values = [stored(*cell) for cell in zip(columns, row)]
            db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", values)
    db.executescript(then)
    db.close()
    return Path(path)


def event(category, name, pid, tid, ts, dur, **args):
    return dict(ph="X", cat=category, name=name, pid=pid, tid=tid, ts=ts, dur=dur, args=args)


def pytorch_events():
    on_gpu = dict(device=1, context=1, stream=7)
    shape = {"grid": [1, 2, 3], "block": [4, 5, 6], "registers per thread": 7, "shared memory": 8}
    return [
        event("kernel", "gemm", 1, 7, 130.25, 20.5, correlation=11, **on_gpu, **shape),
        {"ph": "f", "id": 11, "pid": 1, "tid": 7, "ts": 130.25, "cat": "ac2g", "name": "ac2g"},
        event("cpu_op", "aten::linear", 40, 41, 110, 15, **{"Input Dims": [[2, 3], []]}),
        event("cpu_op", "aten::addmm", 40, 41, 110, 15),
        event("cpu_op", "aten::to", 40, 41, 125, 50),
        event("user_annotation", "ProfilerStep#1", 40, 41, 100, 100),
        event("gpu_user_annotation", "ProfilerStep#1", 1, 7, 130, 50),
        event("cuda_driver", "cuLaunchKernel", 40, 41, 112, 5.001, correlation=11),
        event("cuda_runtime", "cudaMemcpyAsync", 40, 41, 126, 4, correlation=12),
        event("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 1, 7, 160, 2, correlation=12,
              bytes=512, **on_gpu),
        event("cuda_runtime", "cudaStreamSynchronize", 40, -5, 131, 40, correlation=13),
        event("cuda_sync", "Stream Sync", 1, 7, 132, 38, correlation=13, **on_gpu),
        event("Trace", "PyTorch Profiler (0)", "Spans", "PyTorch Profiler", 0, 300),
        {"ph": "M", "name": "process_name", "pid": 40, "tid": 0, "args": {"name": "trainer"}},
        {"ph": "M", "name": "thread_name", "pid": 40, "tid": 41,
         "args": {"name": "thread 41 (pt_main (0))"}},
    ]


def pytorch_trace(events=None):
    return json.dumps({
        "traceEvents": pytorch_events() if events is None else events,
        "deviceProperties": [{"id": 0, "name": "Zero"}, {"id": 1, "name": "One", "numSms": 80}],
        "distributedInfo": {"rank": 3, "world_size": 4},
        "host_name": "node7",
        "baseTimeNanoseconds": 1_700_000_000_000_000_000,
        "environment": SECRET,
    }, indent=1)


def write(content, path="profile.json"):
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(path)
