"use strict";
// Helpers that build the page's elements. Users' text only ever becomes text nodes, never HTML.

function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

function styled(className, style, ...children) {
  const node = make("div", { className }, children);
  Object.assign(node.style, style);
  return node;
}

const quiet = (text) => text && make("p", { className: "quiet" }, text);
const small = (text) => text && make("small", {}, text);
const tag = (word, tone = "") => make("span", { className: `tag ${tone}` }, word);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const distinct = (values) => [...new Set(values)];
const naturally = new Intl.Collator("en", { numeric: true }).compare;
const isOnPage = ({ only = "page" }) => only === "page";

// Lets a line break between the parts of an id, and inside a part only if that is long.
const breakable = (text = "") => text.split(/(?<=[/, ])/).flatMap((part) =>
  [part.length > 24 ? part : make("span", { className: "part" }, part), make("wbr")]);

function clear(node) {
  node.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
  node.replaceChildren();
}

// Shows a page of the items at a time. Returns a function that draws the first page again.
function paged(parent, items, size, draw) {
  let first = 0;
  const turn = (label, step) => make("button", { onclick: () => show(first + step) }, label);
  const [back, next, place] = [turn("Previous", -size), turn("Next", size), quiet("1")];
  if (items.length > size) parent.append(make("div", { className: "controls" }, back, next, place));
  const body = parent.appendChild(make("div"));

  function show(start) {
    const page = items.slice((first = start), start + size);
    back.disabled = first === 0;
    next.disabled = first + size >= items.length;
    place.textContent = `${first + 1}–${first + page.length} of ${items.length.toLocaleString("en")}`;
    body.style.minHeight = `${body.offsetHeight}px`; // so that the page does not scroll meanwhile
    clear(body);
    draw(body, page);
    body.style.minHeight = "";
  }
  show(0);
  return () => show(0);
}

// What the reader chose in each list of tabs and each table. It outlasts a change of the filter.
const choices = new Map();

// Draws a button for each item, and under them the chosen item.
function tabs(parent, key, items, draw) {
  const body = make("div");
  const buttons = items.map((item) => make("button", { onclick: () => show(item, true) }, item.title));
  parent.append(make("div", { className: "controls" }, buttons), body);

  function show(item, isChoice) {
    if (isChoice) choices.set(key, item.title);
    buttons.forEach((button, i) => (button.ariaPressed = items[i] === item));
    clear(body);
    draw(body, item);
  }
  show(items.find((item) => item.title === choices.get(key)) || items[0]);
}
