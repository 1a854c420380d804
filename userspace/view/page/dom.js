// Making elements. Text only ever becomes text nodes, so nothing in a trace is taken for markup.

/** @typedef {Node|string|null|false} Content */

/**
 * Shows controls and direction overrides as their bytes, as gtrace does in a terminal.
 * @param {string} text
 */
function printable(text) {
  return text.replace(
      /[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g,
      control => encodeURIComponent(control).toLowerCase().replaceAll("%", "\\x"));
}

/**
 * @param {HTMLElement} parent
 * @param {...Content} content
 */
function fill(parent, ...content) {
  parent.replaceChildren();
  for (const each of content) {
    if (each) parent.append(typeof each === "string" ? printable(each) : each);
  }
  return parent;
}

/**
 * @param {string} selector a tag and its classes, as in "p.faint"
 * @param {...Content} content
 */
function make(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, ...content);
}

/**
 * @param {string} selector
 * @param {() => void} act
 * @param {...Content} content
 */
function makeButton(selector, act, ...content) {
  const button = make(selector, ...content);
  button.addEventListener("click", act);
  return button;
}

/** @param {string} colour */
function makeSwatch(colour) {
  const swatch = make("span.swatch");
  swatch.style.background = colour;
  return swatch;
}

/**
 * @param {HTMLElement} parent
 * @param {[string, () => void][]} tabs
 * @param {number} first the tab to show
 */
function fillTabs(parent, tabs, first = 0) {
  const buttons =
      tabs.map(([label, show], index) => makeButton("button", () => {
                 buttons.forEach(
                     (button, other) => button.setAttribute("aria-pressed", `${other === index}`));
                 show();
               }, label));
  fill(parent, ...buttons);
  buttons[first]?.click();
}

/** @param {string} id */
function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`it has no ${id}`);
  return element;
}

/** @param {string} id */
function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Null hides it.
 * @param {MouseEvent} event
 * @param {string|null} text
 */
function showTip(event, text) {
  const tip = fill(byId("tip"), text);
  tip.hidden = !text;
  tip.style.left = "0";
  const left = Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20);
  const isLow = event.clientY + 24 + tip.offsetHeight > innerHeight;
  tip.style.left = `${Math.max(left, 0)}px`;
  tip.style.top = `${event.clientY + (isLow ? -8 - tip.offsetHeight : 20)}px`;
}
