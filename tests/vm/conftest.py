"""The `guest` fixture: the Result of the script in a test's `in_guest` mark, under each kernel.

A boot takes seconds, so the scripts of all selected tests share one. Tests that name the same
script share its run.
"""

import pytest

from vm import kernels, machine
from vm.architectures import guest_architecture


def pytest_ignore_collect(collection_path):
    if collection_path.name == "test_guest_arm64.py" and not guest_architecture().is_foreign:
        return True
    return None


def lacking(mark):
    """The programs in a mark that a guest of another architecture has no build of."""
    files = mark.kwargs.get("files", {})
    return [name for name, path in files.items() if not guest_architecture().counterpart(path)]


# The oldest kernel is the hardest on the programs, and the host tests a newer one.
OLDEST, *LATER = kernels.SERIES
SERIES = [OLDEST, *(pytest.param(later, marks=pytest.mark.slow) for later in LATER)]


@pytest.fixture(scope="session", params=SERIES)
def series(request):
    return request.param


@pytest.fixture(scope="session")
def results_by_script(series, request, tmp_path_factory):
    marks = [mark for test in request.session.items for mark in test.iter_markers("in_guest")]
    marks = [mark for mark in marks if not lacking(mark)]
    scripts = list(dict.fromkeys(mark.args[0] for mark in marks))
    files = {}
    for mark in marks:
        files.update(mark.kwargs.get("files", {}))
    directory = tmp_path_factory.mktemp("guest")
    results = machine.run_scripts(kernels.kernel_image(series), scripts, directory, files)
    return dict(zip(scripts, results))


@pytest.fixture
def guest(results_by_script, request):
    mark = request.node.get_closest_marker("in_guest")
    if lacking(mark):
        pytest.skip(f"the guest lacks {', '.join(lacking(mark))}: see tests/vm/arm64.mk")
    return results_by_script[mark.args[0]]
