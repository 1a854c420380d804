"""Real launchers, with gtrace outside them and inside, and one rank made late."""

import json
import os
import socket
from pathlib import Path

import pytest

from harness import GTRACE, Trace, gtrace, in_pid_namespace, pick, report, run
from pages import Page
from python.interpreters import interpreter
from stalls import launchers, planted
from stalls.launchers import GLOO_JOB, GLOO_SETTINGS, MPI_JOB

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bpf")]

RECORD = [GTRACE, "record", "--"]
# Each rank is a host of its own, with the same pids as the other.
AS_A_HOST = ["unshare", "--uts", "--pid", "--fork", "--mount-proc",
             "sh", "-ec", 'hostname "node$RANK"; "$@"; exit', "sh"]


def merged(result, hosts=(socket.gethostname(),) * 2):
    names = [f"gtrace.{host}.{rank}.sqlite" for rank, host in enumerate(hosts)]
    assert sorted(map(str, Path().glob("gtrace*"))) == names
    gtrace("merge", *names)
    return planted.Scene(result.stdout)


def check_straggler(scene, wait):
    """Rank 1 is named, and rank 0's wait is followed to the line that made it late."""
    late, early = report("ranks")
    assert pick([late, early], "rank", "straggler", "pid") == [
        (1, True, scene.roles["late"].pid), (0, False, scene.roles["early"].pid)]
    assert early["waited_ns"] - late["waited_ns"] == pytest.approx(
        scene.stall(wait).ns - scene.stall("last-to-arrive").ns, rel=0.25)
    assert json.loads(scene.text("--format", "json"))["straggler"]["rank"] == 1
    assert scene.text().count("Straggler: rank 1") == 1
    assert gtrace("report").stdout.count("Straggler: rank 1") == 1

    late, early = scene.subjects()
    assert (late["rank"], early["rank"]) == (1, 0)
    planted.check_place(planted.top(late, "sleep"), scene.stall("sleep"))
    assert planted.check_late_rank(early, scene)["ns"] >= 0.7 * scene.stall(wait).ns
    planted.check_late_rank(scene.why("--rank", 0), scene)


def check_page(browser, scene):
    """The page names rank 1, and a click on rank 0's wait leads to it."""
    page = Page(browser)
    assert browser.text("#straggler h2").startswith("Straggler: rank 1")
    assert [text[:6] for text in browser.texts(".wait")] == ["rank 1", "rank 0"]
    (marked,) = (label for label in page.labels() if label.endswith("the straggler"))
    assert marked.startswith("rank 1: ") and f"({scene.roles['late'].pid})" in marked

    assert browser.text(".subject:nth-child(2) h2").startswith("Rank 0:")
    browser.click(".subject:nth-child(2) summary")
    causes = browser.texts(".subject:nth-child(2) .cause")
    index = next(index for index, text in enumerate(causes) if "rank 1 was late" in text)
    browser.click(page.ask("""(cause => {
        cause.scrollIntoView({block: "center"});
        const {x, y, width, height} = cause.getBoundingClientRect();
        return [x + width / 2, y + height / 2];
    })(document.querySelectorAll(".subject:nth-child(2) .cause")[arguments[0]])""", index))
    assert page.details()["title"].startswith("collective: ")
    links = browser.texts(".chain .link")
    assert (links[0][:6], links[-1][:6]) == ("rank 0", "rank 1")
    assert browser.errors() == []


def test_gtrace_around_mpirun():
    check_straggler(planted.record(*launchers.mpirun(), *MPI_JOB), "collective")


def test_gtrace_inside_mpirun(browser):
    scene = merged(run(*launchers.mpirun(), *RECORD, *MPI_JOB))
    check_straggler(scene, "collective")
    check_page(browser, scene)


def test_each_rank_records_the_whole_system():
    words = [*launchers.mpirun(), GTRACE, "record", "-a", "--", *MPI_JOB]
    scene = merged(in_pid_namespace(" ".join(f"'{word}'" for word in words)))
    check_straggler(scene, "collective")
    scene.trace.check_states()
    sleeps = """SELECT sum(count) FROM syscall_totals JOIN processes USING (process_id)
                WHERE comm = 'late' AND name = 'clock_nanosleep'"""
    assert {Trace(path).value(sleeps) for path in Path().glob("gtrace*")} == {
        scene.trace.value(sleeps)}
    assert scene.trace.value(sleeps) >= 25
    assert scene.trace.value("SELECT count(*) FROM processes WHERE comm IN ('early', 'late')") == 2


def test_gtrace_around_torchrun():
    scene = planted.record(*launchers.torchrun(), *GLOO_JOB, env=os.environ | GLOO_SETTINGS)
    check_straggler(scene, "wait")


def inside_torchrun(*wrapper):
    return run(*launchers.torchrun(), "--no-python", *wrapper, *RECORD,
               interpreter("pytorch").path, *GLOO_JOB, env=os.environ | GLOO_SETTINGS)


def test_gtrace_inside_torchrun(browser):
    scene = merged(inside_torchrun())
    check_straggler(scene, "wait")
    check_page(browser, scene)
    assert scene.trace.rows(
        """SELECT DISTINCT a.rank, b.rank FROM thread_states s JOIN processes a USING (process_id)
           JOIN threads w ON w.thread_id = s.waker_thread_id AND w.traced
           JOIN processes b ON b.process_id = w.process_id WHERE a.rank < b.rank"""
    ) == [(0, 1)], "a waker that one file only names is the thread that the other traced"


def test_ranks_on_two_hosts_with_the_same_pids():
    scene = merged(inside_torchrun(*AS_A_HOST), ["node0", "node1"])
    check_straggler(scene, "wait")
    assert pick(report("ranks"), "host") == ["node1", "node0"]
    assert scene.why("--host", "node0")["causes"][0]["host"] == "node1"
    # They have one clock, so this is what the method adds.
    assert scene.trace.value("SELECT max(clock_matches) FROM inputs") >= 10
    assert scene.trace.meta("clock_host_error_ns") < 5_000_000
