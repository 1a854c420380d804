"""The export in the layout of Nsight Systems: what its readers need, and the way back."""

import os
import pty
import sqlite3
import subprocess
from pathlib import Path

import pytest

import real_traces
from fake_cuda import stand_in
from foreign import MAIN, task, write_nsys
from harness import BUILD, GTRACE, gtrace, run

EXPORT = "export", "--format", "nsys-sqlite"
ON_GPU = "start end deviceId contextId streamId correlationId globalPid"

# Between them, the open-source readers of that layout name these tables and columns.
NEEDED = {
    "StringIds": "id value",
    "CUPTI_ACTIVITY_KIND_KERNEL": f"""{ON_GPU} demangledName shortName mangledName launchType
        registersPerThread gridX gridY gridZ blockX blockY blockZ staticSharedMemory
        dynamicSharedMemory graphNodeId""",
    "CUPTI_ACTIVITY_KIND_RUNTIME": "start end eventClass globalTid correlationId nameId",
    "CUPTI_ACTIVITY_KIND_MEMCPY": f"{ON_GPU} bytes copyKind srcKind dstKind",
    "CUPTI_ACTIVITY_KIND_MEMSET": f"{ON_GPU} value bytes memKind",
    "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION": f"{ON_GPU} syncType eventId",
    "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": f"{ON_GPU} graphId",
    "NVTX_EVENTS": "start end eventType text textId globalTid endGlobalTid domainId",
    "OSRT_API": "start end eventClass globalTid nameId callchainId",
    "OSRT_CALLCHAINS": "id symbol module stackDepth",
    "COMPOSITE_EVENTS": "id start cpu globalTid cpuCycles",
    "ThreadNames": "nameId priority globalTid",
    "TARGET_INFO_GPU": "id name uuid smCount totalMemory",
    "TARGET_INFO_CUDA_DEVICE": "gpuId cudaId pid",
    "META_DATA_EXPORT": "name value",
    "ENUM_CUDA_MEMCPY_OPER": "id name label",
    "ENUM_CUDA_MEM_KIND": "id name label",
    "ENUM_CUDA_KERNEL_LAUNCH_TYPE": "id name label",
}


def exported(source, *flags, program=GTRACE):
    run(program, *EXPORT, "-i", source, "-o", "export.sqlite", *flags)
    return sqlite3.connect("export.sqlite")


def test_every_table_that_readers_need_exists_even_when_empty():
    db = exported(write_nsys(), "--pid", 999, program=BUILD / "gtrace-sanitized")
    for table, columns in NEEDED.items():
        rows = db.execute(f"SELECT {', '.join(columns.split())} FROM {table}").fetchall()
        assert not rows or "start" not in columns
    assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert not db.execute("SELECT * FROM sqlite_schema WHERE type = 'view'").fetchall()
    assert Path("export.sqlite").stat().st_mode & 0o777 == 0o600


def test_rows_equal_those_of_the_real_export_that_they_came_from():
    Path("original").write_bytes(real_traces.unpacked(real_traces.POWER_ITERATION))
    original, ours = sqlite3.connect("original"), exported("original")
    on_gpu = ON_GPU.replace(" ", ", ")
    text = "(SELECT value FROM StringIds WHERE id = {})".format
    for query in [
        f"""SELECT {on_gpu}, {text('shortName')}, {text('demangledName')}, gridX, blockX,
                registersPerThread, staticSharedMemory FROM CUPTI_ACTIVITY_KIND_KERNEL""",
        f"SELECT {on_gpu}, bytes, copyKind, srcKind, dstKind FROM CUPTI_ACTIVITY_KIND_MEMCPY",
        "SELECT start, end, eventClass, globalTid, correlationId FROM CUPTI_ACTIVITY_KIND_RUNTIME",
        f"""SELECT start, end, globalTid, ifnull(text, {text('textId')}) FROM NVTX_EVENTS
            WHERE eventType = 59""",
        f"SELECT start, end, globalTid, {text('nameId')} FROM OSRT_API WHERE eventClass = 27",
        f"""SELECT start, globalTid, stackDepth, {text('symbol')}, {text('module')}
            FROM COMPOSITE_EVENTS JOIN SAMPLING_CALLCHAINS USING (id)""",
        "SELECT id, name, uuid, totalMemory, smCount FROM TARGET_INFO_GPU",
        "SELECT utcEpochNs, utcTime FROM TARGET_INFO_SESSION_START_TIME",
        "SELECT * FROM ENUM_CUDA_MEMCPY_OPER",
        "SELECT * FROM ENUM_CUDA_MEM_KIND",
        "SELECT * FROM ENUM_CUPTI_SYNC_TYPE",
    ]:
        expected = sorted(original.execute(query))
        assert expected and sorted(ours.execute(query)) == expected, query
    assert ours.execute("SELECT count(*) FROM NVTX_EVENTS WHERE text IS NULL").fetchone() == (0,)


