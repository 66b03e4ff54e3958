// Building elements. Strings become text nodes, so no name, cell or reply is ever read as HTML.

/** el("td.number", {title: "x"}, "12"): a tag with classes, optional attributes, and children. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) node.setAttribute(name, value);
  }
  fill(node, ...children);
  return node;
}

/** Replace a node's children, leaving out the null and false that conditions leave behind. */
function fill(node, ...children) {
  const given = children.flat(Infinity).filter((child) => child != null && child !== false);
  node.replaceChildren(...given.flatMap(isolated));
}

/** Text with each right-to-left name set apart, as report/direction.py explains. */
function isolated(child) {
  if (typeof child !== "string") return child;
  return child.split(RIGHT_TO_LEFT).map((textContent, place) =>
    (place % 2 ? Object.assign(document.createElement("bdi"), { textContent }) : textContent)).filter(Boolean);
}

/** Isolate right-to-left names with Unicode marks, for text that cannot hold a `bdi` element. */
const withMarks = (text) => text.replace(RIGHT_TO_LEFT, "\u200e$1\u200e");
const tooltip = (text) => ({ title: withMarks(text) });

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
// An exact tie goes to the even digit, as in Python.
const percent = (share) => `${(100 * share - 0.01 * ((100 * share) % 1 === 0.25)).toFixed(1)}%`;
const signed = (number, digits = 2) => `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(digits)}`;

/** Inline style for an element that spans from one share of its parent's width to another. */
function span(from, to = from) {
  const [left, right] = [from, to].map((share) => 100 * Math.min(1, Math.max(0, share)));
  return { style: `left:${left}%` + (to === from ? "" : `;width:${right - left}%`) };
}
