// The sections of a run's page.

const ROWS_A_PAGE = 32; // of a chart
const MOST_CARDS = 5;

const gridTitles = (fusers) => make("tr", {}, make("th"),
  fusers.map((name) => make("th", { style: `width: ${70 / fusers.length}%` }, breakable(name))));

// Colours a table's entry by its speed-up.
function shaded(entry, speedup) {
  const depth = Math.min(0.4, Math.abs(Math.log2(speedup || 1)) * 0.3);
  entry.style.background = `rgba(${speedup > 1 ? "27,158,119" : "217,95,2"},${depth})`;
  return entry;
}

// Returns each fuser's mean speed-up over each kind of baseline. Unlike kinds are never averaged.
function meansOf(cells) {
  const planned = groupBy(cells, (cell) => JSON.stringify([cell.fuser, cell.settings]));
  const pairs = groupBy(cells.filter((cell) => cell.values.speedup), (cell) => JSON.stringify([cell.fuser, cell.over]));
  return [...pairs.values()].map((timed) => {
    const { fuser, over, settings } = timed[0];
    const speedup = Math.exp(timed.reduce((sum, cell) => sum + Math.log(cell.values.speedup), 0) / timed.length);
    const all = planned.get(JSON.stringify([fuser, settings])).length;
    return { fuser, over, speedup, all, timed: timed.length, won: timed.filter((cell) => cell.is_winner).length };
  });
}

// Draws the means over the cells that the filter leaves: as cards, or as a table if there are many.
function drawMeans(parent, cells, fusers) {
  const means = meansOf(cells);
  const kinds = [...groupBy(means, (mean) => mean.over)];
  if (means.length <= MOST_CARDS) {
    const card = ({ fuser, over, speedup, all, timed, won }) => styled("card", { borderTopColor: colourOf(fusers, fuser) },
      fuser, make("b", {}, ratioText(speedup)), aside(`over ${over}${timed > 1 ? ", geometric mean" : ""}`),
      all > 1 && aside(`${timed} of ${count(all, "cell")}${won ? `; fastest in ${won}` : ""}`));
    return parent.append(make("div", { className: "cards" }, means.sort((a, b) => b.speedup - a.speedup).map(card)));
  }
  const shown = fusers.filter((fuser) => means.some((mean) => mean.fuser === fuser));
  const entry = (mean) => (mean
    ? shaded(make("td", {}, ratioText(mean.speedup), make("small", {}, `${mean.timed} of ${mean.all}`)), mean.speedup) : make("td"));
  section(parent, "Mean speed-ups", "Geometric means, each with the number of its cells that have a speed-up.").append(
    make("table", { className: "grid" }, gridTitles(shown),
      kinds.map(([over, ofKind]) => make("tr", {}, make("td", {}, `over ${over}`),
        shown.map((fuser) => entry(ofKind.find((mean) => mean.fuser === fuser)))))));
}

// Draws a table with a row for each group and a column for each fuser.
function winners(parent, groups) {
  const note = "Speed-up over the baseline, whose time is shown. A box marks a winner whose interval overlaps no other.";
  paged(section(parent, "Which fuser wins where", note), groups, 16, null, (body, page) => {
    const fusers = distinct(page.flatMap((group) => group.cells.map((cell) => cell.fuser)));
    const entry = (group, fuser) => {
      const cell = group.cells.find((other) => other.fuser === fuser);
      if (cell?.status !== "ok") return make("td", { title: cell?.reason || "" }, cell && tag(cell.status));
      if (cell.is_unchecked) return make("td", {}, cell.shown.time, make("small", {}, "unchecked"));
      const { speedup } = cell.values;
      const box = make("td", { title: cell.shown["95% interval"] || "", className: cell.is_winner ? "won" : "" },
        cell.shown["speed-up"] || cell.shown.time, cell.shown.accuracy && make("small", {}, cell.shown.accuracy));
      return shaded(box, speedup);
    };
    const row = (title, group) => make("tr", {}, make("td", {}, title), fusers.map((fuser) => entry(group, fuser)));
    // A benchmark with several rows is named once, above them.
    const rows = [...groupBy(page, (group) => group.benchmark)].map(([benchmark, alike]) => (alike.length === 1 ? row(titleOf(alike[0]), alike[0]) : [
      make("tr", {}, make("td", { colSpan: fusers.length + 1 }, titleOf({ benchmark, parts: [] }))),
      alike.map((group) => row(make("div", { className: "indented" }, group.parts.length ? partsOf(group) : "default shape"), group)),
    ]));
    body.append(make("table", { className: "grid" }, gridTitles(fusers), rows));
  });
}

// Lists the cells that are not ok by reason, failures first, and then each kind of warning.
function problems(parent, cells) {
  const order = (cell) => ["bad", "odd", ""].indexOf(toneOf(cell.status));
  const notOk = cells.filter((cell) => cell.status !== "ok").sort((a, b) => order(a) - order(b));
  const reasons = [...groupBy(notOk, (cell) => `${cell.status} ${cell.reason}`).values()];
  const problem = (mark, text, ids) => make("div", { className: "problem" }, mark, ` ${text || ""}`, aside(breakable(ids)));
  if (reasons.length) {
    paged(section(parent, "What failed or was skipped, and why"), reasons, 6, null, (body, page) => {
      for (const matching of page) {
        const more = matching.length > 2 ? `, and ${(matching.length - 2).toLocaleString("en")} more` : "";
        body.append(problem(tag(matching[0].status), matching[0].reason, matching.slice(0, 2).map((cell) => cell.id).join(", ") + more));
      }
    });
  }
  const warnings = groupBy(cells.flatMap((cell) => cell.warnings.map((warning) => ({ ...warning, id: cell.id }))), ({ code }) => code);
  if (!warnings.size) return;
  section(parent, "Warnings").append(...[...warnings.values()].map(([first, ...others]) =>
    problem(tag(first.code, "odd"), first.message, first.id + (others.length ? `; ${count(others.length, "other cell")} with this warning` : ""))));
}

