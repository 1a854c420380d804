"""gtrace script: every event, in time order."""

import pytest

from harness import gtrace
from timeline import OPEN_AT_END, OPEN_AT_START, WAKE_SOURCES, Timeline

EVERYTHING = """\
- - - info - a note [note]
-0.000000005 sh 10/10 cuda 7 ns cuInit = 0
0.000000000 sh 10/10 sleeping 500 ns woken by train 11/11 (began before the recording)
0.000000100 sh 11/11 fork - sh
0.000000100 sh 11/11 runnable 10 ns
0.000000110 sh 11/11 running 190 ns on CPU 3
0.000000120 train 11/11 exec - train
0.000000130 train 11/11 nvtx 100 ns net: forward
0.000000130 train 11/11 nvtx 20 ns layer
0.000000140 train 11/11 cuda 5 ns cudaLaunchKernel = 0
0.000000150 train 11/11 kernel 60 ns GPU 1, stream 7: void fill<int>(int*)
0.000000160 train 11/11 syscall 9 ns openat = -2 ENOENT
0.000000170 train 11/11 syscall 9 ns read = 3 on /data/a in fread
0.000000180 train 11/11 fault 5 ns /lib/big.so
0.000000185 train 11/11 sample - on CPU 0, job: step
0.000000190 train 11/11 syscall 9 ns mmap = 0x7f0000001000
0.000000210 done 11 memcpy 9 ns GPU 1, stream 7, 4,096 bytes: memcpy Host-to-Device
0.000000250 done 11 warning - records were lost (count: 3) [lost]
0.000000300 train 11/11 runnable 100 ns preempted by rival 99/99
0.000000400 train 11/11 blocked 50 ns woken by an interrupt
0.000000450 train 11/11 sleeping 50 ns woken by a softirq from rival 99/99
0.000000500 sh 10/10 running 400 ns on CPU 0 (unfinished)
0.000000600 done 11/11 rename - done
0.000000600 done 11/11 exit -
0.000000700 sh 10/10 syscall 200 ns write = ? (unfinished)
""".splitlines()


def script(*flags):
    return [" ".join(line.split()) for line in gtrace("script", *flags).stdout.splitlines()]


@pytest.fixture(autouse=True)
def timeline(own_directory):
    timeline = Timeline()
    shell, child = timeline.process(10, "sh"), timeline.process(11, "done")
    rival = timeline.process(99, "rival", traced=False)
    task, softirq, hardirq = map(WAKE_SOURCES.index, ("task", "softirq", "hardirq"))
    timeline.states(
        shell, 0,
        ("sleeping", 500, dict(waker_id=child.id, wake_source=task, unfinished=OPEN_AT_START)),
        ("running", 400, dict(cpu=0, unfinished=OPEN_AT_END)),
    )
    timeline.states(
        child, 100,
        ("runnable", 10),
        ("running", 190, dict(cpu=3)),
        ("runnable", 100, dict(preempted_by_id=rival.id)),
        ("blocked", 50, dict(wake_source=hardirq)),
        ("sleeping", 50, dict(waker_id=rival.id, wake_source=softirq)),
    )
    for event in [(100, "fork", "sh"), (120, "exec", "train"), (600, "rename", "done"),
                  (600, "exit", "done")]:
        timeline.event(child, *event)
    timeline.kept(shell, "write", [(700, 200)], ret=None, unfinished=OPEN_AT_END)
    timeline.kept(child, "openat", [(160, 9)], ret=-2)
    timeline.kept(child, "mmap", [(190, 9)], ret=0x7F0000001000)
    timeline.kept(child, "read", [(170, 9)], ret=3, function="fread", path="/data/a")
    timeline.fault(child, "/lib/big.so", 180, 5)
    timeline.samples(child, 1, timeline.stack("step", "main"), start=185)
    timeline.counted(child, "getpid", 170, 180, [1, 1])
    timeline.nvtx(child, "layer", 130, 20)
    timeline.nvtx(child, "forward", 130, 100, domain="net")
    timeline.cuda_call(shell, "cuInit", -5, 7)
    launch = timeline.cuda_call(child, "cudaLaunchKernel", 140, 5)
    timeline.gpu_op(child, "void fill<int>(int*)", 150, 60, launch)
    timeline.gpu_op(child, "memcpy Host-to-Device", 210, 9, kind="memcpy", size=4096)
    timeline.diagnostic("info", "note", "a note")
    timeline.diagnostic("warning", "lost", "records were lost", child, count=3, start=250)
    return timeline


def test_every_kind_of_event_comes_in_time_order():
    assert script() == EVERYTHING


@pytest.mark.parametrize("flags, owners", [
    (["--pid", "10"], ["10/10"]),
    (["--comm", "done"], ["11/11", "11"]),
])
def test_thread_filters(flags, owners):
    assert script(*flags) == [line for line in EVERYTHING if line.split()[2] in ["-", *owners]]


def test_tid_leaves_out_an_operation_with_no_launch():
    kinds = [line.split()[3] for line in script("--tid", "11")]
    assert "kernel" in kinds and "memcpy" not in kinds


def test_time_lists_whole_events_that_reach_into_the_window():
    assert script("--time", "450ns,600ns") == [EVERYTHING[n] for n in (0, 2, 20, 21)]


def test_a_label_follows_the_name_of_its_thread(timeline):
    timeline.db.execute("UPDATE thread SET label = 'load' WHERE tid = 11")
    assert "0.000000120 train:load 11/11 exec - train" in script()
    assert "woken by train:load 11/11" in script()[2]


def test_a_note_without_a_time_does_not_pass_for_a_match(timeline):
    result = gtrace("script", "--pid", "12")
    assert result.stdout.rstrip().endswith("a note [note]")
    assert "no events match the filter; widen --pid" in result.stderr
    assert "no events" not in gtrace("script", "--pid", "10").stderr


def test_no_filter_hides_a_warning_and_an_empty_list_says_why(timeline):
    timeline.db.execute("DELETE FROM diagnostic WHERE code = 'note'")
    result = gtrace("script", "--pid", "12")
    assert result.stdout == ""
    assert result.stderr.splitlines() == [
        "gtrace: warning: pid 11: records were lost (count: 3) [lost]",
        "gtrace: no events match the filter; widen --pid, --tid or --comm",
    ]
