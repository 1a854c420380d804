"""The pages of `gtrace view`: reading their data, and using them in a browser."""

import base64
import itertools
import json
import re
import zlib
from collections import namedtuple
from pathlib import Path

from harness import MS, gtrace
from stories import cast

# In a crowd the last five are the time in each part, and the longest.
Item = namedtuple("Item", "kind owner start end name count detail number thread lead stack")

# A frame can change a size, and so call for another. That is known only once it is over.
SETTLE = """await (async () => {
    do await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    while (viewer.timeline.surface.isStale || viewer.flames.surface.isStale);
})()"""


def block(html, name):
    (text,) = re.findall(rf'id="packed-{name}">([^<]*)</script>', html)
    return zlib.decompress(b"".join(map(base64.b64decode, text.split())))


def numbers(packed):
    for digits in re.findall(rb"[\x80-\xff]*[\x00-\x7f]", packed):
        code = sum((digit & 0x7f) << 7 * place for place, digit in enumerate(digits))
        yield code // 2 if code % 2 else -code // 2 or None


def read(*flags):
    """The data of a page, with its events under `items`."""
    html = gtrace("view", "-o", "-", *flags).stdout
    data = json.loads(block(html, "data"))
    flat, length = list(numbers(block(html, "events"))), sum(data["lane_sizes"])
    assert len(flat) == 9 * length
    rows = (flat[index::length] for index in range(length))
    lanes = (track for track in data["tracks"] for _ in range(track["lane_count"]))
    data["items"] = []
    for track, size in zip(lanes, data["lane_sizes"], strict=True):
        start = 0
        for delay, duration, name, *rest in itertools.islice(rows, size):
            start += delay
            data["items"].append(Item(track["kind"], track["owner"], start, start + duration,
                                      data["names"][str(name)][0], *rest))
    return data


def training_job(timeline):
    """The GPU waits twice for a batch: 20 ms for a loader's read, then 100 ms for a decoder's."""
    trainer, loader, decoder, bystander = cast(timeline, "trainer", "loader", "decoder", "other")
    timeline.meta(duration_ns=300 * MS)
    trainer.launches(10, name="first").runs(9.99, "step", "main").waits(20, "read", by=loader)
    trainer.launches(10, name="second").runs(9.99, "step", "main").waits(100, "read", by=decoder)
    trainer.launches(60, delay=0.5, name="void ops::gemm<float>(float*)").runs(159.99).end()
    loader.waits(30, "pread64", path="/data/a", state="blocked").sleeps(270).end()
    decoder.sleeps(40).waits(100, "pread64", path="/data/b", state="blocked").sleeps(160).end()
    bystander.runs(60, "spin", "main").sleeps(240).end()
    timeline.nvtx(trainer.thread, "epoch", 0, 280 * MS)
    timeline.db.execute("UPDATE thread_state SET cpu = thread_id % 2 WHERE state = 1")
    timeline.db.execute("UPDATE thread_state SET off_cpu_ns = 0 WHERE state > 1")
    return trainer, loader, decoder, bystander


class Page:
    """Does what a user would. The viewer is asked only where things are, and what it shows."""

    def __init__(self, browser, *flags, **options):
        self.browser = browser
        browser.open(Path(gtrace("view", *flags).stdout.strip()), **options)
        browser.wait_until("!byId('status').textContent.startsWith('Unpacking') || !!viewer")
        assert browser.evaluate("byId('status').hidden"), browser.text("#status")

    def ask(self, expression, *arguments):
        """Once the page has been drawn."""
        return self.browser.evaluate(f"{SETTLE}, {expression}", *arguments)

    def window(self):
        """In ms."""
        return [ns / MS for ns in self.ask("[viewer.timeline.view.from, viewer.timeline.view.to]")]

    def labels(self, lit=False):
        """Of the rows, or of those of the chain."""
        return self.ask("viewer.timeline.rows.placed.filter(row => row.isLit === arguments[0])"
                        ".map(row => row.label).filter(Boolean)", lit)

    def point(self, label, ms, after=""):
        """In the first track of that label, from the row labelled `after` on. None is the ruler."""
        return self.ask("""(({rows, view, surface, scroller}, label, after, time) => {
            scroller.scrollIntoView({block: "nearest"});
            const from = after ? rows.placed.findIndex(row => row.label === after) : 0;
            const row = rows.placed.slice(from).find(row => row.label === label && !row.children);
            const {left, top} = surface.canvas.getBoundingClientRect();
            const y = label ? viewer.timeline.topOf(row) + row.height / 2 : 10;
            return [left + view.xOf(time), top + y];
        })(viewer.timeline, ...arguments)""", label, after, ms * MS)

    def colours(self, point, reach=0):
        """Of the timeline's pixels around a point."""
        data = self.ask("""(({canvas, context}, [x, y], reach) => {
            const {left, top} = canvas.getBoundingClientRect();
            const side = 2 * reach + 1;
            return [...context.getImageData(x - left - reach, y - top - reach, side, side).data];
        })(viewer.timeline.surface, ...arguments)""", point, reach)
        return {tuple(data[at:at + 4]) for at in range(0, len(data), 4)}

    def details(self):
        texts = self.browser.texts
        facts = dict(zip(texts("#details dt"), texts("#details dd")))
        return {"title": self.browser.text("#details h3"), **facts}

    def flames(self):
        """Each box by its function: its weight, and a point in it."""
        return dict(self.ask("""(({flames, surface: {canvas}}) => {
            canvas.scrollIntoView({block: "nearest"});
            const {left, top} = canvas.getBoundingClientRect();
            return flames.map(({call, x, width, depth}) => [
                printable(call.name),
                [call.weight, [left + x + width / 2, top + (depth + 0.5) * FLAME_HEIGHT]]]);
        })(viewer.flames)"""))
