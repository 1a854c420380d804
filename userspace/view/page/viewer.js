// Starting up. The scripts share one scope, and none does anything before this does.

/** @type {{timeline: Timeline, flames: Flames}|undefined} */
let viewer;

async function openViewer() {
  const [data, bytes] = await Promise.all([
    unpack("packed-data").then(block => block.json()),
    unpack("packed-events").then(block => block.arrayBuffer()),
  ]);
  const trace = new Trace(data, new Uint8Array(bytes));
  const timeline = new Timeline(trace);
  byId("main").hidden = false;
  showHeading(trace);
  showStraggler(timeline);
  showAnswer(timeline);
  attachPointer(timeline);
  attachKeys(timeline);
  attachSearch(timeline);
  viewer = {timeline, flames: new Flames(trace)};
  showSummaries(trace);
  byId("status").hidden = true;
}

/** @param {Error} error */
function showFailure(error) {
  fill(
      byId("status"),
      "DecompressionStream" in window ?
          `This page is cut off or damaged (${error.message}); copy it again, or make it again ` +
              "with 'gtrace view'." :
          "This browser is too old for the page; use one from 2023 or later.");
}

addEventListener("DOMContentLoaded", () => openViewer().catch(showFailure));
