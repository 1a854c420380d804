"""CPU quotas, memory limits and the like, which only a VM may impose."""

import shutil

import pytest

from harness import MS

in_guest = pytest.mark.in_guest

PERIOD_NS = 100 * MS
# The quota is on the parent of the job's group. The job is on one CPU, so their times are equal.
JOB = """gtrace record -F 0 -- sh -c 'echo $$ > $0/outer/inner/cgroup.procs
    exec taskset 2 spinners 2 6 15 5' $root
    cat $root/outer/cpu.stat > cpu.stat
    rmdir $root/outer/inner $root/outer
"""
QUOTA_V2 = f"""root=/sys/fs/cgroup
    echo +cpu > $root/cgroup.subtree_control
    mkdir -p $root/outer/inner
    echo +cpu > $root/outer/cgroup.subtree_control
    echo 20000 100000 > $root/outer/cpu.max
    {JOB}
    echo -cpu > $root/cgroup.subtree_control
"""
# A controller moves between the versions only once its removed groups are gone.
QUOTA_V1 = f"""root=/tmp/cpu
    mkdir $root
    until mount -t cgroup -o cpu cpu $root; do sleep 0.1; done
    mkdir -p $root/outer/inner
    echo 20000 > $root/outer/cpu.cfs_quota_us
    {JOB}
    until grep -q '^cpu\\s[0-9]*\\s1\\s' /proc/cgroups; do sleep 0.1; done
    umount $root
    until grep -qw cpu /sys/fs/cgroup/cgroup.controllers; do sleep 0.1; done
"""
# A batch thread never preempts as it wakes.
CONTENTION = """root=/sys/fs/cgroup
    echo +cpu > $root/cgroup.subtree_control
    mkdir $root/roomy
    echo 400000 100000 > $root/roomy/cpu.max
    taskset 2 spinners 1 1 600000 0 &
    echo $! > rival.pid
    gtrace record -F 0 -- sh -c 'echo $$ > $0/roomy/cgroup.procs
        exec taskset 2 /bin/chrt -b 0 spinners 1 20 5 5' $root
    rmdir $root/roomy
    echo -cpu > $root/cgroup.subtree_control
"""


def under_memory_limit(limit, command):
    """On one CPU: pressure is a mean over CPUs, so a job that moves would have less than it met."""
    return f"""group=/sys/fs/cgroup/tight
        echo +memory > /sys/fs/cgroup/cgroup.subtree_control
        mkdir $group
        echo 8M > $group/{limit}
        gtrace record -F 0 -- taskset 2 sh -c 'echo $$ > $0/cgroup.procs; exec {command}' \\
            $group || true
        cat $group/memory.pressure > pressure
        until rmdir $group; do sleep 0.1; done
        echo -memory > /sys/fs/cgroup/cgroup.subtree_control
    """


# The guest's only file that can be evicted is its disk.
THRASHING = f"""ahead=/sys/block/nvme0n1/queue/read_ahead_kb
    before=$(cat $ahead)
    echo 16 > $ahead
    {under_memory_limit("memory.max", "touch_pages 10 3 /dev/nvme0n1")}
    echo $before > $ahead
"""
PENALTY = under_memory_limit("memory.high", "timeout -s KILL 2 touch_pages 20 1")
COMPACTION = "gtrace record -- sh -c 'echo 1 > /proc/sys/vm/compact_memory'"
# More huge pages than there is memory for.
SHORTAGE = """gtrace record -F 0 -- sh -c 'echo 1000 > $0; echo 0 > $0' /proc/sys/vm/nr_hugepages"""
COLD_READS = "gtrace record -F 0 -- touch_pages 4 1 /dev/nvme0n1"
SOFTIRQ_WAKERS = "SELECT waker_thread_id FROM thread_states WHERE wake_source = 'softirq'"


