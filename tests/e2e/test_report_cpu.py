"""report cpu and offcpu, their call trees, and folded stacks, on hand-built timelines."""

import os
from pathlib import Path

import pytest

from harness import MS, gtrace, pick, report
from timeline import TRUNCATED, Frame, interpreter, kernel, libc, long_kernel_name, python


def at(function, line):
    return Frame(function, file="/src/job.c", line=line)


def lines(*arguments):
    return [line.rstrip() for line in gtrace(*arguments).stdout.splitlines()]


def folded(*flags):
    return lines("export", "--format", "folded", *flags)


@pytest.fixture
def profile(timeline, job):
    """Twenty samples. walk() recurs."""
    helper = timeline.thread(job, 101, "helper", label="serve")
    timeline.samples(job, 8, timeline.stack(at("hash", 3), at("walk", 12), at("walk", 11),
                                            at("main", 20)))
    timeline.samples(job, 2, timeline.stack(at("hash", 4), at("main", 21)), start=10 * MS)
    timeline.samples(job, 4, timeline.stack(at("walk", 10), at("walk", 11), at("main", 20)))
    timeline.samples(helper, 3, timeline.stack(at("hash", 3), TRUNCATED))
    timeline.samples(helper, 2, timeline.stack(kernel("clear_page"),
                                               Frame(None, "/lib/libz.so", address=0x1A2B)))
    timeline.samples(timeline.process(200, "job"), 1, None)


def test_cpu_has_the_rows_of_perf_report(profile):
    rows = report("cpu")
    assert rows[0] == dict(percent=50, total_ns=10 * MS, count=10, comm="job", module="/bin/job",
                           name="hash", python_function=None, python_file=None, python_line=None)
    assert pick(rows[1:], "percent", "comm", "module", "name") == [
        (20, "job", "/bin/job", "walk"),
        (15, "helper", "/bin/job", "hash"),
        (10, "helper", "[kernel]", "clear_page"),
        (5, "job", None, "[no stack]"),
    ]
    assert lines("report", "cpu")[1:3] == [
        "Overhead     Time  Samples  Command  Shared Object  Symbol",
        "   50.0%  10.0 ms       10  job      job            hash",
    ]


@pytest.mark.parametrize("flags, rows", [
    ("-s comm", [(15, "job"), (5, "helper")]),
    ("-s pid", [(19, 1, 100, "job"), (1, 2, 200, "job")]),
    ("-s tid --pid 100", [(14, 1, 100, 1, 100, "job", None),
                          (5, 1, 100, 2, 101, "helper", "serve")]),
    ("-s dso", [(17, "/bin/job"), (2, "[kernel]"), (1, None)]),
    ("-s sym --percent-limit 20", [(13, "hash"), (4, "walk")]),
    ("-s symbol:desc --percent-limit 20", [(4, "walk"), (13, "hash")]),
    ("-s srcline --tid 100", [(8, "/src/job.c", 3), (4, "/src/job.c", 10), (2, "/src/job.c", 4)]),
    ("-s dso,count:asc --comm helper", [(2, "[kernel]"), (3, "/bin/job")]),
    ("-s sym --time 7ms,11ms", [(2, "hash")]),
    ("-s sym --per-thread --tid 101 --percent-limit 50", [(3, 1, 100, 2, 101, "helper", "serve",
                                                           "hash")]),
])
def test_sort_chooses_the_grouping(profile, flags, rows):
    assert [tuple(value for key, value in row.items() if not key.startswith("python_"))[2:]
            for row in report("cpu", *flags.split())] == rows


def test_children_counts_a_recursive_function_once(profile):
    rows = report("cpu", "--children", "-s", "sym")
    assert pick(rows, "name", "percent", "self_percent", "count") == [
        ("main", 70, 0, 14), ("hash", 65, 65, 13), ("walk", 60, 20, 12), ("[truncated]", 15, 0, 3),
        ("clear_page", 10, 10, 2), ("0x1a2b", 10, 0, 2), ("[no stack]", 5, 5, 1),
    ]
    assert pick(report("cpu", "--children", "-s", "dso"), "module", "count")[0] == ("/bin/job", 17)


def test_a_tree_shows_callers_or_with_children_callees(profile):
    assert lines("report", "-g", "-s", "sym", "--percent-limit", "50")[2:] == [
        "   65.0%  13.0 ms       13  hash",
        "     61.5%  8.00 ms  walk  job.c:12",
        "                     walk  job.c:11",
        "                     main  job.c:20",
        "     23.1%  3.00 ms  [truncated]",
        "     15.4%  2.00 ms  main  job.c:21",
        "",
    ]
    assert lines("report", "-g", "--children", "-s", "sym", "--percent-limit", "70")[1:] == [
        "Children  Self     Time  Samples  Symbol",
        "   70.0%  0.0%  14.0 ms       14  main",
        "     85.7%  12.0 ms  walk  job",
        "                     walk  job",
        "     57.1%  8.00 ms  hash  job",
        "     14.3%  2.00 ms  hash  job",
        "",
    ]


