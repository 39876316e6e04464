// Helpers that draw Plotly charts.

const PALETTE = ["#6b7686", "#2a6fdb", "#e08214", "#1b9e77", "#c23b8f", "#7b52c7", "#a6761d", "#12a4b8"];
const colourOf = (names, name) => PALETTE[names.indexOf(name) % PALETTE.length];

// Escapes a label, because Plotly interprets some HTML tags in it, including links.
const label = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const clipped = (text, most = 46) =>
  label(text.length > most ? `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}` : text);

function plot(parent, traces, layout) {
  const axis = { gridcolor: "#edf0f3", zeroline: false, automargin: true, ticklabelstandoff: 4 };
  Plotly.newPlot(
    parent.appendChild(make("div")),
    traces,
    {
      font: { family: "system-ui, sans-serif", size: 12, color: "#1c2430" },
      margin: { l: 10, r: 20, t: 34, b: 10 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      showlegend: true,
      ...layout,
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
    },
    { displayModeBar: false, responsive: true },
  );
}

const verticalLine = (x, line) => ({ type: "line", x0: x, x1: x, y0: 0, y1: 1, yref: "paper", line });

// Rows are placed by number, so that two clipped titles that look alike stay two rows.
function rowLayout(titles, rowHeight) {
  const band = (i) => ({
    type: "rect", xref: "paper", x0: 0, x1: 1, y0: i - 0.5, y1: i + 0.5,
    fillcolor: "#f4f6f8", line: { width: 0 }, layer: "below",
  });
  return {
    height: 100 + titles.length * rowHeight,
    shapes: titles.flatMap((_, i) => (i % 2 ? [] : [band(i)])),
    yaxis: {
      tickvals: titles.map((_, i) => i), ticktext: titles.map((title) => clipped(title)),
      range: [titles.length - 0.5, -0.5], showgrid: false, fixedrange: true,
    },
  };
}

function errorBars(values, intervals) {
  return {
    array: values.map((value, i) => (intervals[i] ? intervals[i][1] - value : 0)),
    arrayminus: values.map((value, i) => (intervals[i] ? value - intervals[i][0] : 0)),
    symmetric: false, thickness: 1.4, width: 3,
  };
}

// Draws a row for each group, with a mark in it for each fuser that has a value.
function byFuser(parent, groups, fusers, valueOf, mark, xaxis, shapes = []) {
  const has = (cell) => valueOf(cell) !== null;
  const shown = distinct(groups.flatMap((group) => group.cells.filter(has).map((cell) => cell.fuser)));
  if (!shown.length) return parent.append(quiet("None of these cells has this figure."));
  const step = 0.8 / shown.length;
  const traces = shown.map((fuser, k) => {
    const marks = groups.flatMap((group, i) =>
      group.cells.filter((cell) => cell.fuser === fuser && has(cell)).map((cell) => ({ cell, i })));
    const cells = marks.map(({ cell }) => cell);
    return {
      name: label(fuser), x: cells.map(valueOf), y: marks.map(({ i }) => i - 0.4 + step * (k + 0.5)),
      marker: { color: colourOf(fusers, fuser), size: 8 }, hoverinfo: "text",
      hovertext: cells.map((cell) => label(`${cell.id}: ${cell.shown["speed-up"]} ${cell.shown["95% interval"]} ${cell.shown.time}`)),
      ...mark(cells, step),
    };
  });
  const layout = rowLayout(groups.map((group) => group.title), Math.max(30, 10 + 14 * shown.length));
  plot(parent, traces, { ...layout, shapes: [...layout.shapes, ...shapes], xaxis, barmode: "overlay" });
}

const bars = (textOf) => (cells, step) => ({
  type: "bar", orientation: "h", width: step * 0.85, text: cells.map(textOf),
  textposition: "outside", constraintext: "none", textfont: { size: 11 },
});
