"""The manual says what the product does."""

import re

from harness import ROOT, record, run, workload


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
