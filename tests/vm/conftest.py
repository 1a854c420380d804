"""The `guest` fixture: the Result of the script in a test's `in_guest` mark, under each kernel.

A boot takes seconds, so the scripts of all selected tests share one. Tests that name the same
script share its run.
"""

import pytest

from vm import kernels, machine


@pytest.fixture(scope="session", params=kernels.SERIES)
def series(request):
    return request.param


@pytest.fixture(scope="session")
def results_by_script(series, request, tmp_path_factory):
    marks = [mark for test in request.session.items for mark in test.iter_markers("in_guest")]
    scripts = list(dict.fromkeys(mark.args[0] for mark in marks))
    files = {}
    for mark in marks:
        files.update(mark.kwargs.get("files", {}))
    directory = tmp_path_factory.mktemp("guest")
    results = machine.run_scripts(kernels.kernel_image(series), scripts, directory, files)
    return dict(zip(scripts, results))


@pytest.fixture
def guest(results_by_script, request):
    return results_by_script[request.node.get_closest_marker("in_guest").args[0]]
