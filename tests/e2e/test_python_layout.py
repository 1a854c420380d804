"""What gtrace knows of each Python version, against that version itself."""

import re

import pytest

from harness import ROOT, run
from python.interpreters import EVERY, interpreter

PROGRAM = """
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <internal/pycore_runtime.h>
#include <internal/pycore_interp.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#include "userspace/record/python_layout.c"

#define END(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))
#define FLAG(name) (*(unsigned int *)&(PyASCIIObject){ .state.name = 1 }.state)
#define BEFORE_FLAG(type, field) (offsetof(type, collecting) - offsetof(type, field))
#define PROGRESS(field) BEFORE_FLAG(struct python_gc_progress, field)
#define GC(field) BEFORE_FLAG(struct _gc_runtime_state, field)
#define OUR_GIL(field) offsetof(struct python_gil, field)
#if PY_MINOR_VERSION >= 14 /* whose patch releases differ in what they call them */
#define END_OF_GENERATIONS offsetof(struct _gc_runtime_state, permanent_generation)
#else
#define END_OF_GENERATIONS END(struct _gc_runtime_state, generations)
#endif
#define SHOW(name, ours, theirs) printf("%%s %%zu %%zu\\n", name, (size_t)(ours), (size_t)(theirs));

int main(void)
{
    struct python_build build = { PY_MINOR_VERSION, PyCode_Type.tp_basicsize };
    struct python_layout layout;

    memcpy(build.runtime, &_PyRuntime, sizeof(build.runtime));
    SHOW("support", python_layout_find(&build, &layout), PYTHON_SUPPORTED)
    %s
}
"""

CONSTANTS = {
    "PYTHON_TYPE_OFFSET": "offsetof(PyObject, ob_type)",
    "PYTHON_LENGTH_OFFSET": "offsetof(PyASCIIObject, length)",
    "PYTHON_LENGTH_OFFSET+0": "offsetof(PyVarObject, ob_size)",
    "PYTHON_HASH_OFFSET": "offsetof(PyASCIIObject, hash)",
    "PYTHON_BYTES_OFFSET": "offsetof(PyBytesObject, ob_sval)",
    "PYTHON_STATE_OFFSET": "offsetof(PyASCIIObject, state)",
    "PYTHON_SIZE_OFFSET": "offsetof(PyTypeObject, tp_basicsize)",
    "PYTHON_GIL_SIZE": "sizeof(struct _gil_runtime_state)",
    "OUR_GIL(last_holder)": "offsetof(struct _gil_runtime_state, last_holder)",
    "OUR_GIL(switches)": "offsetof(struct _gil_runtime_state, switch_number)",
    "PYTHON_GENERATION_SIZE": "sizeof(struct gc_generation)",
    "PYTHON_GENERATIONS_OFFSET+3*PYTHON_GENERATION_SIZE": "END_OF_GENERATIONS",
    "PYTHON_GC_PREVIOUS_OFFSET": "offsetof(struct gc_generation, head._gc_prev)",
    "PYTHON_GC_FLAGGED": "_PyGC_PREV_MASK_COLLECTING",
    "PYTHON_GENERATIONS": "NUM_GENERATIONS",
    "PROGRESS(generations[0].collections)": "GC(generation_stats[0].collections)",
    "PROGRESS(generations[2].collections)": "GC(generation_stats[2].collections)",
    "1<<PYTHON_WIDTH_SHIFT": "FLAG(kind)",
    "(PYTHON_WIDTH_MASK+1)<<PYTHON_WIDTH_SHIFT": "FLAG(compact)",
    "PYTHON_COMPACT": "FLAG(compact)",
    "PYTHON_ASCII": "FLAG(ascii)",
}

