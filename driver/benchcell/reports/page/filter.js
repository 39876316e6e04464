// The page's one filter. It works on cells that have an `id`, and `axes` such as { mode: ["eval"] }.
// It is kept in the address, so that a link can share it.

const SHAPE_MENUS = 4; // more shape keys than this get menus only once a benchmark is chosen
const valuesOn = (cell, axis) => (Object.hasOwn(cell.axes, axis) ? cell.axes[axis] : []);
const lowered = (texts) => texts.map((text) => text.toLowerCase());
const address = () => new URLSearchParams(location.hash.slice(1));

// `batch=1` and `fuser=jit,inductor` match whole values. So does a word that is an id or a value.
// Each part of a piece of an id, such as `batch=1,seq=32`, must match. Other words may be anywhere.
function wordMatcher(word, cells, axes) {
  const texts = (cell) => lowered([cell.id, ...Object.values(cell.axes).flat()]);
  if (cells.some((cell) => texts(cell).includes(word))) return (cell) => texts(cell).includes(word);
  const [, name, wanted] = word.match(/^([^=]+)=(.+)$/) || [];
  const axis = axes.find((other) => other.toLowerCase() === name);
  const hasValue = (cell) => lowered(valuesOn(cell, axis)).some((value) => value === wanted || wanted.split(",").includes(value));
  const parts = word.split(/\/|,(?=[^,=]+=)/).filter((part) => part && part !== "-");
  if (name && parts[0] !== word && !cells.some((cell) => lowered(valuesOn(cell, axis)).includes(wanted))) {
    const matchers = parts.map((part) => wordMatcher(part, cells, axes));
    return (cell) => matchers.every((matches) => matches(cell));
  }
  if (axis) return (cell) => hasValue(cell) || cell.id.toLowerCase().split(/[/,]/).includes(word);
  return (cell) => texts(cell).some((text) => text.includes(word));
}

// Redraws `body`, and keeps the section that the reader is at in its place on the screen.
function keepingTheView(body, redraw) {
  const headings = () => [...body.querySelectorAll(":scope > section > h2")];
  const top = (node) => node.getBoundingClientRect().top;
  const anchor = top(body) < 0 && headings().findLast((heading) => top(heading) < innerHeight / 2);
  const [before, bodyTop] = [anchor && top(anchor), top(body)];
  body.style.minHeight = `${body.offsetHeight}px`;
  redraw();
  const again = anchor && headings().find((heading) => heading.textContent === anchor.textContent);
  if (again) scrollBy(0, top(again) - Math.max(before, 200 - again.parentNode.offsetHeight));
  else if (bodyTop < 0) scrollBy(0, Math.min(0, (body.lastChild?.getBoundingClientRect().bottom ?? top(body)) - innerHeight));
  body.style.minHeight = `${Math.max(0, innerHeight - top(body))}px`;
}

// Draws the filter, and calls `draw` with an empty element and the matching ids at each change.
function filtered(parent, cells, shapeKeys, draw) {
  const named = distinct(cells.flatMap((cell) => Object.keys(cell.axes)));
  const axes = distinct(["benchmark", ...shapeKeys, ...named]);
  const chosen = new Map(axes.filter((axis) => address().has(`by.${axis}`)).map((axis) => [axis, address().get(`by.${axis}`)]));
  const search = make("input", { type: "search", ariaLabel: "Filter", placeholder: "Filter, as in fuser=jit", value: address().get("text") || "" });
  const reset = make("button", { onclick: () => { chosen.clear(); search.value = ""; show(); } }, "Clear");
  const [menus, place, body] = [make("span"), quiet(" "), make("div", { className: "filtered" })];
  if (cells.length > 1) parent.append(make("div", { className: "controls filter" }, menus, search, reset, place));
  parent.append(body);

  function menu(axis, among) {
    const values = distinct([...among.flatMap((cell) => valuesOn(cell, axis)), ...(chosen.has(axis) ? [chosen.get(axis)] : [])]);
    const varies = values.length > 1 || (axis === "warning" && values.length > 0);
    if (!varies && !chosen.has(axis)) return null;
    if (shapeKeys.includes(axis)) values.sort((a, b) => a - b || naturally(a, b));
    const options = values.map((value) => make("option", { value, selected: chosen.get(axis) === value }, `${axis}: ${value}`));
    const select = make("select", { ariaLabel: axis, className: chosen.has(axis) ? "chosen" : "" }, make("option", { value: "" }, `${axis}: any`), options);
    select.onchange = () => {
      if (select.selectedIndex) chosen.set(axis, select.value);
      else chosen.delete(axis);
      show();
      [...menus.children].find((other) => other.ariaLabel === axis)?.focus({ preventScroll: true });
    };
    return select;
  }

  function drawMenus() {
    const ofBenchmark = cells.filter((cell) => !chosen.has("benchmark") || valuesOn(cell, "benchmark").includes(chosen.get("benchmark")));
    const all = axes.map((axis) => menu(axis, shapeKeys.includes(axis) ? ofBenchmark : cells)).filter(Boolean);
    const ofShapes = all.filter((select) => shapeKeys.includes(select.ariaLabel) && !chosen.has(select.ariaLabel));
    const isCrowded = ofShapes.length > SHAPE_MENUS && distinct(ofBenchmark.flatMap((cell) => valuesOn(cell, "benchmark"))).length > 1;
    menus.replaceChildren(...all.filter((select) => !(isCrowded && ofShapes.includes(select))));
  }

  function show() {
    const matchers = [
      ...[...chosen].map(([axis, value]) => (cell) => valuesOn(cell, axis).includes(value)),
      ...search.value.toLowerCase().split(/\s+/).filter(Boolean).map((word) => wordMatcher(word, cells, axes)),
    ];
    const kept = cells.filter((cell) => matchers.every((matches) => matches(cell)));
    drawMenus();
    reset.hidden = !matchers.length;
    place.textContent = matchers.length ? `${kept.length.toLocaleString("en")} of ${count(cells.length, "cell")}` : "";
    remember([...[...chosen].map(([axis, value]) => [`by.${axis}`, value]), ["text", search.value]]);
    keepingTheView(body, () => {
      clear(body);
      if (kept.length || !cells.length) draw(body, new Set(kept.map((cell) => cell.id)));
      else body.append(make("section", {}, make("h2", {}, "No cell matches the filter")));
    });
  }

  let typing;
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(show, 120);
  };
  show();
}

// Puts the filter into the address, beside the chosen document.
function remember(entries, folder = address().get("folder")) {
  const text = new URLSearchParams([["folder", folder], ...entries].filter(([, value]) => value)).toString();
  // A page that is embedded in another may not change its address.
  if (text !== location.hash.slice(1) && window === window.top) window.history.replaceState(null, "", `#${text}`);
}