def test_json_has_the_stacks_behind_a_row(profile):
    rows = {row["name"]: row["stacks"] for row in report("cpu", "-g", "-s", "sym")}
    assert [(each["count"], each["total_ns"], pick(each["stack"], "line")) for each in rows["hash"]
            ] == [(8, 8 * MS, [3, 12, 11, 20]), (3, 3 * MS, [3, None]), (2, 2 * MS, [4, 21])]
    assert rows["clear_page"][0]["stack"][1] == dict(
        kind="native", function=None, address="0x1a2b", module="/lib/libz.so", file=None, line=None,
        inlined=False,
    )
    assert rows["[no stack]"] == [dict(count=1, total_ns=MS, stack=[])]


def test_inlined_code_counts_for_its_symbol_unless_lines_are_wanted(timeline, job):
    timeline.samples(job, 1, timeline.stack(at("mix", 2)._replace(inlined=True), at("hash", 7),
                                            at("main", 9)))
    assert pick(report("cpu"), "name") == ["hash"]
    assert lines("report", "-g")[3:] == ["    100.0%  1.00 ms  main  job.c:9", ""]
    assert pick(report("cpu", "-s", "sym,srcline"), "name", "line") == [("mix", 2)]
    assert pick(report("cpu", "--children"), "name", "self_percent") == [
        ("hash", 100), ("main", 0), ("mix", 0)
    ]


def test_python_functions_stand_for_the_interpreter(timeline, job):
    outer = interpreter(), python("<module>", "/app/train.py", 9), interpreter("Py_RunMain")
    timeline.samples(job, 5, timeline.stack(interpreter("long_add"), interpreter(),
                                            python("spin", "/app/train.py", 3), *outer))
    timeline.samples(job, 3, timeline.stack(Frame("gemm", "/lib/libtorch_python.so"),
                                            interpreter("cfunction_call"),
                                            python("step", "/app/train.py", 6), *outer))
    timeline.samples(job, 2, timeline.stack(interpreter("Py_Initialize")))
    assert pick(report("cpu"), "module", "name") == [
        ("/app/train.py", "spin"), ("/lib/libtorch_python.so", "gemm"),
        ("/usr/bin/python3.12", "Py_Initialize"),
    ]
    assert pick(report("cpu"), "python_function", "python_line") == [
        ("spin", 3), ("step", 6), (None, None)
    ]
    assert [line.split()[5:] for line in lines("report")[5:7]] == [
        ["train.py", "spin", "train.py:3"], ["libtorch_python.so", "gemm", "train.py:6", "step"]
    ]
    assert report("cpu", "--interpreter")[0]["name"] == "long_add"
    assert folded() == [
        "job;<module> (train.py:9);spin (train.py:3) 5",
        "job;<module> (train.py:9);step (train.py:6);gemm 3",
        "job;Py_Initialize 2",
    ]
    assert "Py_RunMain" in folded("--interpreter")[-1]


