"""For tests of what a job is sent, by another process or by its terminal."""

from pathlib import Path

from harness import wait_for

# Counts the signals that arrive until a second after the first.
COUNT_SIGNALS = """
import signal, sys
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
got = [signal.sigwaitinfo(wanted)]
while info := signal.sigtimedwait(wanted, 1):
    got.append(info)
print("got", *(signal.Signals(info.si_signo).name for info in got), flush=True)
sys.exit(21)
"""
SIGNAL_COUNTER = ["/usr/bin/python3", "-c", COUNT_SIGNALS]


def wait_until_taken(pid, number):
    """A signal that is sent while the last is still pending merges with it."""
    def is_pending():
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.split("ShdPnd:")[1].split()[0], 16) >> number - 1 & 1

    wait_for(lambda: not is_pending(), "a signal to be taken")
