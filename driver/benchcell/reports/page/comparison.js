// The sections of a comparison's page.

function whatChanged(parent, lines) {
  const notable = lines.filter((line) => line.verdict !== "skipped" && (line.verdict !== "same" || line.remarks.length));
  if (!notable.length) return;
  paged(section(parent, "What changed"), notable, 10, null, (body, page) => {
    for (const line of page) {
      const { base, head, change, interval } = line.shown;
      body.append(make("div", { className: "problem" }, tag(line.verdict), " ", make("span", { className: "name" }, breakable(line.id)),
        change && aside([`time: ${base} → ${head}, `, make("b", {}, change), interval && ` (${interval})`]),
        line.remarks.map((text) => aside(text.replaceAll(" -> ", " → "))), line.profile && causeList(line.profile)));
    }
  });
}

function ratios(parent, lines, inTurns) {
  const timed = lines.filter((line) => line.ratio).sort((a, b) => b.ratio - a.ratio);
  if (!timed.length) return;
  const note = inTurns ? "Dashed lines are the threshold." : "These times were not taken in turns, and are only advice.";
  const holder = section(parent, "Change in time", `From base to head, so right is slower. ${note} The scale shrinks away from zero.`);
  paged(holder, timed, 20, null, (body, page) => {
    const rowOf = ({ ratio, interval, threshold, time_verdict, shown }) => ({
      dot: ratio, interval, colour: TONE_COLOURS[toneOf(time_verdict)], text: withRemark(shown.change, shown.interval),
      bounds: threshold ? [1 / (1 + threshold), 1 + threshold] : [],
    });
    const blocks = page.map((line) => ({ title: breakable(line.id), rows: [rowOf(line)] }));
    const values = blocks.flatMap(({ rows: [row] }) => [row.dot, ...row.bounds, ...(row.interval || []).filter((end) => end > row.dot / 2 && end < row.dot * 2)]);
    rowChart(body, blocks, changeScale(values));
    body.querySelectorAll("tbody th").forEach((title) => (title.style.width = "38%"));
  });
}

function metricColumn({ name, gating }) {
  const show = ({ metrics: { [name]: change } }) => change && Object.assign(
    change.verdict === "same" ? make("span", {}, change.short) : tag(change.short, change.tone), { title: change.text });
  return { title: name, note: gating, show, sortKey: (line) => line.metrics[name]?.size };
}

function bothSides(box, line) {
  if (line.profile) box.append(make("h3", {}, "Causes"), causeList(line.profile));
  block(box, "Other metrics", Object.values(line.metrics).map((change) => change.text).join("\n"));
  const grid = box.appendChild(make("div", { className: "multiples" }));
  const sides = ["base", "head"].filter((side) => line[side]);
  const holders = sides.map((side) => grid.appendChild(make("div", {}, make("h2", {}, `${capitalised(side)} `, tag(line[side].status)))));
  sides.forEach((side, i) => {
    // A metric that was compared has its own, paired figures above.
    const numbers = Object.entries(line[side].shown).filter(([title]) => !line.metrics[title]);
    block(holders[i], "Numbers", numbers.map(([title, text]) => `${title}: ${text}`).join("\n"));
    details(holders[i], line[side]);
  });
}

function drawComparison(parent, comparison) {
  drawHeader(parent, comparison);
  filtered(parent, comparison.lines, comparison.shape_keys, (body, lines) => {
    whatChanged(body, lines);
    ratios(body, lines, comparison.in_turns);
    const side = (title) => ({ title, show: (line) => line.shown[title], sortKey: (line) => line[title]?.values.time_s });
    const columns = [
      { title: "cell", show: (line) => breakable(line.id), sortKey: (line) => line.id },
      { title: "verdict", show: (line) => tag(line.verdict), sortKey: (line) => line.verdict },
      side("base"),
      side("head"),
      {
        title: "time", note: comparison.in_turns ? "gated" : "advice", sortKey: (line) => line.ratio,
        show: ({ shown }) => shown.change && [shown.change, make("small", {}, shown.interval)],
      },
      ...comparison.metrics.map(metricColumn),
    ];
    cellTable(section(body, "Every cell", "Click a title to sort, and a row for both sides."), lines, columns, bothSides);
  });
}
