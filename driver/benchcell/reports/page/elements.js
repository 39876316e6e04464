"use strict";
// Helpers that build the page's elements. Users' text only ever becomes text nodes, never HTML.

function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const quiet = (text) => make("p", { className: "quiet" }, text);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const distinct = (values) => [...new Set(values)];

const TONES = {
  good: ["ok", "faster", "fixed"],
  bad: ["wrong", "error", "crashed", "timeout", "oom", "slower", "worse", "broken", "removed"],
  odd: ["fallback", "inconclusive", "failing"],
};
const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) || "";
const tag = (word) => make("span", { className: `tag ${toneOf(word)}` }, word);

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

// The causes of one cell's slow-down, largest first.
const causeList = ({ heading, causes }) =>
  make("div", { className: "causes" }, make("b", {}, heading), make("ol", {}, causes.map((text) => make("li", {}, text))));

function section(parent, title, note) {
  return parent.appendChild(make("section", {}, make("h2", {}, title), note && quiet(note)));
}

// Shows a page of the items at a time, with a filter once there is more than one page.
function paged(parent, items, size, textOf, draw, alwaysFilter = false) {
  let first = 0;
  const filter = make("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  const turn = (label, step) => make("button", { onclick: () => show(first + step) }, label);
  const [back, next, place] = [turn("Previous", -size), turn("Next", size), quiet("")];
  const body = make("div");
  place.style.margin = 0;
  if (items.length > size || alwaysFilter) {
    parent.append(make("div", { className: "controls" }, filter, back, next, place));
  }
  parent.append(body);

  function show(start) {
    const words = filter.value.toLowerCase().split(/\s+/);
    const kept = items.filter((item) => words.every((w) => textOf(item).toLowerCase().includes(w)));
    const page = kept.slice((first = start), start + size);
    back.disabled = first === 0;
    next.disabled = first + size >= kept.length;
    place.textContent = page.length ? `${first + 1}–${first + page.length} of ${kept.length}` : "No match";
    body.querySelectorAll(".js-plotly-plot").forEach(Plotly.purge);
    body.replaceChildren();
    if (page.length) draw(body, page);
  }
  filter.oninput = () => show(0);
  show(0);
  return () => show(0);
}
