// Colours, scales, and the two kinds of chart: rows of bars, and Plotly's plots.

const PALETTE = ["#6b7686", "#2a6fdb", "#e08214", "#1b9e77", "#c23b8f", "#7b52c7", "#8a5a1c", "#12b4d0", "#d62f23", "#9aad12", "#16305e", "#f08fb4"];
const TONE_COLOURS = { bad: "#c62f23", good: "#1b9e77", odd: "#e08214", "": "#4b5563" };
const SYMBOLS = { circle: "●", square: "■", diamond: "◆", "triangle-up": "▲", "triangle-down": "▼", star: "★", pentagon: "⬟" };
const LETTER_WIDTH = 7.8; // in pixels
const NAMES = []; // each name keeps its colour and its symbol all through the page

const placeOf = (name) => (NAMES.includes(name) ? NAMES.indexOf(name) : NAMES.push(name) - 1);
const symbolOf = ({ name }) => Object.keys(SYMBOLS)[name ? placeOf(name) % Object.keys(SYMBOLS).length : 0];

// Beyond the palette, each further hue is a golden angle from the last, so that none repeats.
function colourOf({ name, tone }) {
  if (tone !== undefined) return TONE_COLOURS[tone];
  const i = name ? placeOf(name) : 1;
  return PALETTE[i] || `hsl(${Math.round(i * 137.508) % 360}, 55%, ${i % 2 ? 32 : 52}%)`;
}

const rounded = (value) => Number(value.toPrecision(3));
const ratioText = (ratio) => `${ratio >= 0.1 && ratio < 10 ? ratio.toFixed(2) : rounded(ratio)}x`;

// Writes an axis's tick, as in `50 us`, `2 GB`, `1.5x` or `+5%`.
function tickText(value, unit) {
  if (unit === "%") return value === 1 ? "0" : `${value > 1 ? "+" : ""}${rounded(100 * value - 100).toLocaleString("en")}%`;
  if (unit === "x" || !unit || !value) return `${rounded(value)}${value ? unit : ""}`;
  const prefixes = { s: [[1, ""], [1e-3, "m"], [1e-6, "u"], [1e-9, "n"]], dB: [[1, ""]] }[unit] ||
    [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""]];
  const [size, prefix] = prefixes.find(([least]) => rounded(Math.abs(value)) >= least) || prefixes.at(-1);
  return `${rounded(value / size)} ${prefix}${unit}`;
}

// Returns round values from `low` to `high`, evenly spaced.
function linearTicks(low, high, most = 5) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map((n) => n * power).find((size) => (high - low) / size <= most);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => Number(((first + i) * step).toPrecision(9)));
}

// The same for a logarithmic axis. Plotly's own ticks there would write 50 as "5".
function logTicks(low, high, most = 6) {
  if (high / low < 2.5) return linearTicks(low, high, most - 1);
  const decades = Array.from({ length: 30 }, (_, i) => i - 12);
  const within = (steps, every) => decades.filter((n) => n % every === 0)
    .flatMap((n) => steps.map((step) => Number(`${step}e${n}`))).filter((value) => value >= low && value <= high);
  return [within([1, 1.5, 2, 3, 5, 7], 1), within([1, 2, 5], 1), within([1, 3], 1), within([1], 1), within([1], 2)].find((ticks) => ticks.length <= most) || within([1], 3);
}

// Returns a function that places a value between 0 at `low` and 1 at `high`.
const placer = (low, high, stretch) => (value) => (stretch(value) - stretch(low)) / (stretch(high) - stretch(low));

// Of some labels, each with a place in pixels and a text, keeps the earlier where two would overlap.
function spaced(labels, placeOfLabel, textOf) {
  const half = (one) => (LETTER_WIDTH * Math.max(...textOf(one).split("\n").map((line) => Math.min(line.length, 20)))) / 2 + 4;
  const isClear = (one, other) => Math.abs(placeOfLabel(one) - placeOfLabel(other)) > half(one) + half(other);
  return labels.reduce((kept, one) => (kept.every((other) => isClear(one, other)) ? [...kept, one] : kept), []);
}

// One very wide interval runs off a chart, instead of flattening the rest.
const extentOf = (value, interval) => (interval ? [value, Math.max(interval[0], value / 1.5), Math.min(interval[1], value * 2)] : [value]);

