"""record --cgroup."""

import pytest

from fake_cuda import stand_in

in_guest = pytest.mark.in_guest

# Each task is named after its story. The recording lasts for as long as its command.
STORIES = """
    mkdir -p $root/job/step $root/other /tmp/bin
    for name in inside below joiner child leaver left_behind outsider; do
        printf '#!/bin/sh\\neval "$1"\\n' > /tmp/bin/$name
        chmod +x /tmp/bin/$name
    done
    export root PATH=/tmp/bin:$PATH
    mkfifo ready go done
    exec 3<> ready  # or a reader could take the last writer's closing for the end
    enter() { sh -c "echo \\$\\$ > $root/$1/cgroup.procs; exec $2 '$3'" & read word < ready; }
    enter job inside 'echo > ready; read word < done'
    enter job/step below 'echo > ready; read word < done'
    enter other outsider 'echo > ready; read word < done'
    enter job leaver 'echo > ready; read word < go; echo $$ > $root/other/cgroup.procs
        left_behind :; echo > ready'
    gtrace record -F 0 --cgroup $cgroup -- sh -c "echo > go; read word < ready
        joiner 'echo \\$\\$ > $root/job/step/cgroup.procs; child :; :'; :"
    echo > done
    wait
    rmdir $root/job/step $root/job $root/other
    rm ready go done
"""
V2 = "root=/sys/fs/cgroup; cgroup=/job" + STORIES
V1 = """root=/tmp/named; cgroup=7:name=test:/job
    mkdir -p $root
    mount -t cgroup -o none,name=test test $root""" + STORIES
THREADS_JOIN = """group=/sys/fs/cgroup/late
    mkdir $group
    spinners 2 10000 0 20 &
    job=$!
    gtrace record -F 0 --cgroup $group 2> messages &
    until grep -q Ctrl-C messages; do sleep 0.1; done
    echo $job > $group/cgroup.procs
    sleep 1.5
    kill $job
    until rmdir $group; do sleep 0.1; done
    wait $!
"""
DORMANT_JOBS = """group=/sys/fs/cgroup/gpu
    mkdir $group
    eval "$(gtrace env)"
    export LD_LIBRARY_PATH=/stand-in
    sleep 1000 | /stand-in/job train=20 > outside.out &
    sleep 1000 | /stand-in/job train=20 > inside.out &
    job=$!
    echo $job | tee inside.pid > $group/cgroup.procs
    until grep -q ready inside.out && grep -q ready outside.out; do sleep 0.1; done
    gtrace record --trace cuda --cgroup 0::/gpu -- \\
        sh -c "until grep -q libcupti /proc/$job/maps; do sleep 0.1; done; sleep 2"
    kill $job
    until rmdir $group; do sleep 0.1; done
"""
STAND_IN = {
    f"/stand-in/{name}": stand_in.DIRECTORY / name
    for name in ("job", "libcuda.so.1", "libcupti.so.13") if stand_in.JOB.exists()
}


def check_stories(trace):
    assert trace.meta("scope") == "cgroup"
    trace.check_states()
    traced = trace.column("SELECT comm FROM processes WHERE traced ORDER BY comm")
    assert traced == ["below", "child", "inside", "joiner", "leaver"]


@in_guest(V2)
def test_the_tasks_of_a_v2_cgroup_are_traced(guest):
    check_stories(guest.trace())
    assert guest.trace().meta("cgroup") == "/job"


@pytest.mark.slow
@in_guest(V1)
def test_the_tasks_of_a_v1_cgroup_are_traced(guest):
    check_stories(guest.trace())


@pytest.mark.slow
@in_guest(THREADS_JOIN)
def test_all_threads_join_and_the_cgroups_removal_ends_the_recording(guest):
    trace = guest.trace()
    assert trace.column("SELECT comm FROM threads WHERE traced") == ["spinners"] * 3
    assert trace.meta("stop_reason") == "targets-exited"


@pytest.mark.slow
@in_guest(DORMANT_JOBS, files=STAND_IN)
def test_only_the_dormant_gpu_job_in_the_cgroup_is_woken(guest):
    stand_in.require()
    inside = int((guest.directory / "inside.pid").read_text())
    assert guest.trace().column("SELECT DISTINCT pid FROM gpu_ops") == [inside]
