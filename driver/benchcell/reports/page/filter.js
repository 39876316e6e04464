// The page's one filter. It works on items that have an `id`, and `axes` such as { mode: "eval" }.
// An axis may hold a list of values. The filter is kept in the address, so that a link can share it.

const SHAPE_MENUS = 4; // more shape keys than this get menus only once a benchmark is chosen
const valuesOn = (item, axis) => (Object.hasOwn(item.axes, axis) ? [item.axes[axis]].flat() : []);
const lowered = (texts) => texts.map((text) => text.toLowerCase());

// `batch=1` and `fuser=jit,inductor` match whole values. So does a word that is some axis's value.
// Any other word may be anywhere in the id or in a value.
function wordMatcher(word, items, axes) {
  const [, name, wanted] = word.match(/^([^=]+)=(.+)$/) || [];
  const axis = axes.find((other) => other.toLowerCase() === name);
  const allValues = (item) => lowered(Object.values(item.axes).flat());
  const exact = axis
    ? (item) => lowered(valuesOn(item, axis)).some((value) => value === wanted || wanted.split(",").includes(value))
    : (item) => allValues(item).includes(word) || item.id.toLowerCase() === word;
  if (items.some(exact)) return exact;
  if (axis && !/[,/].*=|\//.test(wanted)) return exact;
  return (item) => [item.id.toLowerCase(), ...allValues(item)].some((text) => text.includes(word));
}

// Draws the filter, and calls `draw` with an empty element and the matching items at each change.
function filtered(parent, items, shapeKeys, draw) {
  const named = distinct(items.flatMap((item) => Object.keys(item.axes)));
  const axes = distinct(["benchmark", ...shapeKeys, ...named]);
  const saved = new URLSearchParams(location.hash.slice(1));
  const chosen = new Map(axes.filter((axis) => saved.has(`by.${axis}`)).map((axis) => [axis, saved.get(`by.${axis}`)]));
  const search = make("input", { type: "search", ariaLabel: "Filter", placeholder: "Filter, as in fuser=jit", value: saved.get("text") || "" });
  const reset = make("button", { onclick: () => { chosen.clear(); search.value = ""; show(); } }, "Clear");
  const [menus, place, body] = [make("span"), quiet(""), make("div")];
  if (items.length > 1) parent.append(make("div", { className: "controls filter" }, menus, search, reset, place));
  parent.append(body);

  function menu(axis, among) {
    const values = distinct([...among.flatMap((item) => valuesOn(item, axis)), ...(chosen.has(axis) ? [chosen.get(axis)] : [])]);
    const varies = values.length > 1 || (axis === "warning" && values.length > 0);
    if (!varies && !chosen.has(axis)) return null;
    if (shapeKeys.includes(axis)) values.sort((a, b) => a - b || naturally(a, b));
    const options = values.map((value) => make("option", { value, selected: chosen.get(axis) === value }, `${axis}: ${value}`));
    const select = make("select", { ariaLabel: axis, className: chosen.has(axis) ? "chosen" : "" }, make("option", { value: "" }, `${axis}: any`), options);
    select.onchange = () => {
      if (select.selectedIndex) chosen.set(axis, select.value);
      else chosen.delete(axis);
      show();
      [...menus.children].find((other) => other.ariaLabel === axis)?.focus();
    };
    return select;
  }

  function drawMenus() {
    const ofBenchmark = items.filter((item) => !chosen.has("benchmark") || item.axes.benchmark === chosen.get("benchmark"));
    const all = axes.map((axis) => menu(axis, shapeKeys.includes(axis) ? ofBenchmark : items)).filter(Boolean);
    const ofShapes = all.filter((select) => shapeKeys.includes(select.ariaLabel) && !chosen.has(select.ariaLabel));
    const isCrowded = ofShapes.length > SHAPE_MENUS && distinct(ofBenchmark.map((item) => item.axes.benchmark)).length > 1;
    menus.replaceChildren(...all.filter((select) => !(isCrowded && ofShapes.includes(select))));
  }

  function show() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matchers = [
      ...[...chosen].map(([axis, value]) => (item) => valuesOn(item, axis).includes(value)),
      ...words.map((word) => wordMatcher(word, items, axes)),
    ];
    const kept = items.filter((item) => matchers.every((matches) => matches(item)));
    drawMenus();
    reset.hidden = !matchers.length;
    place.textContent = matchers.length ? `${kept.length.toLocaleString("en")} of ${count(items.length, "cell")}` : "";
    remember([...[...chosen].map(([axis, value]) => [`by.${axis}`, value]), ["text", search.value]]);
    clear(body);
    if (kept.length) draw(body, kept);
    else if (items.length) section(body, "No cell matches the filter");
  }

  let typing;
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(show, 120);
  };
  show();
}

// Puts the filter into the address, beside the chosen folder.
function remember(entries, folder = new URLSearchParams(location.hash.slice(1)).get("folder")) {
  const text = new URLSearchParams([["folder", folder], ...entries].filter(([, value]) => value)).toString();
  // A page that is embedded in another may not change its address.
  if (text !== location.hash.slice(1) && window === window.top) window.history.replaceState(null, "", `#${text}`);
}
