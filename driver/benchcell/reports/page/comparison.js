// The sections of a comparison's page.

function drawComparison(parent, { title, facts, lines }) {
  const textOf = (line) => `${line.id} ${line.verdict}`;
  parent.append(make("h1", {}, capitalised(title)), ...facts.map(quiet));

  const notable = lines.filter((line) => line.verdict !== "skipped" && (line.verdict !== "same" || line.remarks.length));
  if (notable.length) {
    paged(section(parent, "What changed"), notable, 8, textOf, (body, page) => {
      for (const line of page) {
        body.append(make("div", { className: "problem" }, tag(line.verdict), ` ${line.id} `,
          make("b", {}, line.shown.change), line.remarks.map((text) => make("div", { className: "quiet" }, text)),
          line.why && causeList(line.why)));
      }
    });
  }

  const timed = lines.filter((line) => line.ratio);
  const note = "The change in time from base to head. Dashed lines are the threshold; right is slower.";
  const holder = section(parent, "Ratios", timed.some((line) => line.threshold) ? note : "These are only advice.");
  paged(holder, timed, 25, textOf, (body, page) => {
    const colours = { bad: "#c62f23", good: "#1b9e77", odd: "#e08214", "": PALETTE[0] };
    const traces = [...groupBy(page, (line) => line.verdict)].map(([verdict, matching]) => ({
      name: verdict, mode: "markers", x: matching.map((line) => line.ratio - 1), y: matching.map((line) => page.indexOf(line)),
      marker: { color: colours[toneOf(verdict)], size: 8 }, hoverinfo: "x",
      error_x: errorBars(matching.map((line) => line.ratio), matching.map((line) => line.interval)),
    }));
    const layout = rowLayout(page.map((line) => line.id), 24);
    const dashed = { color: "#c62f23", width: 1, dash: "dot" };
    const bounds = page.flatMap(({ threshold }, i) => (threshold ? [threshold, 1 / (1 + threshold) - 1] : [])
      .map((x) => ({ type: "line", x0: x, x1: x, y0: i - 0.5, y1: i + 0.5, line: dashed })));
    const shapes = [...layout.shapes, ...bounds, verticalLine(0, { color: "#1c2430", width: 1 })];
    plot(body, traces, { ...layout, shapes, xaxis: { tickformat: "+.1~%" } });
  });

  const columns = [
    { title: "cell", show: (line) => line.id, sortKey: (line) => line.id },
    { title: "base", show: (line) => line.shown.base, sortKey: (line) => line.base?.time_s ?? null },
    { title: "head", show: (line) => line.shown.head, sortKey: (line) => line.head?.time_s ?? null },
    { title: "time", show: (line) => line.shown.change, sortKey: (line) => line.ratio },
    { title: "interval", show: (line) => line.shown.interval, sortKey: (line) => line.ratio },
    { title: "verdict", show: (line) => tag(line.verdict), sortKey: (line) => line.verdict },
  ];
  cellTable(section(parent, "Every cell", "Click a row for both sides."), lines, columns, textOf, (box, line) => {
    if (line.metrics.length) box.append(make("b", {}, "Other metrics"), make("pre", {}, line.metrics.join("\n")));
    for (const side of ["base", "head"]) if (line[side]) details(box, line[side], side);
  });
}
