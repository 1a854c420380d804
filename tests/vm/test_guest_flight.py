"""The flight recorder clears BPF maps as it goes, which each kernel must allow."""

import pytest

SCRIPT = """gtrace record --last 1s -- sh -c '
    sleep 600 &
    until ls gtrace.sqlite.spool.d | grep -q head; do sleep 0.2; done
    kill $!'"""


@pytest.mark.slow
@pytest.mark.in_guest(SCRIPT)
def test_a_window_names_a_sleeper_from_before_it(guest):
    trace = guest.trace()
    assert trace.meta("window_offset_ns") > 0
    assert trace.rows("SELECT * FROM threads WHERE comm = 'sleep' AND unfinished & 2")
    trace.check_states()
