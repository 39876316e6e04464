// The history of several nights: its changes, its gaps, and a chart for each cell.

const HISTORY_COLOURS = { point: "#2a6fdb", advice: "#6b7686", fit: "#1c2430", worse: "#c62f23", better: "#1b9e77", gap: "#e08214" };
const HISTORY_AXES = {
  ratio: { tickformat: "+.1~%" },
  count: { tickformat: "d", rangemode: "tozero" },
  "speed-up": { ticksuffix: "x" },
  time: { tickformat: "~s", ticksuffix: "s" },
  memory: { tickformat: "~s", ticksuffix: "B" },
};
const AXIS_MARGINS = 110; // pixels of a chart's width
const LETTER_WIDTH = 7.2;

function drawHistory(parent, history) {
  parent.append(make("h1", {}, history.title), ...history.notes.map(quiet));
  for (const { heading, changes } of history.groups) {
    const textOf = (change) => `${change.cell} ${change.size} ${change.when} ${change.commits}`;
    paged(section(parent, heading), changes, 10, textOf, (body, page) => body.append(...page.map(historyChange)));
  }
  if (history.gaps.length) {
    paged(section(parent, "Gaps"), history.gaps, 10, (gap) => `${gap.text} ${gap.cells.join(" ")}`,
      (body, page) => body.append(...page.map(historyGap)));
  }
  drawCellHistories(parent, history);
  if (history.overall.length) drawOverallHistory(parent, history);
  const titles = history.isPaired ? ["date", "commit", "base", "cells", "folder"] : ["date", "commit", "cells", "folder"];
  const row = (kind, texts) => make("tr", {}, texts.map((text) => make(kind, { style: "text-align: left; min-width: 0" }, text)));
  paged(section(parent, history.isPaired ? "Nights" : "Runs"), history.nights.toReversed(), 10, (night) => Object.values(night).join(" "),
    (body, page) => body.append(make("table", {}, row("th", titles), page.map((night) => row("td", titles.map((title) => night[title]))))));
}

// Wraps between words, and not at the dashes of an option.
const commandBlock = (command) =>
  make("pre", {}, command.split(/( )/).map((word) => (word.startsWith("--") ? make("span", { className: "part" }, word) : word)));

function historyChange({ cell, isWorse, size, when, commits, remarks, command }) {
  const verdict = make("span", { className: `tag ${isWorse ? "bad" : "good"}` }, isWorse ? "worse" : "better");
  return make("div", { className: "problem" }, verdict, ` ${cell}: `, make("b", {}, size), ` ${when}`, commits && `, ${commits}`,
    remarks.map((text) => make("div", { className: "quiet" }, text)), command && commandBlock(command));
}

function historyGap({ text, command, cells }) {
  const all = cells.length > 5 && make("details", {}, make("summary", { className: "quiet" }, "Every cell"), make("pre", {}, cells.join("\n")));
  return make("div", { className: "problem" }, text, all, command && commandBlock(command));
}

// Nights are evenly spaced, with an empty slot for each one that is missing.
function nightAxis({ slots, nights }) {
  const xOf = nights.map((_, night) => slots.indexOf(night));
  const longest = Math.max(...nights.flatMap(({ date, commit }) => [date.split(" ")[0].length, commit.length]));
  // Labels as many nights as a chart of this width has room for, starting from the last.
  const ticksFor = (width) => {
    const every = (slots.length * (Math.min(longest, 20) * LETTER_WIDTH + 8)) / (width - AXIS_MARGINS);
    const ticks = [];
    for (let night = nights.length - 1; night >= 0; night--) {
      if (!ticks.length || xOf[ticks.at(-1)] - xOf[night] >= every) ticks.push(night);
    }
    return { tickvals: ticks.map((night) => xOf[night]), ticktext: ticks.map(name) };
  };
  const name = (night) => `${clipped(nights[night].date, 20).replace(" ", "<br>")}<br>${clipped(nights[night].commit, 20)}`;
  const band = (x) => ({
    type: "rect", x0: x - 0.5, x1: x + 0.5, y0: 0, y1: 1, yref: "paper", fillcolor: "#fdf0d3", line: { width: 0 }, layer: "below",
  });
  return {
    xOf,
    hover: (night, text) => `${label(text)}<br>${label(nights[night].date)}<br>${label(nights[night].commit)}`,
    shapes: slots.flatMap((night, x) => (night === null ? [band(x)] : [])),
    layoutIn: (box) => ({
      height: 230, showlegend: false, hovermode: "closest", margin: { t: 22, b: 10, l: 10, r: 40 },
      xaxis: {
        ...ticksFor(box.clientWidth), tickangle: 0, tickfont: { size: 11 },
        range: [-0.6, slots.length - 0.4], showgrid: false, ticks: "outside",
      },
    }),
  };
}

// Adds every box before any chart is drawn, so that each chart gets its final width.
function historyBoxes(parent, titles) {
  const grid = parent.appendChild(make("div", { className: "multiples", style: "grid-template-columns: repeat(auto-fill, minmax(380px, 1fr))" }));
  return titles.map((title) => grid.appendChild(make("div", { style: "min-width: 0; overflow-wrap: anywhere" }, title)));
}

