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

const quiet = (text) => make("p", { className: "quiet" }, text);
const aside = (text) => text && make("div", { className: "quiet" }, text);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const distinct = (values) => [...new Set(values)];
const naturally = new Intl.Collator("en", { numeric: true }).compare;

// Lets a cell's id break between its parts, and not inside one.
const breakable = (id) => id.split(/(?<=[/,])/).flatMap((part) => [part, make("wbr")]);

// Writes a group's name in full. A line may break between its parts, or inside a long one.
const partsOf = ({ parts }) => parts.map((part) => [" ", part.length > 24 ? breakable(part) : make("span", { className: "part" }, part)]);
const titleOf = (group) => [make("span", { className: "name" }, breakable(group.benchmark)), partsOf(group)];

const TONES = {
  good: ["ok", "faster", "fixed", "better"],
  bad: ["wrong", "error", "crashed", "timeout", "oom", "slower", "worse", "broken", "removed"],
  odd: ["fallback", "inconclusive", "failing", "unchecked", "time not judged"],
};
const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) || "";
const tag = (word, tone = toneOf(word)) => make("span", { className: `tag ${tone}` }, word);

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

function section(parent, title, note) {
  return parent.appendChild(make("section", {}, make("h2", {}, title), note && quiet(note)));
}

function clear(node) {
  node.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
  node.replaceChildren();
}

// Draws the top of a folder's page. `news` are the headline's other parts, each with its tone.
function drawHeader(parent, { title, gap, missing = [], news = [], facts }) {
  const examples = missing.length ? `, such as ${missing.join(", ")}` : "";
  parent.append(make("header", {},
    gap && make("div", { className: "banner", role: "alert" }, make("b", {}, capitalised(gap)), `${examples}.`),
    make("h1", {}, title),
    news.length > 0 && make("div", { className: "news" }, news.map(({ text, tone }) => tag(text, tone))),
    facts.filter(Boolean).map(quiet)));
}

// Shows a page of the items at a time. With `textOf`, a list of several pages has its own filter.
// Returns a function that draws the first page again.
function paged(parent, items, size, textOf, draw) {
  let first = 0;
  const filter = make("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  const turn = (label, step) => make("button", { onclick: () => show(first + step) }, label);
  const [back, next, place] = [turn("Previous", -size), turn("Next", size), quiet("")];
  const body = make("div");
  if (items.length > size) parent.append(make("div", { className: "controls" }, textOf && filter, back, next, place));
  parent.append(body);

  function show(start) {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const kept = items.filter((item) => words.every((w) => textOf(item).toLowerCase().includes(w)));
    const page = kept.slice((first = start), start + size);
    back.disabled = first === 0;
    next.disabled = first + size >= kept.length;
    place.textContent = page.length ? `${first + 1}–${first + page.length} of ${kept.length.toLocaleString("en")}` : "No match";
    clear(body);
    if (page.length) draw(body, page);
  }
  filter.oninput = () => show(0);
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
