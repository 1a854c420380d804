"""usage: scenes.py SCENE..

Python programs to record. Before each sleep a thread adds its stack, as Python sees it, to the
file `witnessed`, as a line of JSON: [tid, [[function, file, line], ..]].
"""

import asyncio
import ctypes
import json
import multiprocessing
import os
import select
import sys
import threading
import types

from handshakes import wait_for_recorder

NAP_S = 0.003


def witness(result):
    frames = []
    frame = sys._getframe(1)
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append([name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    with open("witnessed", "a") as file:
        file.write(json.dumps([threading.get_native_id(), frames]) + "\n")
    return result


def nap(seconds=NAP_S):
    """time.sleep() names a deadline, and does not sleep if it is held up on its way there."""
    select.select([], [], [], witness(seconds))


class Sleeper:
    def __init__(self):
        nap()

    def run(self):
        def inner():
            nap()

        inner()


def calls():
    for _ in range(20):  # often enough for Python to specialise the calls
        Sleeper().run()
    [nap() for _ in range(2)]
    sorted([1], key=lambda _: nap())


def generators():
    def produce():
        nap()
        try:
            yield
        except KeyError:
            nap()
            yield

    def relay():
        yield from produce()

    async def leaf():
        await asyncio.sleep(0)
        nap()

    async def branch():
        await leaf()

    for _ in relay():
        nap()
    thrown = relay()
    next(thrown)
    thrown.throw(KeyError())
    asyncio.run(branch())


def serve():
    nap()


class Worker(threading.Thread):
    def run(self):
        nap()


def threads():
    pool = [threading.Thread(target=serve) for _ in range(3)] + [Worker()]
    for thread in pool:
        thread.start()
    for thread in pool:
        thread.join()


def forks():
    pool = [multiprocessing.get_context("fork").Process(target=serve) for _ in range(3)]
    for process in pool:
        process.start()
    for process in pool:
        process.join()


def names():
    class Path(str):
        pass

    for name, file in [
        ("café", "/où/é.py"),
        ("睡眠", "/路径/文件.py"),
        ("𠮷", "/🐍.py"),
        ("subclassed", Path("/not/compact.py")),
    ]:
        scope = {"nap": nap}
        exec(f"def {name}(): nap()", scope)
        scope[name].__code__ = scope[name].__code__.replace(co_filename=file)
        scope[name]()


def reused_addresses():
    for number in range(30):
        source = f"def made_{number // 3}():" + "\n" * (number % 3 + 1) + " nap()"
        scope = {"nap": nap}
        exec(compile(source, f"made_{number // 2}.py", "exec"), scope)
        scope.pop(f"made_{number // 3}")()


def long_function():
    for statements in (200, 5000):
        exec("x = str(1)\n" * statements + "\n" * 300 + "nap()")


def much_code():
    """More line tables than the recorder keeps, and then the first function again."""
    scope = {"nap": nap}
    exec("def bulky(seconds): nap(seconds)", scope)
    code = scope["bulky"].__code__
    codes = [code.replace(co_linetable=code.co_linetable + bytes(120_000)) for _ in range(200)]
    functions = [types.FunctionType(code, scope) for code in codes]
    for function in functions:
        function(NAP_S)
    nap(0.3)
    wait_for_recorder()
    functions[0](NAP_S)


def descend(depth):
    return descend(depth - 1) if depth else nap()


def descend_through_c(depth):
    return list(map(descend_through_c, [depth - 1])) if depth else nap()


def deep():
    descend(200)
    descend_through_c(200)


def too_deep():
    descend(900)


def callback():
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(left, right):
        nap()
        return 0

    ctypes.CDLL(None).bsearch(b"a", b"a", ctypes.c_size_t(1), ctypes.c_size_t(1), compare)


def spin():
    sum(range(witness(1) and 30_000_000))


def hog():
    # From another CPU the hog may let go before it is waited for again, and then wakes nobody.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    done = False
    turns = 0

    def compute():
        nonlocal turns
        while not done:
            turns += 1

    def doze():
        before = turns
        select.select([], [], [], NAP_S)
        return turns != before

    thread = threading.Thread(target=compute)
    thread.start()
    # On a busy machine a doze can be over before the other thread has had a CPU.
    overtaken = 0
    while overtaken < 10:
        overtaken += doze()
    done = True
    thread.join()


def lock():
    held = threading.Lock()
    held.acquire()
    held.acquire(timeout=0.02)


def hang():
    print("hanging", flush=True)
    nap(600)


def hung_thread():
    threading.Thread(target=hang).start()


def replace_self():
    nap()
    os.execlp("sleep", "sleep", "0.02")


if __name__ == "__main__":
    wait_for_recorder()
    for scene in sys.argv[1:]:
        globals()[scene]()
