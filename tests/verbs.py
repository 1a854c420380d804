"""Every way to read a trace, from gtrace's help, so that a new verb or format is tested too."""

import functools
import re

from harness import gtrace


def listed_in(text):
    return re.findall(r"^  ([a-z][\w-]*)  ", text.split("Examples:")[0], re.MULTILINE)


def help_of(verb):
    return gtrace(verb, "--help").stdout


@functools.cache
def readers():
    """The shortest command line of each verb that takes -i."""
    verbs = [verb for verb in listed_in(gtrace("--help").stdout) if "--input" in help_of(verb)]
    assert {"report", "script", "export"} <= set(verbs)
    return [[verb, "--format", "folded"] if verb == "export" else [verb] for verb in verbs]


@functools.cache
def outputs():
    """A command line for each report, verb and format."""
    commands = [["report", *listed_in(help_of("report")), "-g"]]
    commands += [["export", "--format", name] for name in listed_in(help_of("export"))]
    commands += [["export", "--format", "folded", "--off-cpu"], ["view", "-o", "-"]]
    for (verb, *flags) in readers():
        if not flags:
            formats = re.findall("csv|json", "".join(re.findall("--format.*", help_of(verb))))
            commands += [[verb], *([verb, "--format", name] for name in sorted(set(formats)))]
    return commands


def comparisons(path):
    """`diff` takes no -i. A command line for each format, of a trace against itself."""
    return [["diff", path, path, *listed_in(help_of("diff")), "--format", name]
            for name in ("text", "csv", "json")]