// The scale of changes is even near zero and compressed far from it, so that one cell at +800%
// leaves room to read those at +5%.
function barScale(bars, unit, isLog) {
  const origin = !isLog ? 0 : "x%".includes(unit) ? 1 : undefined;
  const values = [origin, ...bars.flatMap((bar) => [...extentOf(bar.value, bar.interval), ...(bar.bounds || [])])].filter(Number.isFinite);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  if (!isLog) return { place: placer(low, high || 1, (value) => value), ticks: linearTicks(low, high || 1, 4), origin };
  const [least, most] = [low / 1.05, high * 1.05];
  if (unit !== "%") return { place: placer(least, most, Math.log), ticks: logTicks(least, most), origin };
  const ticks = [1, 2, 0.5, 11, 0.1, 1.2, 0.8, 1.05, 0.95, 1.5, 1.1, 0.9, 6, 101, 1.02, 0.98].filter((ratio) => ratio >= least && ratio <= most);
  return { place: placer(least, most, (ratio) => Math.asinh(Math.log(ratio) / 0.08)), ticks, origin };
}

// It is drawn with plain elements, so that a label wraps and is never cut.
function drawBarChart(parent, { bars, unit, is_log: isLog = true }) {
  paged(parent, bars, 32, (body, page) => {
    const scale = barScale(page, unit, isLog);
    const at = (value) => 2 + 96 * Math.min(1, Math.max(0, scale.place(value)));
    const left = (value) => ({ left: `${at(value)}%` });
    const span = (a, b) => ({ ...left(Math.min(a, b)), width: `${Math.abs(at(b) - at(a))}%` });
    const axis = make("div", { className: "track axis" });
    const rows = page.map((bar, i) => {
      const [background, { value, interval, bounds = [] }] = [colourOf(bar), bar];
      const isFirst = bar.group !== page[i - 1]?.group;
      return make("div", { className: `row${isFirst ? " first" : ""}` },
        styled("group", {}, isFirst && breakable(bar.group)), styled("series", {}, breakable(bar.name)),
        styled("track", {}, [scale.origin].filter(Number.isFinite).map((x) => styled("rule origin", left(x))),
          bounds.map((x) => styled("rule bound", left(x))),
          interval && styled("interval", { ...span(...interval), background }),
          value !== null && (isLog ? styled("dot", { ...left(value), background }) : styled("bar", { ...span(0, value), background }))),
        styled("value", {}, bar.tag && [tag(bar.tag, bar.tone), " "], bar.text, bar.remark && make("span", { className: "quiet" }, ` (${bar.remark})`)));
    });
    body.append(make("div", { className: "bars" }, axis, rows));
    const ticks = spaced(scale.ticks, (x) => (at(x) * axis.clientWidth) / 100, (x) => tickText(x, unit));
    axis.append(...ticks.map((x) => styled("tick", left(x), tickText(x, unit))));
    body.querySelectorAll(".row .track").forEach((track) => track.prepend(...ticks.map((x) => styled("rule", left(x)))));
  });
}

// Escapes a label, because Plotly interprets some HTML tags in it, including links.
const label = (text, most = 90) => text.split("\n")
  .map((line) => (line.length > most ? `${line.slice(0, most / 2 - 1)}…${line.slice(-most / 2)}` : line))
  .map((line) => line.replaceAll("&", "&amp;").replaceAll("<", "&lt;")).join("<br>");

// Returns an axis for Plotly, and a function that places a value along it, from 0 to 1.
function axisOver({ unit = "", ticks = [], title = "", least_room: leastRoom = 0.02 }, values, pixels) {
  const all = [...values, ...ticks.map(([value]) => value)];
  const [least, most] = [Math.min(...all), Math.max(...all)];
  const room = Math.max(1 + leastRoom, (most / least) ** 0.1);
  const [low, high] = unit ? [least / room, most * room] : [least - 0.6, most + 0.6];
  const place = placer(low, high, unit ? Math.log : Number);
  const round = () => (unit ? logTicks(low, high) : linearTicks(low, high, 6).filter(Number.isInteger));
  const wanted = ticks.length ? ticks.toReversed() : round().map((value) => [value, tickText(value, unit)]);
  const kept = pixels ? spaced(wanted, ([value]) => place(value) * pixels, ([, text]) => text) : wanted;
  const layout = {
    type: unit ? "log" : "linear", range: unit ? [low, high].map(Math.log10) : [low, high], title: { text: label(title), standoff: 6 },
    tickvals: kept.map(([value]) => value), ticktext: kept.map(([, text]) => label(text, 20)), tickangle: 0,
    gridcolor: "#edf0f3", zeroline: false, automargin: true, ticklabelstandoff: 4,
  };
  return [layout, place];
}

