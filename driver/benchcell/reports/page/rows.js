// Charts with a row for each value. They are tables, so a label wraps and is never cut.
//
// A scale has `place(value)`, from 0 at the left to 1 at the right, its `ticks` as [value, text],
// and the `origin` from which bars start and that gets a dark line.

function scaleOver(values, stretch, margin) {
  const ends = values.map(stretch);
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const room = margin * (high - low);
  return (value) => Math.min(1, Math.max(0, (stretch(value) - low + room) / (high - low + 2 * room)));
}

function linearScale(values, unit) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values) || 1];
  const ticks = linearTicks(low, high, 4).map((value) => [value, tickText(value, unit)]);
  return { place: scaleOver([low, high], (value) => value, 0.01), ticks, origin: 0 };
}

function logScale(values, textOf, origin) {
  const [low, high] = [Math.min(...values) / 1.05, Math.max(...values) * 1.05];
  return { place: scaleOver([low, high], Math.log, 0.02), ticks: logTicks(low, high, 6).map((value) => [value, textOf(value)]), origin };
}

// A scale for changes in time. It is even near no change and compressed far from it, so that one
// cell at +800% leaves room to read those at +5%.
function changeScale(ratios) {
  const [low, high] = [Math.min(1 / 1.06, ...ratios), Math.max(1.06, ...ratios)];
  const place = scaleOver([low, high], (ratio) => Math.asinh(Math.log(ratio) / 0.08), 0.04);
  const ticks = [];
  for (const ratio of [1, 2, 0.5, 10, 0.1, 1.2, 0.8, 1.05, 0.95, 1.5, 1.1, 0.9, 5, 100, 1.02, 0.98]) {
    const isClear = ticks.every(([other]) => Math.abs(place(other) - place(ratio)) > 0.11);
    const percent = Math.round((ratio - 1) * 100);
    const text = ratio >= 2 ? `${ratio}x` : percent ? `${percent > 0 ? "+" : ""}${percent}%` : "0";
    if (ratio >= low && ratio <= high && isClear) ticks.push([ratio, text]);
  }
  return { place, ticks, origin: 1 };
}

function removeOverlaps(labels) {
  const kept = [];
  for (const [node, box] of [...labels].map((one) => [one, one.getBoundingClientRect()])) {
    if (kept.some((other) => box.left < other.right + 6 && other.left < box.right + 6)) node.remove();
    else kept.push(box);
  }
}

// Draws blocks of rows. A block is { title, rows }. A row has a `name` if its block has several,
// a `colour`, a `text`, and any of `dot`, `bar`, `interval` and `bounds`, which are on the scale.
function rowChart(parent, blocks, scale) {
  const left = (value) => ({ left: `${100 * scale.place(value)}%` });
  const span = (a, b) => ({ ...left(Math.min(a, b)), width: `${100 * Math.abs(scale.place(b) - scale.place(a))}%` });
  const hasNames = blocks.some((block) => block.rows.some((row) => row.name));
  const track = ({ colour: background, dot = null, bar = null, interval, bounds = [] }) => make("td", { className: "track" },
    scale.ticks.map(([value]) => styled("rule", left(value))),
    scale.origin !== undefined && styled("rule origin", left(scale.origin)),
    bounds.map((value) => styled("rule bound", left(value))),
    bar !== null && styled("bar", { ...span(scale.origin, bar), background }),
    interval && styled("interval", { ...span(...interval), background }),
    dot !== null && styled("dot", { ...left(dot), background }));
  const axis = make("tr", {}, make("td", { colSpan: hasNames ? 2 : 1 }),
    make("td", { className: "track" }, scale.ticks.map(([value, text]) => styled("tick", left(value), text))), make("td"));
  const body = ({ title, rows }) => make("tbody", {}, rows.map((row, i) => make("tr", {},
    i === 0 && make("th", { rowSpan: rows.length, scope: "rowgroup" }, title),
    hasNames && make("td", { className: "series" }, make("div", {}, row.name)),
    track(row),
    make("td", { className: "value" }, make("div", {}, row.text)))));
  parent.append(make("table", { className: "rows" }, make("thead", {}, axis), blocks.map(body)));
  removeOverlaps(axis.querySelectorAll(".tick"));
}

const withRemark = (text, remark) => [text, remark && make("span", { className: "quiet" }, ` (${remark})`)];