@pytest.mark.parametrize("name", [real_traces.POWER_ITERATION, real_traces.RANKS[0]] + [
    pytest.param(name, marks=pytest.mark.slow)
    for name in sorted(set(real_traces.ALL) - {real_traces.POWER_ITERATION, real_traces.RANKS[0]})
])
def test_export_then_import_gives_the_same_summaries(name):
    before = real_traces.imported(real_traces.path(name), "before")
    exported("before")
    after = real_traces.imported("export.sqlite", "after")
    for report in "kernels", "cuda-api", "osrt", "nvtx":
        expected = real_traces.summary(report, "before")
        assert real_traces.summary(report, "after") == {
            key: pytest.approx(figures, rel=1e-12) for key, figures in expected.items()
        }
    assert real_traces.span_and_busy(after) == real_traces.span_and_busy(before)


def test_every_kind_of_event_survives_the_way_back():
    before = real_traces.imported(write_nsys(), "before")
    exported("before", program=BUILD / "gtrace-sanitized")
    after = real_traces.imported("export.sqlite", "after")
    for query in [
        """SELECT o.pid, uuid, kind, o.name, o.start_ns, o.end_ns, stream, bytes, source_memory,
               graph_id, grid_z, dynamic_shared_bytes, c.tid, c.name
           FROM gpu_ops o JOIN gpus USING (gpu_id) JOIN cuda_calls c USING (call_id)""",
        "SELECT kind, stream, event, start_ns FROM gpu_syncs",
        """SELECT r.tid, r.start_ns, r.end_ns, name, domain, depth, t.tid
           FROM nvtx_ranges r JOIN threads t ON t.thread_id = end_thread_id""",
        "SELECT tid, time_ns, name, domain FROM nvtx_marks",
        "SELECT tid, comm, label FROM threads WHERE pid = 100",
        "SELECT tid, start_ns, end_ns, cpu FROM thread_states WHERE state = 'running'",
        "SELECT depth, kind, module, address FROM syscalls JOIN stack_frames USING (stack_id)",
        "SELECT time_ns, kind, function, module FROM samples JOIN stack_frames USING (stack_id)",
    ]:
        expected = sorted(before.rows(query), key=repr)
        assert expected and sorted(after.rows(query), key=repr) == expected, query


def test_filters_choose_whole_events():
    db = exported(write_nsys(), "--tid", 100, "--time", "1us,2.1us")
    kernels = db.execute("SELECT start, end, globalPid FROM CUPTI_ACTIVITY_KIND_KERNEL")
    assert kernels.fetchall() == [(2000, 2500, task(100))]
    assert db.execute("SELECT DISTINCT globalTid FROM CUPTI_ACTIVITY_KIND_RUNTIME").fetchall() == [
        (MAIN,)
    ]
    assert not db.execute("SELECT * FROM OSRT_API").fetchall()


def test_each_recorded_kernel_joins_one_launch(bpf):
    trace = stand_in.record("kernels=50")
    assert trace.value("SELECT count(*) FROM cuda_calls WHERE name = 'cuLaunchKernel'") == 50
    assert exported("gtrace.sqlite").execute(
        """SELECT value, count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL
           JOIN CUPTI_ACTIVITY_KIND_RUNTIME USING (correlationId) JOIN StringIds ON id = nameId
           GROUP BY 1""").fetchall() == [("cudaLaunchKernel", 50)]
    for report in "kernels", "cuda-api":
        assert real_traces.summary(report, "export.sqlite").keys() == real_traces.summary(
            report, "gtrace.sqlite").keys()


def test_it_goes_to_a_pipe_but_not_to_a_terminal():
    exported(write_nsys())
    piped = gtrace(*EXPORT, "-i", "report.sqlite", text=False).stdout
    assert piped == Path("export.sqlite").read_bytes()
    ends = pty.openpty()
    result = subprocess.run([GTRACE, *EXPORT, "-i", "report.sqlite"], stdout=ends[1],
                            stderr=subprocess.PIPE, text=True, timeout=60)
    for end in ends:
        os.close(end)
    assert result.returncode == 1 and "give a file with -o" in result.stderr