# For each field, what it is from a minor version on. Before the first it is unused, and 0.
FIELDS = {
    "minor": {10: "PY_MINOR_VERSION"},
    "runtime_interpreters": {10: "_PyRuntimeState, interpreters.head"},
    "runtime_gil": {10: "_PyRuntimeState, ceval.gil", 12: "0"},
    "interpreter_next": {10: "PyInterpreterState, next"},
    "interpreter_threads": {
        10: "PyInterpreterState, tstate_head",
        11: "PyInterpreterState, threads.head",
    },
    "interpreter_gil": {12: "PyInterpreterState, ceval.gil"},
    "interpreter_gc": {10: "PyInterpreterState, gc"},
    "gc_collecting": {10: "offsetof(struct _gc_runtime_state, collecting)"},
    "thread_next": {10: "PyThreadState, next"},
    "thread_interpreter": {10: "PyThreadState, interp"},
    "thread_id": {10: "PyThreadState, thread_id"},
    "thread_frame": {10: "PyThreadState, frame", 11: "0", 13: "PyThreadState, current_frame"},
    "thread_cframe": {10: "PyThreadState, cframe", 13: "0"},
    "cframe_frame": {11: "_PyCFrame, current_frame", 13: "0"},
    "cframe_previous": {10: "CFrame, previous", 11: "_PyCFrame, previous", 12: "0"},
    "frame_code": {
        10: "PyFrameObject, f_code",
        11: "_PyInterpreterFrame, f_code",
        13: "_PyInterpreterFrame, f_executable",
    },
    "frame_previous": {10: "PyFrameObject, f_back", 11: "_PyInterpreterFrame, previous"},
    "frame_instruction": {
        10: "PyFrameObject, f_lasti",
        11: "_PyInterpreterFrame, prev_instr",
        13: "_PyInterpreterFrame, instr_ptr",
    },
    "frame_entry": {11: "_PyInterpreterFrame, is_entry", 12: "_PyInterpreterFrame, owner"},
    "frame_size": {10: "END(PyFrameObject, f_lineno)", 11: "_PyInterpreterFrame, localsplus"},
    "code_first_line": {10: "PyCodeObject, co_firstlineno"},
    "code_file": {10: "PyCodeObject, co_filename"},
    "code_short_name": {10: "PyCodeObject, co_name"},
    "code_name": {10: "PyCodeObject, co_name", 11: "PyCodeObject, co_qualname"},
    "code_lines": {10: "PyCodeObject, co_linetable"},
    "code_size": {10: "sizeof(PyCodeObject)", 11: "PyCodeObject, co_code_adaptive"},
    "ascii_size": {10: "sizeof(PyASCIIObject)"},
    "compact_size": {10: "sizeof(PyCompactUnicodeObject)"},
}
FIRST_ENTRY_OWNER = {12: "FRAME_OWNED_BY_CSTACK", 14: "FRAME_OWNED_BY_INTERPRETER"}


def expression(history, minor):
    text = [text for since, text in {0: "0", **history}.items() if since <= minor][-1]
    return f"offsetof({text})" if re.fullmatch(r"\w+, [\w.]+", text) else text


def test_every_field_is_checked():
    header = (ROOT / "bpf" / "python_events.h").read_text()
    assert re.findall(r"__u16 (\w+);", header) == list(FIELDS)


@pytest.mark.parametrize("name", EVERY)
def test_offsets_match_the_headers(name):
    python = interpreter(name)
    python.require_headers()
    pairs = dict(CONSTANTS)
    pairs |= {f"layout.{field}": expression(FIELDS[field], python.minor) for field in FIELDS}
    if python.minor >= 12:
        pairs["PYTHON_OWNED_BY_C"] = expression(FIRST_ENTRY_OWNER, python.minor)
    source = PROGRAM % "\n".join(f'SHOW("{a}", {a}, {b})' for a, b in pairs.items())
    includes = [f"-I{path}" for path in (ROOT, python.include, f"{python.include}/internal")]
    run("cc", "-w", *includes, "-x", "c", "-", "-o", "show", *python.link_flags, input=source)

    rows = [line.split() for line in run("./show").stdout.splitlines()]
    assert len(rows) == len(pairs) + 1
    assert {row[0]: row[1] for row in rows} == {row[0]: row[2] for row in rows}


@pytest.mark.parametrize("name", EVERY)
def test_line_tables_are_read_as_python_reads_them(name):
    source = ROOT / "userspace" / "stacks" / "python_lines.c"
    run("cc", "-O2", "-shared", "-fPIC", f"-I{ROOT}", source, "-o", "lines.so")
    script = ROOT / "tests" / "python" / "compare_lines.py"
    assert int(run(interpreter(name).path, script, "./lines.so").stdout) > 20_000
