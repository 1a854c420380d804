// Reading the blocks that block.c wrote.

/** @param {string} id */
async function unpack(id) {
  const element = byId(id);
  const lines = (element.textContent ?? "").split("\n").map(line => {
    const binary = atob(line);
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
    return bytes;
  });
  element.remove();
  const packed = /** @type {ReadableStream} */ (new Response(new Blob(lines)).body);
  return new Response(packed.pipeThrough(new DecompressionStream("deflate")));
}