def check_throttling(guest):
    trace = guest.trace()
    stat = dict(line.split() for line in (guest.directory / "cpu.stat").read_text().splitlines())
    expected = int(stat.get("throttled_time") or 1000 * int(stat["throttled_usec"]))
    assert expected > 4 * PERIOD_NS
    # Several threads may wait out one throttle, so count each stretch of time once.
    throttled = reached = 0
    for end, ns in trace.rows(
        "SELECT end_ns, throttled_ns FROM thread_states WHERE throttled_ns ORDER BY end_ns"
    ):
        throttled += min(ns, end - reached)
        reached = end
    assert 0.8 * expected - PERIOD_NS < throttled < 1.2 * expected
    behind = trace.column(
        "SELECT behind_thread_id FROM thread_states WHERE throttled_ns > ?", PERIOD_NS // 2
    )
    assert behind.count(None) > len(behind) / 2


def stalls(trace):
    """The time stalled, by kind."""
    assert not trace.rows(
        """SELECT * FROM (SELECT start_ns, lag(end_ns) OVER (
               PARTITION BY thread_id ORDER BY start_ns) AS previous FROM memory_stalls)
           WHERE start_ns < previous"""
    )
    return dict(trace.rows("SELECT kind, sum(end_ns - start_ns) FROM memory_stalls GROUP BY 1"))


def pressure_ns(guest):
    return 1000 * int((guest.directory / "pressure").read_text().split()[4].removeprefix("total="))


@in_guest(QUOTA_V2)
def test_throttled_time_matches_cgroup_v2(guest):
    check_throttling(guest)


@pytest.mark.slow
@in_guest(CONTENTION, files={"/bin/chrt": shutil.which("chrt")})
def test_contention_is_not_throttling(guest):
    trace = guest.trace()
    assert not trace.rows("SELECT * FROM thread_states WHERE throttled_ns IS NOT NULL")


@pytest.mark.slow
@in_guest(CONTENTION, files={"/bin/chrt": shutil.which("chrt")})
@pytest.mark.parametrize("preempted", [False, True])
def test_a_wait_names_the_stranger_on_the_cpu(guest, preempted):
    assert guest.trace().rows(
        """SELECT b.pid, b.traced, s.cpu FROM thread_states s
           LEFT JOIN threads b ON b.thread_id = s.behind_thread_id
           WHERE s.state = 'runnable' AND s.tid != s.pid
               AND (s.preempted_by_thread_id IS NOT NULL) = ?
           GROUP BY 1, 2, 3 ORDER BY sum(s.end_ns - s.start_ns) DESC LIMIT 1""", preempted
    ) == [(int((guest.directory / "rival.pid").read_text()), 0, 1)]


@pytest.mark.slow
@in_guest(QUOTA_V1)
def test_throttled_time_matches_cgroup_v1(guest):
    check_throttling(guest)


@pytest.mark.slow
@in_guest(THRASHING)
def test_a_thrashing_job_reclaims_and_waits_for_refaults(guest, series):
    stalled = stalls(guest.trace())
    assert "cgroup-limit" in stalled
    # Linux 6.1 does not take these refaults for thrashing, nor counts them as pressure.
    assert "other" in stalled or series == "6.1"
    assert 0.5 < sum(stalled.values()) / pressure_ns(guest) < 1.5


@in_guest(PENALTY)
def test_the_sleeps_at_memory_high_are_stalls(guest):
    trace = guest.trace()
    stalled = stalls(trace)["cgroup-limit"]
    assert stalled > 0.8 * trace.value("SELECT max(blocked_ns) FROM thread_totals") > 500 * MS
    assert 0.8 < stalled / pressure_ns(guest) < 1.2


@pytest.mark.slow
@in_guest(COMPACTION)
def test_compaction_is_a_stall(guest):
    assert list(stalls(guest.trace())) == ["compaction"]


@pytest.mark.slow
@in_guest(SHORTAGE)
def test_a_shortage_on_the_machine_is_reclaim(guest):
    assert "reclaim" in stalls(guest.trace())


@pytest.mark.slow
@in_guest(COLD_READS)
def test_a_first_read_is_no_memory_stall(guest):
    trace = guest.trace()
    assert trace.rows("SELECT * FROM major_faults") and stalls(trace) == {}


@pytest.mark.slow
@in_guest("gtrace record -F 0 --min-duration 1s -- socket_timeouts")
def test_a_softirq_that_lands_in_a_socket_call_has_no_waker(guest):
    assert set(guest.trace().column(SOFTIRQ_WAKERS)) == {None}
