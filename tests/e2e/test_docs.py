"""The manual says what the product does."""

import re
import shutil
import textwrap
from pathlib import Path

import pytest

import users
from harness import ROOT, gtrace, record, run, workload
from verbs import help_of, listed_in

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def sources(*patterns):
    return "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


def test_example_queries_run(bpf):
    record("sh", "-c", f"{workload('ping_pong')} 100; cat /no/such/file", status=1)
    queries = re.findall(r"```sql\n(.*?)```", sources("docs/schema.md"), re.DOTALL)
    assert len(queries) >= 4
    for query in queries:
        output = run("sqlite3", "-readonly", "gtrace.sqlite", query).stdout
        assert output or "gpu_ops" in query, query


def test_every_column_is_documented(bpf):
    trace = record("true")
    manual = sources("docs/schema.md")
    for view in trace.column("SELECT name FROM sqlite_schema WHERE type = 'view'"):
        (row,) = re.findall(rf"^\| `{view}` \|.*", manual, re.MULTILINE)
        columns = set(trace.column("SELECT name FROM pragma_table_info(?)", view))
        assert columns - {"process_id", "thread_id"} <= set(re.findall(r"\w+", row)), view


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((docs/.*?)\)", sources("README.md"), re.MULTILINE)
    assert sorted(ROOT / name for name in listed) == PAGES[1:]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def commands_in(page):
    """What a reader would type: shell blocks, what follows a prompt, and code in a sentence."""
    text = page.read_text()
    for language, block in FENCED.findall(text):
        prompt = r"\$ " if language == "console" else ""
        if language in ("sh", "console"):
            yield from re.findall(rf"^{prompt}(.*)", block.replace("\\\n", ""), re.MULTILINE)
    yield from re.findall(r"`([^`]+)`", FENCED.sub("", text))


def test_every_command_has_a_real_verb_and_real_flags():
    known = {verb: re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", help_of(verb).split("Examples:")[0])
             for verb in listed_in(gtrace("--help").stdout)}
    known["help"] = []
    known["record"].append("--sudo-link")
    seen, wrong = set(), []
    for page in PAGES:
        for command in commands_in(page):
            for verb, rest in re.findall(r"(?:^|[ /(])gtrace ([a-z]+)([^|#;()]*)", command):
                seen.add(verb)
                flags = re.findall(r" (--?[a-zA-Z][\w-]*)", rest.split(" -- ")[0])
                if verb not in known or set(flags) - {"--help", *known[verb]}:
                    wrong.append(f"{page.name}: {command}")
    assert wrong == [] and seen >= set(known) - {"help"}


@pytest.mark.slow
def test_the_tutorial_finds_the_lock_and_its_fix_removes_it(bpf, user):
    page = ROOT / "docs/tutorial.md"
    shutil.copytree(ROOT / "examples", "examples")
    run("chmod", "-R", "a+rX", "examples")
    source = Path("examples/log_archiver.py").read_text()
    output = {}
    for language, block in FENCED.findall(page.read_text()):
        if language == "python":
            assert textwrap.indent(block, " " * 12) in source
        for command in re.findall(r"^\$ (.*)", block, re.MULTILINE):
            output[command.split()[1]] = user.run("sh", "-c", command).stdout

    (line,) = set(re.findall(r"\bline (\d+)", page.read_text()))
    assert "archive.write(gzip.compress(" in source.splitlines()[int(line) - 1]
    assert f"log_archiver.py:{line} pack" in output["report"] and " flock\n" in output["report"]
    assert re.search(rf" lock .*held by packer .*\(log_archiver.py:{line}\)", output["why"])
    assert re.search(r"^(gone|faster) .* lock$", output["diff"], re.MULTILINE)
    assert Path(output["view"].strip()).stat().st_uid == users.ID
