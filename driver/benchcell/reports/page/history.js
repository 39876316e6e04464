// The history of several folders.

function drawHistory(parent, { points, caveat }) {
  const note = `Over the cells that are ok in every run. The line is the geometric mean, the dots the median, and the band the 5th to 95th percentile. ${caveat}`;
  const holder = section(parent, "History", note);
  if (!points.length) return holder.append(quiet("The runs have no such cell in common."));
  const series = [...groupBy(points, (point) => point.series)];
  const grid = holder.appendChild(make("div", { className: "multiples" }));
  const boxes = series.map(([name, seriesPoints]) =>
    grid.appendChild(make("div", {}, make("b", {}, `${name} (${count(seriesPoints[0].cells, "cell")})`))));
  series.forEach(([, seriesPoints], i) => {
    const x = seriesPoints.map((_, n) => n);
    const percentile = (key, style) => ({ x, y: seriesPoints.map((point) => point[key]), mode: "lines", ...style });
    const traces = [
      percentile("p5", { name: "p5", line: { width: 0 } }),
      percentile("p95", { name: "p95", line: { width: 0 }, fill: "tonexty", fillcolor: "rgba(42,111,219,0.14)" }),
      percentile("p50", { name: "median", line: { color: PALETTE[1], dash: "dot", width: 1 } }),
      { name: "geometric mean", x, y: seriesPoints.map((point) => point.mean), mode: "lines+markers", line: { color: PALETTE[1] } },
    ];
    plot(boxes[i], traces, {
      height: 240, showlegend: false, hovermode: "x", margin: { t: 10, b: 10, l: 10, r: 20 },
      xaxis: { tickvals: x, ticktext: seriesPoints.map((point) => clipped(point.run.split("/").pop(), 20)) },
      yaxis: { ticksuffix: "x" },
    });
  });
}