function drawCellHistories(parent, history) {
  const what = history.isPaired ? "Each dot is a night's ratio to the base, chained where the base moved." : "Each dot is a run.";
  const note = `${what} The line is the level that fits them. A cross is a night on which the cell has no time, and a shaded night is missing.`;
  const charts = history.cells.flatMap((cell) => (cell.charts.length ? cell.charts : [null]).map((chart) => ({ cell, chart })));
  const axis = nightAxis(history);
  paged(section(parent, "History of each cell", note), charts, 12, ({ cell, chart }) => `${cell.id} ${chart?.metric}`, (body, page) => {
    const titles = page.map(({ cell, chart }) =>
      make("div", {}, make("b", {}, cell.id), " ", make("span", { className: "quiet" }, chart?.metric)));
    historyBoxes(body, titles).forEach((box, i) => {
      const { cell, chart } = page[i];
      if (chart) drawCellHistory(box, cell, chart, axis);
      else box.append(quiet(`It has no time on any night: ${distinct(cell.states).join(", ")}.`));
    });
  });
}

function drawCellHistory(box, cell, chart, axis) {
  const shown = (level) => (chart.axis === "ratio" ? level - 1 : level);
  const colour = chart.isAdvice ? HISTORY_COLOURS.advice : HISTORY_COLOURS.point;
  const traces = chart.chains.flatMap((points) => {
    const x = points.map((point) => axis.xOf[point.night]);
    const levels = points.map((point) => point.level);
    const dots = {
      x, y: levels.map(shown), mode: "markers", marker: { color: colour, size: 6 }, hoverinfo: "text",
      hovertext: points.map((point) => axis.hover(point.night, point.text)),
      error_y: { ...errorBars(levels, points.map((point) => point.interval)), color: "#a9c3f0", width: 0 },
    };
    // The line breaks where a night has no value.
    const line = points.flatMap((point, i) => [...(i && x[i] > x[i - 1] + 1 ? [[null, null]] : []), [x[i], shown(point.fitted)]]);
    const fit = { x: line.map(([at]) => at), y: line.map(([, y]) => y), mode: "lines", line: { color: HISTORY_COLOURS.fit, width: 1 }, hoverinfo: "skip" };
    return chart.isAdvice ? [dots] : [fit, dots]; // steps in advice are fitted against the other cells
  });
  const lacking = cell.states.flatMap((state, night) => (state ? [night] : []));
  traces.push({
    x: lacking.map((night) => axis.xOf[night]), y: lacking.map(() => 0.05), yaxis: "y2", mode: "markers", hoverinfo: "text",
    marker: { symbol: "x", size: 8, color: HISTORY_COLOURS.gap }, hovertext: lacking.map((night) => axis.hover(night, cell.states[night])),
  });

  const marks = chart.changes.map((change) => {
    const color = HISTORY_COLOURS[change.isWorse ? "worse" : "better"];
    const end = axis.xOf[change.night];
    const isCreep = change.kind === "creep";
    const x = isCreep ? (axis.xOf[change.since] + end) / 2 : end - 0.5;
    const span = { type: "rect", x0: axis.xOf[change.since], x1: end, y0: 0, y1: 1, yref: "paper", fillcolor: color, opacity: 0.07, line: { width: 0 } };
    return {
      shape: isCreep ? span : verticalLine(x, { color, width: 1, dash: "dot" }),
      annotation: { x, y: 1, yref: "paper", yanchor: "bottom", showarrow: false, text: `${isCreep ? "creep " : ""}${change.text}`, font: { color } },
    };
  });
  plot(box, traces, {
    ...axis.layoutIn(box),
    shapes: [...axis.shapes, ...marks.map(({ shape }) => shape)],
    annotations: marks.map(({ annotation }) => annotation),
    yaxis: { ...HISTORY_AXES[chart.axis], ...levelRange(chart, shown) },
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
  });
}

// Leaves room around the levels, so that noise is not stretched until it looks like a change.
function levelRange(chart, shown) {
  const levels = chart.chains.flat().map((point) => point.level);
  const [low, high] = [Math.min(...levels), Math.max(...levels)];
  if (chart.names.length) return { range: [-0.5, 1.5], tickvals: [0, 1], ticktext: chart.names };
  if (chart.axis === "count") return { range: [Math.min(low, 0) - 0.5, high + 0.5], dtick: Math.ceil((high || 1) / 5) };
  const room = Math.max(1 + chart.smallest, (high / low) ** 0.15);
  return { range: [shown(low / room), shown(high * room)], nticks: 6 };
}

function drawOverallHistory(parent, history) {
  const note = "Over the cells that are ok in every run. The solid line is the geometric mean, the dotted line the median, and the band the 5th to 95th percentile.";
  const series = [...groupBy(history.overall, (point) => point.series)];
  const axis = nightAxis(history);
  const titles = series.map(([name, points]) => make("b", {}, `${name} (${count(points[0].cells, "cell")})`));
  historyBoxes(section(parent, "History of all cells", note), titles).forEach((box, i) => {
    const points = series[i][1];
    const line = (key, style) => ({
      x: points.map((point) => axis.xOf[point.night]), y: points.map((point) => point[key]), mode: "lines", hoverinfo: "text",
      hovertext: points.map((point) => axis.hover(point.night, `${key} ${point[key].toFixed(2)}x`)), ...style,
    });
    const traces = [
      line("p5", { line: { width: 0 } }),
      line("p95", { line: { width: 0 }, fill: "tonexty", fillcolor: "rgba(42,111,219,0.14)" }),
      line("p50", { line: { color: HISTORY_COLOURS.point, dash: "dot", width: 1 } }),
      line("mean", { mode: "lines+markers", line: { color: HISTORY_COLOURS.point } }),
    ];
    plot(box, traces, { ...axis.layoutIn(box), shapes: axis.shapes, yaxis: { ticksuffix: "x" } });
  });
}
