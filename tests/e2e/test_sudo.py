"""`record --sudo` and `sudo gtrace record`, with real sudo and an ordinary user."""

import json
import os
import random
import signal
import termios

import pytest

import flight
import users
from fake_cuda import stand_in
from harness import Trace, gtrace, run, wait_for_recording
from signals import SIGNAL_COUNTER
from terminals import read_until

pytestmark = pytest.mark.usefixtures("bpf")

RECORD = ["gtrace", "record", "--sudo"]
ASKS_PASSWORD = f"{users.NAME} ALL=ALL"


def recorder_of(front):
    return int(run("pgrep", "--parent", front.pid, "--euid", "0").stdout)


def owner_and_mode(path):
    status = os.stat(path)
    return status.st_uid, status.st_gid, status.st_mode & 0o777


def test_a_job_from_a_virtualenv_runs_as_the_caller_who_owns_the_trace(user):
    user.run("python3", "-m", "venv", "--without-pip", "venv")
    # Only a wait is sure to have a kernel stack.
    script = ("import os, select, sys; select.select([], [], [], 0.01);"
              " print(sys.prefix, *os.getresuid(), *os.getgroups())")
    result = user.run("sh", "-c", f". venv/bin/activate; gtrace record --sudo python -c '{script}'")
    assert result.stdout.split() == [
        f"{user.home}/venv", *map(str, [users.ID] * 4 + [users.TEAM_ID])
    ]
    assert result.stderr.startswith("gtrace: wrote gtrace.sqlite")
    assert owner_and_mode("gtrace.sqlite") == (users.ID, users.ID, 0o600)
    trace = Trace("gtrace.sqlite")
    trace.check_states()
    assert trace.column("SELECT comm FROM processes WHERE traced") == ["python"]
    assert trace.value("SELECT count(*) FROM stack_frames WHERE kind = 'kernel'") > 0


def test_plain_sudo_also_runs_the_job_as_the_caller(user):
    script = "id -u; id -G; echo $HOME $USER; grep CapPrm /proc/self/status"
    result = user.run("sudo", user.gtrace, "record", "sh", "-c", script)
    assert result.stdout.split() == [
        *map(str, [users.ID, users.ID, users.TEAM_ID, user.home]), users.NAME, "CapPrm:", "0" * 16
    ]
    assert owner_and_mode("gtrace.sqlite") == (users.ID, users.ID, 0o600)
    assert "--sudo" in user.run("sudo", user.gtrace, "record", "job", status=127).stderr


def test_the_job_inherits_everything(user):
    unusual = ("umask 027; exec 7</etc/passwd; exec nice prlimit --nofile=200:300 --core=7"
               ' env --ignore-signal=CHLD,PIPE --block-signal=USR1 "$@"')
    describe = ["python3", "-c", """if True:
        import os, re
        print(os.environ, os.listdir("/proc/self/fd"), os.getcwd(), os.nice(0),
              os.getsid(0) == os.getpgrp(), os.getsid(0) in (os.getpid(), os.getppid()),
              open("/proc/self/limits").read(), open("/proc/self/cgroup").read(),
              re.findall(r"(?m)^(?:Sig[BIP]|Umask|Cap|.id:.*\\t.*\\t|Groups|NoNew).*",
                         open("/proc/self/status").read()))"""]
    odd = {"LD_BIND_NOW": "1", "TMPDIR": str(user.home), "ODD": "a\nb= '", "LONG": "x" * 100_000}
    traced, bare = (user.run("sh", "-c", unusual, "-", *prefix, *describe, env=odd).stdout
                    for prefix in ([*RECORD, "--no-cuda"], []))
    assert traced == bare and "'7'" in traced


def test_bytes_pass_through_untouched(user):
    data = random.Random(1).randbytes(1 << 20)
    assert user.run(*RECORD, "cat", input=data, text=False).stdout == data


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "exit 42"], 42), (["sh", "-c", "kill -SEGV $$"], 139), (["no-such-program"], 127),
    (["-o", "/no/such/folder", "touch", "ran"], 125),
])
def test_exit_status(user, command, status):
    assert user.run(*RECORD, *command, status=status).stderr.count("\n") == 1
    assert os.listdir() == ([] if status in (125, 127) else ["gtrace.sqlite"])


def test_cuda_reaches_the_raised_recorder(user):
    stand_in.require()
    trace = user.record("--sudo", "job", "kernels=10", env={"NVTX_INJECTION64_PATH": "/other.so"})
    assert stand_in.count(trace, "gpu_ops JOIN cuda_calls USING (call_id)") == 10
    assert "/other.so" in trace.run.stderr