@pytest.mark.parametrize("stacks", [3, 4200])
def test_a_row_names_the_line_of_the_users_script_that_it_is_mostly_under(timeline, job, stacks):
    library = python("forward", "/env/lib/python3.12/site-packages/linear.py", 5)
    timeline.db.execute("BEGIN")
    for line in [20] * (stacks * 2 // 3) + [30] * (stacks // 3):
        timeline.samples(job, 1, timeline.stack("gemm", library, python("step", "/a.py", line),
                                                python("<module>", "/a.py", 40)))
    timeline.db.execute("COMMIT")
    keys = "name", "count", "python_function", "python_file", "python_line"
    assert pick(report("cpu"), *keys) == [("gemm", stacks, "step", "/a.py", 20)]


def test_deep_stacks_and_long_names(timeline, job):
    calls = [f"level{n}" for n in range(300)]
    timeline.samples(job, 1, timeline.stack("leaf", long_kernel_name(1), *calls))
    tree = lines("report", "cpu", "-g")[3:-1]
    assert "elementwise_kernel<4, Functor1<float>, Array<char*, 3> >" in tree[0]
    assert [line.split()[0] for line in tree[1:]] == calls
    assert report("cpu", "-g")[0]["stacks"][0]["stack"][1]["function"] == long_kernel_name(1)


@pytest.fixture
def waits(timeline, job):
    """The main thread waits in four ways, and a pool thread for work."""
    schedule = kernel("__schedule"), kernel("schedule")
    timeline.states(job, 0, ("running", MS), ("sleeping", 50 * MS, dict(off_cpu_ns=0)),
                    ("runnable", 5 * MS, dict(off_cpu_ns=50 * MS)), ("running", MS),
                    ("blocked", 30 * MS, dict(off_cpu_ns=0)), ("running", MS),
                    ("runnable", 15 * MS, dict(off_cpu_ns=0)), ("unknown", MS))
    timeline.kept(job, "futex", [(MS, 55 * MS)], function="pthread_mutex_lock",
                  stack=timeline.stack(*schedule, libc("pthread_mutex_lock"), "push", "main"))
    timeline.wait_stack(job, 57 * MS, 0, timeline.stack(*schedule, kernel("handle_mm_fault"),
                                                        libc("memcpy"), "load", "main"))
    pool = timeline.thread(job, 101, "pool")
    timeline.states(pool, 0, ("sleeping", 900 * MS, dict(off_cpu_ns=0)))
    timeline.kept(pool, "futex", [(0, 900 * MS)], function="pthread_cond_wait",
                  stack=timeline.stack(*schedule, libc("pthread_cond_wait"), "take"))


def test_offcpu_charges_each_state_to_the_code_that_waited(waits):
    assert pick(report("offcpu"), "percent", "total_ns", "state", "call", "name", "idle") == [
        (50, 50 * MS, "sleeping", "pthread_mutex_lock", "push", False),
        (30, 30 * MS, "blocked", "[page fault]", "load", False),
        (15, 15 * MS, "runnable", None, "[no stack]", False),
        (5, 5 * MS, "runnable", "pthread_mutex_lock", "push", False),
        (100, 900 * MS, "sleeping", "pthread_cond_wait", "take", True),
    ]
    assert pick(report("offcpu", "-s", "pid", "--tid", "100", "--time", "41ms,60ms"),
                "state", "total_ns") == [
        ("sleeping", 10 * MS), ("runnable", 5 * MS), ("blocked", 3 * MS)
    ]
    rows = report("offcpu", "--children", "-s", "sym")
    assert ("main", "sleeping", 50, 0) in pick(rows, "name", "state", "percent", "self_percent")
    assert "handle_mm_fault  [kernel]" in gtrace("report", "offcpu", "-g").stdout


def test_folded_stacks_are_weighed_in_samples(profile):
    assert folded() == [
        "helper:serve;0x1a2b (libz.so);clear_page_[k] 2",
        "helper:serve;[truncated];hash 3",
        "job;[no stack] 1",
        "job;main;hash 2",
        "job;main;walk;walk 4",
        "job;main;walk;walk;hash 8",
    ]
    assert folded("--per-thread", "--tid", "100", "--time", "10ms,") == ["job 100/100;main;hash 2"]


def test_folded_waits_are_weighed_in_microseconds(waits):
    inner = "schedule_[k];__schedule_[k]"
    assert folded("--off-cpu") == [
        f"job;[blocked];main;load;memcpy;handle_mm_fault_[k];{inner} 30000",
        "job;[runnable];[no stack] 15000",
        f"job;[runnable];main;push;pthread_mutex_lock;{inner} 5000",
        f"job;[sleeping];main;push;pthread_mutex_lock;{inner} 50000",
        f"pool;[idle];take;pthread_cond_wait;{inner} 900000",
    ]


def test_folded_lines_are_joined_and_names_stay_text(timeline):
    thread = timeline.process(1, "a;b\n")
    for line in (1, 2):
        timeline.samples(thread, line, timeline.stack(Frame("x;y\x1b", "/m;", "/s\n", line)))
    assert folded() == [r"a\x3bb\x0a;x\x3by\x1b 3"]
    assert "".join(lines("report", "cpu", "-g", "--children", "-s", "dso,srcline")).isprintable()


def test_export_writes_a_private_file_and_spares_the_trace(profile):
    assert folded("-o", "out") == []
    assert Path("out").read_text().splitlines() == folded()
    assert os.stat("out").st_mode & 0o777 == 0o600
    for place, status, cause in [("./gtrace.sqlite", 2, "the trace itself"),
                                 ("/dev/full", 1, "No space left"), ("no/where", 1, "No such")]:
        stderr = gtrace("export", "--format", "folded", "-o", place, status=status).stderr
        assert cause in stderr and stderr.count("\n") == 1
    assert len(folded()) == 6


@pytest.mark.parametrize("code", ["samples-off", "samples-unavailable"])
def test_having_no_samples_is_explained(timeline, job, code):
    timeline.meta(sample_hz=0)
    timeline.states(job, 0, ("running", 5))
    timeline.diagnostic("info", code, "here is why")
    for arguments in (["report", "cpu"], ["export", "--format", "folded"]):
        result = gtrace(*arguments)
        assert result.stdout == ""
        assert result.stderr == "gtrace: cpu: the trace has no CPU samples: here is why\n"
    assert "CPU samples: here is why" in lines("report")


def test_having_no_stacks_is_explained(timeline, job):
    timeline.states(job, 0, ("sleeping", 5))
    timeline.diagnostic("info", "stacks-unavailable", "here is why")
    assert gtrace("report", "offcpu").stderr == "gtrace: the trace has no stacks: here is why\n"
    assert gtrace("report", "sched").stderr == ""
