// The small charts of time against shape.

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x", "star", "pentagon", "hourglass", "bowtie", "hexagram"];
const LEGEND_MARKS = "○□◇△▽✚✕☆⬠⧖⋈✡";
const SHAPE_VIEWS = [
  { title: "Time of a call", field: "time_s", textOf: (time) => tickText(time, "s") },
  { title: "Speed-up", field: "speedup", textOf: (speedup) => `${rounded(speedup)}x`, level: 1 },
];
const MOST_CATEGORIES = 6; // in one chart

const shapeValue = (group, key) => group.shape[key] ?? "default";

// Splits the groups into charts. Each has a `title`, the shape `keys` along its x axis, and `groups`.
function sweepsOf(groups) {
  return [...groupBy(groups, (group) => JSON.stringify([group.benchmark, group.settings])).values()].flatMap((alike) => {
    const { benchmark, settings } = alike[0];
    const variety = (key) => distinct(alike.map((group) => shapeValue(group, key))).length;
    const varied = distinct(alike.flatMap((group) => Object.keys(group.shape))).filter((key) => variety(key) > 1);
    const sizes = varied.filter((key) => alike.every((group) => Number(group.shape[key]) > 0));
    const [size] = sizes.sort((a, b) => variety(b) - variety(a));
    const others = (group) => varied.filter((key) => key !== size).map((key) => `${key}=${shapeValue(group, key)}`);
    const lines = [...groupBy(alike, (group) => JSON.stringify(others(group))).values()];
    if (size && lines.every((line) => line.length > 1)) {
      return lines.map((line) => ({
        title: { benchmark, parts: [...others(line[0]), ...settings] }, keys: [size], isNumeric: true,
        groups: line.sort((a, b) => a.shape[size] - b.shape[size]),
      }));
    }
    const charts = varied.length ? Math.ceil(alike.length / MOST_CATEGORIES) : 0;
    const each = Math.ceil(alike.length / charts);
    return Array.from({ length: charts }, (_, i) => ({
      title: { benchmark, parts: [...settings, ...(charts > 1 ? [`(${i + 1} of ${charts})`] : [])] },
      keys: varied, groups: alike.slice(i * each, (i + 1) * each),
    }));
  });
}

// Takes as many of the sizes as there is room to label.
function sizeTicks(groups, key, width) {
  const place = scaleOver(groups.map((group) => Number(group.shape[key])), Math.log, 0);
  const kept = [];
  for (const { shape: { [key]: text } } of groups) {
    const last = kept.at(-1);
    if (!last || (place(text) - place(last)) * width > 4 * (text.length + last.length) + 10) kept.push(text);
  }
  return { type: "log", tickvals: kept.map(Number), ticktext: kept.map(label), tickangle: 0 };
}

function drawSweep(box, { keys, isNumeric, groups }, fusers, { field, textOf, level }) {
  const valueOf = (group, fuser) => group.cells.find((cell) => cell.fuser === fuser && cell.status === "ok")?.values[field] ?? null;
  const shown = fusers.filter((fuser) => groups.some((group) => valueOf(group, fuser)));
  if (!shown.length) return box.append(quiet("No cell has this figure."));
  const traces = shown.map((fuser, k) => ({
    name: label(fuser), mode: isNumeric ? "lines+markers" : "markers", line: { width: 1.5 },
    // Named shapes put their marks side by side, and open marks let one show through another.
    x: groups.map((group, i) => (isNumeric ? Number(group.shape[keys[0]]) : i + (0.6 * (k + 0.5)) / shown.length - 0.3)),
    y: groups.map((group) => valueOf(group, fuser)),
    marker: { color: colourOf(fusers, fuser), size: 8, symbol: `${SYMBOLS[fusers.indexOf(fuser) % SYMBOLS.length]}-open`, line: { width: 1.5 } },
    hoverinfo: "text",
    hovertext: groups.map((group) => label(`${fuser}, ${keys.map((key) => `${key}=${shapeValue(group, key)}`).join(" ")}: ${textOf(valueOf(group, fuser) || 0)}`)),
  }));
  const values = [level, ...traces.flatMap((trace) => trace.y)].filter(Boolean);
  const room = Math.max(1.08, (Math.max(...values) / Math.min(...values)) ** 0.06);
  const [low, high] = [Math.min(...values) / room, Math.max(...values) * room];
  const ticks = logTicks(low, high, 7);
  const xaxis = isNumeric ? sizeTicks(groups, keys[0], box.clientWidth - 110) : {
    tickvals: groups.map((_, i) => i), range: [-0.5, groups.length - 0.5], showgrid: false,
    ticktext: groups.map((group) => keys.map((key) => label(shapeValue(group, key))).join("<br>")),
  };
  plot(box, traces, {
    height: 270 + 14 * keys.length, showlegend: false, margin: { l: 10, r: 20, t: 8, b: 10 },
    xaxis: { ...xaxis, title: { text: label(keys.join(", ")), standoff: 6, font: { size: 12 } } },
    yaxis: { type: "log", range: [Math.log10(low), Math.log10(high)], tickvals: ticks, ticktext: ticks.map(textOf) },
    shapes: level ? [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: level, y1: level, line: { color: "#1c2430", width: 1 }, layer: "below" }] : [],
  });
}

function drawSweeps(parent, sweeps, fusers, view) {
  paged(parent, sweeps, 4, null, (body, page) => {
    const drawn = page.flatMap((sweep) => sweep.groups).flatMap((group) => group.cells).filter((cell) => cell.status === "ok" && cell.values[view.field]);
    const key = (fuser) => styled("name", { color: colourOf(fusers, fuser), marginRight: "10px", fontSize: "13.5px" },
      `${LEGEND_MARKS[fusers.indexOf(fuser) % LEGEND_MARKS.length]} ${fuser}`);
    body.append(make("div", { className: "controls" }, fusers.filter((fuser) => drawn.some((cell) => cell.fuser === fuser)).map(key)));
    const grid = body.appendChild(make("div", { className: "multiples" }));
    const boxes = page.map(({ title }) => grid.appendChild(make("div", {}, make("p", {}, titleOf(title)))));
    page.forEach((sweep, i) => drawSweep(boxes[i], sweep, fusers, view));
  });
}

function timeByShape(parent, groups, fusers) {
  const sweeps = sweepsOf(groups);
  const views = SHAPE_VIEWS.filter(({ field }) => groups.some((group) => group.cells.some((cell) => cell.values[field])));
  if (!sweeps.length || !views.length) return;
  const holder = section(parent, "Time against shape", "A cell that is not ok leaves a gap.");
  tabs(holder, "shapes", views, (body, view) => drawSweeps(body, sweeps, fusers, view));
}