def test_the_environment_stays_out_of_sudos_arguments_and_log(user):
    user.set_sudoers(f"Defaults !env_reset\n{users.NAME} ALL=NOPASSWD: {user.gtrace} record *")
    environment = {"TOKEN": "made-up-5ca1ab1e", "RANK": "50%-0ddba11"}
    result = user.run(*RECORD, "-o", "%q{RANK}", "printenv", "TOKEN", env=environment)
    assert result.stdout == "made-up-5ca1ab1e\n" and os.listdir() == ["50%-0ddba11"]
    log = user.log.read_text()
    assert json.loads(log)["accept"]["runargv"][-2:] == ["printenv", "TOKEN"]
    assert "runenv" in log and "5ca1ab1e" not in log and "0ddba11" not in log


@pytest.mark.parametrize("rules, phrase", [
    (ASKS_PASSWORD, "(sudo: a password is required)"),
    (f"Defaults !authenticate\n{users.NAME} ALL=/bin/true", "not allowed to execute"),
    (None, "there is no sudo on PATH"),
])
def test_a_refused_or_missing_sudo_is_one_line(user, rules, phrase):
    user.set_sudoers(rules or "")
    path = [] if rules else [f"PATH={user.gtrace.parent}"]
    result = user.run("env", *path, *RECORD, "/bin/touch", "ran", status=125)
    (line,) = result.stderr.splitlines()
    assert phrase in line and "without --sudo" in line
    assert os.listdir() == []


def test_the_terminal_asks_for_the_password_and_is_then_the_jobs(user):
    user.set_sudoers(ASKS_PASSWORD)
    script = 'echo "on $(tty)."; read line </dev/tty; echo "heard $line"; exec "$@"'
    pid, terminal = user.on_terminal(*RECORD, "sh", "-c", script, "-", *SIGNAL_COUNTER)
    read_until(terminal, b"password for tester")
    os.write(terminal, f"{users.PASSWORD}\n".encode())
    assert os.readlink(f"/proc/{pid}/fd/2").encode() + b"." in read_until(terminal, b".\r\n")
    cooked = termios.ICANON | termios.ECHO | termios.ISIG
    assert termios.tcgetattr(terminal)[3] & cooked == cooked
    os.write(terminal, b"hello\n")
    assert b"heard hello" in read_until(terminal, b"ready")
    os.write(terminal, b"\x03")
    assert b"got SIGINT\r\n" in read_until(terminal, b"wrote gtrace.sqlite")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 21
    os.close(terminal)
    assert Trace("gtrace.sqlite").meta("stop_reason") == "signal"


@pytest.mark.slow
def test_ctrl_c_at_the_password_runs_nothing(user):
    user.set_sudoers(ASKS_PASSWORD)
    pid, terminal = user.on_terminal(*RECORD, "touch", "ran")
    read_until(terminal, b"password for tester")
    os.write(terminal, b"\x03")
    read_until(terminal, b"nothing was run")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 125
    os.close(terminal)
    assert os.listdir() == []


@pytest.mark.parametrize("send", [os.kill, stand_in.slow(os.killpg)])
def test_the_job_gets_a_signal_once(user, send):
    with user.background(*RECORD, *SIGNAL_COUNTER) as front:
        assert front.stdout.readline() == "ready\n"
        send(front.pid, signal.SIGTERM)
        output, _ = front.communicate()
    assert (output, front.returncode) == ("got SIGTERM\n", 21)
    assert Trace("gtrace.sqlite").column("SELECT exit_status FROM processes WHERE traced") == [21]


@pytest.mark.slow
def test_the_job_outlives_a_short_capture(user):
    script = "while [ ! -e gtrace.sqlite ]; do sleep 0.05; done; exit 9"
    assert user.record("--sudo", "-d", "0.2", "sh", "-c", script, status=9).meta("complete") == 1


@pytest.mark.slow
def test_a_dump_is_asked_of_the_users_process_and_is_the_users(user):
    with user.background(*RECORD, "--last", "1s", "cat") as front:
        wait_for_recording()
        assert flight.dump(front, 1).meta("stop_reason") == "dump"
        front.communicate()
    assert {owner_and_mode(name) for name in os.listdir()} == {(users.ID, users.ID, 0o600)}


def test_the_job_outlives_a_killed_recorder(user):
    with user.background(*RECORD, "sh", "-c", "echo; read go; echo finished") as front:
        front.stdout.readline()
        os.kill(recorder_of(front), signal.SIGKILL)
        assert "the recorder was killed" in front.stderr.readline()
        assert front.communicate("\n")[0] == "finished\n"
    assert front.returncode == 125 and "cut short" in gtrace("report").stdout


@pytest.mark.parametrize("number", [stand_in.slow(signal.SIGINT), signal.SIGKILL])
def test_no_root_process_outlives_the_one_that_the_user_started(user, number):
    with user.background("cat") as target, user.background(*RECORD, "-p", target.pid) as front:
        wait_for_recording()
        front.send_signal(number)
        # This ends only when the recorder, too, has let go of the pipe.
        assert "wrote gtrace.sqlite" in front.stderr.read()
    assert Trace("gtrace.sqlite").meta("stop_reason") == "signal"
