"""Each verb's --help, and the manual pages and completion that are made from it."""

import re
import shutil
from pathlib import Path

import pytest

from harness import GTRACE, ROOT, gtrace, require, run
from verbs import help_of, listed_in

VERBS = re.findall(r'\{ "(\w+)", command_', (ROOT / "userspace/main.c").read_text())
# The second is what one half of `record --sudo` passes to the other.
UNLISTED_FLAGS = {"--help", "--sudo-link"}
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")

every_verb = pytest.mark.parametrize("verb", VERBS)


def flags_in(text):
    """Each flag that has a row of its own, with what stands for its value, or ""."""
    rows = re.findall(r"^(?:  | {6})(?:(-\w), )?(-\S+)(?: (\S+))?", text, re.MULTILINE)
    return {flag: value for *names, value in rows for flag in names if flag}


def flags_of(verb):
    """With the --format of a verb that lists its formats instead."""
    text = help_of(verb)
    return dict(re.findall(r"^usage:.* (--format) (FORMAT)", text)) | flags_in(text)


def test_the_overview_lists_every_verb():
    assert "record" in VERBS and listed_in(gtrace("--help").stdout) == VERBS
    assert gtrace("help").stdout == gtrace("-h").stdout == gtrace("--help").stdout
    assert "unknown verb 'nonsense'" in gtrace("help", "nonsense", status=2).stderr


def test_the_version_is_one_line():
    assert re.fullmatch(r"gtrace \d+\.\d+\.\d+\n", gtrace("--version").stdout)


@every_verb
def test_a_verbs_help_has_its_usage_and_examples(verb):
    result = gtrace("help", verb)
    assert result.stdout == help_of(verb) == gtrace(verb, "-h").stdout and result.stderr == ""
    assert result.stdout.startswith(f"usage: gtrace {verb}")
    assert f"gtrace {verb}" in result.stdout.split("\nExamples:\n")[1]


@every_verb
def test_the_help_has_the_flags_that_the_verb_takes(verb):
    documented = flags_of(verb)
    source = (ROOT / f"userspace/commands/{verb}.c").read_text()
    assert set(re.findall(r'\{ "([\w-]+)", \w+_argument', source)) <= {
        flag.lstrip("-") for flag in {*documented, *UNLISTED_FLAGS}
    }
    # Neither line parses, so nothing is run.
    for flag, value in documented.items():
        if value:
            assert f"{flag} needs a value" in gtrace(verb, flag, status=None).stderr
        else:
            assert "unknown flag --nonsense" in gtrace(verb, flag, "--nonsense", status=None).stderr


def test_a_value_for_a_flag_that_takes_none_is_not_an_unknown_flag():
    assert "--children takes no value" in gtrace("report", "--children=1", status=2).stderr


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    require(shutil.which("groff"), "groff is not installed")
    folder = tmp_path_factory.mktemp("man1")
    run(ROOT / "packaging/manual", GTRACE, folder)
    return folder


@pytest.mark.parametrize("verb", [None, *VERBS])
def test_a_manual_page_has_every_word_of_the_help(pages, verb):
    text = help_of(verb) if verb else gtrace("--help").stdout
    page = pages / (f"gtrace-{verb}.1" if verb else "gtrace.1")
    result = run("groff", "-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=2000n", page)
    assert result.stderr == ""
    words = set(re.sub(r"gtrace-(\w+)\(1\)", r"\1", result.stdout).split())
    assert set(text.split()) - words <= {"usage:", "Examples:", "gtrace"}
    # A flag and its value are a heading, and not the start of its text.
    tags = re.findall(r"^\.TP\n(.*)", re.sub(r"\\f[BIR]|\\(?=-)", "", page.read_text()), re.M)
    assert flags_in("".join(f"  {tag}\n" for tag in tags)) == flags_in(text)


def completions(*lines, setup=":"):
    """What a real bash puts in place of the last word of each line, when asked for every choice."""
    keys = [setup, f"source '{ROOT}/packaging/completion.bash'"]
    keys += [f"{line}\x1b*\x01echo " for line in lines]  # M-* inserts them, and C-a goes home
    environment = {"PATH": f"{GTRACE.parent}:/usr/bin:/bin", "TERM": "dumb", "HISTFILE": "",
                   "INPUTRC": "/dev/null"}
    result = run("bash", "--norc", "-i", input="\n".join(keys) + "\n", env=environment,
                 start_new_session=True)
    assert "bash: " not in result.stderr.split("completion.bash", 1)[1]
    return [
        set(output.split()[line.count(" "):]) - {line.split(" ")[-1]}
        for line, output in zip(lines, result.stdout.splitlines(), strict=True)
    ]


@every_verb
def test_completion_offers_a_verbs_flags(verb):
    flags = {flag for flag in flags_of(verb) if flag.startswith("--")}
    assert completions(f"gtrace {verb} --") == [flags | {"--help"}]


@pytest.mark.parametrize("setup", [":", f"source {BASH_COMPLETION}"], ids=["alone", "with-package"])
def test_completion_knows_what_comes_next(setup):
    require(setup == ":" or BASH_COMPLETION.exists(), "bash-completion is not installed")
    Path("run.sqlite").touch()
    expected = {
        "gtrace ": set(VERBS),
        "gtrace re": {"record", "report"},
        "gtrace help do": {"doctor"},
        "gtrace report ": set(listed_in(help_of("report"))),
        "gtrace report cpu --time 1s,2s -g k": {"kernels"},
        "gtrace report -i r": {"run.sqlite"},
        "gtrace report --input=r": {"--input=run.sqlite"},
        "gtrace report --format ": {"text", "csv", "json"},
        "gtrace report --format=j": {"--format=json"},
        "gtrace report --percent-limit ": set(),
        "gtrace export --format ": set(listed_in(help_of("export"))),
        "gtrace import r": {"run.sqlite"},
        "gtrace record --trace sched,sy": {"sched,syscalls"},
        "gtrace record --trigger nvtx:step:1s --su": {"--sudo"},
        "gtrace record -d 10 -- unshar": {"unshare"},
        "gtrace record -d 10 cat r": {"run.sqlite"},
    }
    assert dict(zip(expected, completions(*expected, setup=setup))) == expected