// A point is [x, y, text, interval, cell, is faint]. One without a y is a cross under the plot.
function plotlyTraces(trace, x) {
  const { points, style = "dots" } = trace;
  const color = colourOf(trace);
  const tick = (place) => (x.unit || trace.name ? "" : x.ticks?.find(([value]) => value === place)?.[1] || "");
  const common = (own) => ({ x: own.map(([place]) => place), hoverinfo: "text", hovertext: own.map(([place, , text]) => text && label(`${text}\n${tick(place)}`.trim())) });
  const reach = (end) => points.map(([, y, , interval]) => (interval ? Math.abs(interval[end] - y) : 0));
  const lacking = points.filter(([, y, text]) => y === null && text);
  return [{
    ...common(points), y: points.map(([, y]) => y), mode: { dots: "markers", "dots and line": "lines+markers" }[style] || "lines",
    marker: { color, size: 8, symbol: symbolOf(trace), opacity: points.map((point) => (point[5] || !point[2] ? 0.35 : 0.9)) },
    line: { color, width: 1.3, dash: style === "dotted" ? "dot" : "solid" },
    error_y: { visible: points.some((point) => point[3]), array: reach(1), arrayminus: reach(0), symmetric: false, thickness: 1, width: 0, color },
  }, {
    ...common(lacking), y: lacking.map(() => 0.04), yaxis: "y2", mode: "markers", marker: { symbol: "x", size: 8, color: trace.name ? color : TONE_COLOURS.odd },
  }].filter(({ x: places }) => places.length);
}

function drawPlot(box, { x, y, traces, spans = [], levels = [] }) {
  const points = traces.flatMap((trace) => trace.points);
  const heights = points.filter(([, value]) => value !== null).flatMap(([, value, , interval]) => extentOf(value, interval));
  const pixels = box.clientWidth - 110;
  const [xaxis, place] = axisOver(x, points.map(([value]) => value), pixels);
  const [yaxis] = axisOver(y, [...heights, ...levels.map(([level]) => level)]);
  const middle = ({ start, end }) => (start + end) / 2;
  const band = ({ start: x0, end: x1, tone }) => ({
    x0, x1, y0: 0, y1: 1, yref: "paper", layer: "below",
    ...(x0 === x1 ? { type: "line", line: { color: TONE_COLOURS[tone], width: 1, dash: "dot" } } : { type: "rect", fillcolor: TONE_COLOURS[tone], opacity: 0.08, line: { width: 0 } }),
  });
  const level = ([y0, tone]) => ({ type: "line", xref: "paper", x0: 0, x1: 1, y0, y1: y0, layer: "below", line: { color: TONE_COLOURS[tone], width: 1, dash: tone ? "dot" : "solid" } });
  const note = (span) => ({ x: middle(span), y: 1, yref: "paper", yanchor: "bottom", showarrow: false, text: label(span.text), font: { color: TONE_COLOURS[span.tone] } });
  const mark = (trace) => (trace.points.every(([, value]) => value === null) ? "✖" : trace.style === "dotted" ? "┄" : SYMBOLS[symbolOf(trace)]);
  const key = (trace) => styled("name", { color: colourOf(trace) }, `${mark(trace)} ${trace.name}`);
  box.append(make("div", { className: "legend" }, traces.filter((trace) => trace.name).map(key)));
  const hasCrosses = points.some(([, value, text]) => value === null && text);
  Plotly.newPlot(box.appendChild(make("div")), traces.flatMap((trace) => plotlyTraces(trace, x)), {
    font: { family: "system-ui, sans-serif", size: 12, color: "#1c2430" }, height: 280, margin: { l: 10, r: 36, t: 22, b: 10 },
    showlegend: false, hovermode: "closest", xaxis: { ...xaxis, showgrid: Boolean(x.unit), ticks: "outside", anchor: "free", position: 0 },
    yaxis: { ...yaxis, domain: [hasCrosses ? 0.1 : 0, 1] }, yaxis2: { domain: [0, 0.1], range: [0, 0.08], visible: false, fixedrange: true },
    shapes: [...spans.map(band), ...levels.map(level)],
    annotations: spaced(spans.toReversed(), (span) => place(middle(span)) * pixels, (span) => span.text).map(note),
  }, { displayModeBar: false });
}

// Adds every box before any plot is drawn, so that each plot gets its final width.
function drawPlots(parent, { plots }) {
  paged(parent, plots, 6, (body, page) => {
    const boxes = page.map(({ title }) => make("div", {}, title && make("h3", {}, breakable(title))));
    body.append(make("div", { className: "multiples" }, boxes));
    page.forEach((plot, i) => drawPlot(boxes[i], plot));
  });
}
