// The sections of a bisect's page.

const OUTCOME_MARKS = {
  good: { color: "#1b9e77", symbol: "circle" },
  bad: { color: "#c62f23", symbol: "square" },
  inconclusive: { color: "#e08214", symbol: "diamond" },
  untestable: { color: "#6b7686", symbol: "x" },
};

// A confirmed culprit is bad news, like a bad version.
function resultTag(word) {
  const tone = { good: "good", bad: "bad", confirmed: "bad", worse: "bad", "not confirmed": "odd" }[word];
  return tone ? make("span", { className: `tag ${tone}` }, word) : tag(word);
}

function drawVersionsTried(parent, { scale, versions, labels, points, cutoff, culprits }) {
  const lines = (text) => text.split("\n").map((line) => clipped(line, 90)).join("<br>");
  // A result without a number goes in a strip under the chart, so that it is not read as one.
  const isInStrip = (point) => scale !== "outcome" && point.value === null;
  // A wide gap is drawn as factors on a log scale, and a narrow one as changes in per cent.
  const isWide = scale === "ratio" && points.some((point) => point.value > 4);
  const offset = scale === "ratio" && !isWide ? 1 : 0;
  const yOf = (point) => (scale === "outcome" || isInStrip(point) ? point.outcome : point.value - offset);
  const xOf = (point) => versions.indexOf(point.version) - (point.is_superseded ? 0.12 : 0);
  const traces = [...groupBy(points, (point) => `${point.outcome} ${isInStrip(point)}`).values()].map((group) => ({
    name: group[0].outcome, mode: "markers", x: group.map(xOf), y: group.map(yOf), yaxis: isInStrip(group[0]) ? "y2" : "y",
    marker: { ...OUTCOME_MARKS[group[0].outcome], size: 10, opacity: group.map((point) => (point.is_superseded ? 0.35 : 1)) },
    hoverinfo: "text", hovertext: group.map((point) => lines(point.text)),
    error_y: group.some((point) => point.interval)
      ? errorBars(group.map((point) => point.value), group.map((point) => point.interval)) : undefined,
  }));
  const level = (y, line) => ({ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line, layer: "below" });
  const band = (x) => ({ type: "rect", yref: "paper", x0: x - 0.5, x1: x + 0.5, y0: 0, y1: 1, fillcolor: "#fdf1f0", line: { width: 0 }, layer: "below" });
  const marked = culprits.map((version) => versions.indexOf(version));
  const hasStrip = points.some(isInStrip);
  const values = points.map((point) => point.value || 1);
  const [least, most] = [Math.min(...values) / 1.5, Math.max(...values) * 2];
  const factors = isWide ? logTicks(least, most, 8) : [];
  const yaxis = {
    ratio: isWide ? { type: "log", range: [least, most].map(Math.log10), tickvals: factors, ticktext: factors.map((factor) => `${factor}x`) } : { tickformat: "+.1~%", range: rangeOfRatios(points, cutoff) },
    count: { tickformat: "d", dtick: Math.ceil(Math.max(1, ...points.map((point) => point.value)) / 6) },
    outcome: { type: "category", categoryarray: ["untestable", "inconclusive", "good", "bad"].filter((word) => points.some((point) => point.outcome === word)) },
  }[scale];
  plot(parent, traces, {
    height: scale === "outcome" ? 220 : 340,
    shapes: [...marked.map(band), ...(cutoff ? [level(1 - offset, { color: "#1c2430", width: 1 }), level(cutoff - offset, { color: "#c62f23", width: 1, dash: "dot" })] : [])],
    annotations: marked.map((x) => ({ x, y: 1, yref: "paper", yanchor: "bottom", text: "culprit", showarrow: false, font: { color: "#a3231a" } })),
    legend: { orientation: "h", x: 0, y: 1.07, yanchor: "bottom" },
    xaxis: {
      tickvals: versions.map((_, i) => i), ticktext: labels.map(lines),
      range: [-0.5, versions.length - 0.5], showgrid: false, anchor: hasStrip ? "y2" : "y",
    },
    yaxis: { ...yaxis, domain: [hasStrip ? 0.12 : 0, 1] },
    ...(hasStrip && { yaxis2: { type: "category", domain: [0, 0.08], showgrid: false, automargin: true } }),
  });
}

// One very wide interval runs off the chart, instead of flattening the rest.
function rangeOfRatios(points, cutoff) {
  const values = [1, cutoff || 1, ...points.map((point) => point.value || 1)];
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const ends = [...values, ...points.flatMap((point) => point.interval || [])];
  const low = Math.max(Math.min(...ends), least - (most - least));
  const high = Math.min(Math.max(...ends), most + (most - least));
  return [low - 1 - 0.08 * (high - low), high - 1 + 0.08 * (high - low)];
}

function drawBisect(parent, bisect) {
  const { gaps, reason, findings, charts, steps } = bisect;
  const problem = (text, profile) => make("div", { className: "problem" }, text, profile && causeList(profile));
  drawHeader(parent, bisect);
  for (const finding of findings) {
    section(parent, finding.title, finding.note).append(...finding.lines.map(({ text, profile }) => problem(text, profile)));
  }
  if (gaps.length || reason) section(parent, "From the good end to the bad end", reason).append(...gaps.map((text) => problem(text)));
  for (const chart of charts) drawVersionsTried(section(parent, chart.title, chart.note), chart);
  if (!steps.length) return;
  const titles = Object.keys(steps[0]);
  const row = (step) => make("tr", {}, titles.map((key) => make("td", {}, key === "result" ? resultTag(step[key]) : key === "cell" ? breakable(step[key]) : step[key])));
  paged(section(parent, "Every step"), steps, 50, (step) => Object.values(step).join(" "), (body, page) => {
    body.append(make("table", { className: "steps" }, make("tr", {}, titles.map((key) => make("th", {}, key))), page.map(row)));
  });
}