function whySlower(parent, cells) {
  const profiled = cells.filter((cell) => cell.profile).sort((a, b) => a.values.speedup - b.values.speedup);
  if (!profiled.length) return;
  paged(section(parent, "Why a fuser is slower than its baseline"), profiled, 5, null, (body, page) => {
    for (const cell of page) {
      body.append(make("div", { className: "problem" }, breakable(cell.id), " ", make("b", {}, cell.shown["speed-up"]), causeList(cell.profile)));
    }
  });
}

// Draws a block for each group, with a row for each cell that `rowOf` gives one for.
function chartOfGroups(parent, groups, fusers, rowOf, scaleOf) {
  const rowsOf = (group) => group.cells.filter((cell) => cell.status === "ok" && rowOf(cell))
    .map((cell) => ({ name: cell.fuser, colour: colourOf(fusers, cell.fuser), ...rowOf(cell) }));
  const blocks = groups.map((group) => ({ group, rows: rowsOf(group) })).filter(({ rows }) => rows.length);
  const size = Math.max(1, Math.floor(ROWS_A_PAGE / Math.max(2, ...blocks.map(({ rows }) => rows.length))));
  paged(parent, blocks, size, null, (body, page) => {
    const values = page.flatMap(({ rows }) => rows.flatMap((row) => [row.dot ?? row.bar, ...(row.extent || [])]));
    rowChart(body, page.map(({ group, rows }) => ({ title: titleOf(group), rows })), scaleOf(values));
  });
}

// One very wide interval runs off the chart, instead of flattening the rest.
const extentOf = ({ values: { speedup }, interval }) =>
  (interval ? [Math.max(interval[0], speedup / 1.5), Math.min(interval[1], speedup * 1.5)] : []);

function speedups(parent, groups, fusers) {
  const rowOf = (cell) => cell.values.speedup && {
    dot: cell.values.speedup, interval: cell.interval, extent: extentOf(cell),
    text: withRemark(cell.shown["speed-up"], [cell.shown["95% interval"], cell.shown.accuracy].filter(Boolean).join(", ")),
  };
  const holder = section(parent, "Speed-ups", "Over the baseline, with 95% intervals. Right of the line is faster.");
  chartOfGroups(holder, groups, fusers, rowOf, (values) => logScale([1, ...values], (value) => `${value}x`, 1));
}

// Draws one chart at a time of the other numbers. `charts` come from the metric table.
function otherMetrics(parent, groups, fusers, charts) {
  const cells = groups.flatMap((group) => group.cells).filter((cell) => cell.status === "ok");
  const available = charts.filter(({ name }) => cells.some((cell) => cell.marks[name]));
  if (!available.length) return;
  tabs(section(parent, "Other metrics"), "metric", available, (body, { name, note, unit, is_logarithmic }) => {
    const rowOf = ({ marks: { [name]: mark } }) => mark && {
      [is_logarithmic ? "dot" : "bar"]: mark.value, interval: mark.range, extent: mark.range, text: withRemark(mark.text, mark.remark),
    };
    const scaleOf = (values) => (is_logarithmic ? logScale(values, (value) => tickText(value, unit)) : linearScale(values, unit));
    body.append(quiet(note));
    chartOfGroups(body, groups, fusers, rowOf, scaleOf);
  });
}

function everyCell(parent, cells, numberColumns) {
  const numberColumn = ({ title, field, under }) => ({
    title, note: cells.some((cell) => cell.shown[under]) && under, sortKey: (cell) => cell.values[field],
    show: (cell) => cell.shown[title] && [cell.shown[title], cell.shown[under] && make("small", {}, cell.shown[under])],
  });
  const warned = (cell) => (cell.warnings.length > 0 || cell.check_note) &&
    make("span", { title: cell.warnings.map(({ code }) => code).join(", ") || cell.check_note }, " ⚠");
  const columns = [
    { title: "cell", show: (cell) => breakable(cell.id), sortKey: (cell) => cell.id },
    { title: "status", show: (cell) => [tag(cell.status), warned(cell)], sortKey: (cell) => cell.status },
    ...numberColumns.map(numberColumn),
  ];
  const note = "Click a title to sort, and a row for its samples, evidence, log and rerun command.";
  cellTable(section(parent, "Every cell", note), cells, columns, details);
}

function drawRun(parent, run) {
  const all = run.groups.flatMap((group) => group.cells);
  const fusers = distinct(all.map((cell) => cell.fuser));
  drawHeader(parent, run);
  filtered(parent, all, run.shape_keys, (body, cells) => {
    const kept = new Set(cells);
    const groups = run.groups.map((group) => ({ ...group, cells: group.cells.filter((cell) => kept.has(cell)) }))
      .filter((group) => group.cells.length);
    const isSearch = run.groups.some((group) => group.answer);
    if (isSearch) drawFastest(body, groups);
    else drawMeans(body, cells, fusers);
    if (!isSearch && fusers.length > 1 && run.groups.length > 1) winners(body, groups);
    problems(body, cells);
    if (!isSearch && cells.some((cell) => cell.values.speedup)) speedups(body, groups, fusers);
    whySlower(body, cells);
    timeByShape(body, groups, fusers);
    otherMetrics(body, groups, fusers, run.charts);
    everyCell(body, cells, run.columns);
  });
}
