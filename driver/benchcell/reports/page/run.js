// The sections of a run's page.

const titleOf = (group) => group.title;
const ifOk = (field) => (cell) => (cell.status === "ok" ? cell[field] : null);

// Draws the headline, and a card with each fuser's mean speed-up.
function answer(parent, run, fusers) {
  const wins = groupBy(run.groups.filter((group) => group.winner), (group) => group.winner);
  const ranked = [...wins].sort((a, b) => b[1].length - a[1].length);
  const cells = run.groups.flatMap((group) => group.cells);
  const failed = cells.filter((cell) => toneOf(cell.status) === "bad").length;
  const quick = run.means.length && !cells.some((cell) => cell.speedup_interval);
  let title = quick ? "A quick run: speed-ups without intervals" : "No fuser is clearly fastest";
  if (ranked.length) {
    const most = ranked[0][1].length;
    const leaders = ranked.filter(([, won]) => won.length === most).map(([fuser]) => fuser);
    const verb = leaders.length > 1 ? "are each" : "is";
    title = `${leaders.join(" and ")} ${verb} fastest in ${most} of ${count(run.groups.length, "case")}`;
  }
  parent.append(make("h1", {}, title + (failed ? `; ${count(failed, "cell")} failed` : "")));
  const statuses = [...groupBy(cells, (cell) => cell.status)].map(([status, matching]) => `${matching.length} ${status}`);
  parent.append(quiet([`${count(cells.length, "cell")}: ${statuses.join(", ")}`, ...run.facts].join(" · ")));
  const cards = [...run.means].sort((a, b) => b.speedup - a.speedup).map((mean) => {
    const won = wins.get(mean.fuser)?.length || 0;
    const card = make("div", { className: "card" }, mean.fuser, make("b", {}, mean.shown),
      make("div", { className: "quiet" }, `over ${mean.baseline}, geometric mean`),
      make("div", { className: "quiet" }, `${mean.cells} of ${count(mean.planned, "cell")}${won ? `; fastest in ${won}` : ""}`));
    card.style.borderTopColor = colourOf(fusers, mean.fuser);
    return card;
  });
  parent.append(make("div", { className: "cards" }, cards));
}

// Draws a table with a row for each group and a column for each fuser.
function winners(parent, run) {
  const note = "Speed-up over the baseline, whose time is shown. A box marks a winner whose interval overlaps no other.";
  paged(section(parent, "Which fuser wins where", note), run.groups, 15, titleOf, (body, groups) => {
    const fusers = distinct(groups.flatMap((group) => group.cells.map((cell) => cell.fuser)));
    const entry = (group, fuser) => {
      const cell = group.cells.find((other) => other.fuser === fuser);
      if (cell?.status !== "ok") return make("td", { title: cell?.reason || "" }, cell && tag(cell.status));
      if (cell.unchecked) return make("td", {}, `${cell.shown.time}, unchecked`);
      const box = make("td", { title: cell.shown["95% interval"] }, cell.shown["speed-up"] || cell.shown.time);
      const depth = Math.min(0.4, Math.abs(Math.log2(cell.speedup || 1)) * 0.3);
      box.style.background = `rgba(${cell.speedup > 1 ? "27,158,119" : "217,95,2"},${depth})`;
      box.className = group.winner === fuser ? "won" : "";
      return box;
    };
    body.append(make("table", { className: "grid" },
      make("tr", {}, ["", ...fusers].map((name) => make("th", {}, name))),
      groups.map((group) => make("tr", {}, make("td", {}, group.title), fusers.map((fuser) => entry(group, fuser))))));
  });
}

// Lists the cells that are not ok, by reason, failures first.
function problems(parent, cells) {
  const order = (cell) => ["bad", "odd", ""].indexOf(toneOf(cell.status));
  const notOk = cells.filter((cell) => cell.status !== "ok").sort((a, b) => order(a) - order(b));
  const reasons = [...groupBy(notOk, (cell) => `${cell.status} ${cell.reason}`).values()];
  if (!reasons.length) return;
  const textOf = (matching) => `${matching[0].status} ${matching[0].reason} ${matching.map((cell) => cell.id).join(" ")}`;
  paged(section(parent, "What failed or was skipped, and why"), reasons, 8, textOf, (body, page) => {
    for (const matching of page) {
      const more = matching.length > 2 ? `, and ${matching.length - 2} more` : "";
      body.append(make("div", { className: "problem" }, tag(matching[0].status), ` ${matching[0].reason}`,
        make("div", { className: "quiet" }, matching.slice(0, 2).map((cell) => cell.id).join(", ") + more)));
    }
  });
}

// Draws a small chart for each benchmark. The x axis is a number if exactly one number varies.
function timeByShape(parent, run, fusers) {
  const sweeps = [...groupBy(run.groups, (group) => `${group.cells[0].benchmark} ${group.axes}`)];
  const holder = section(parent, "Time against shape", "Seconds a call, for cells that are ok. Lower is better.");
  paged(holder, sweeps, 4, ([name]) => name, (body, page) => {
    const grid = body.appendChild(make("div", { className: "multiples" }));
    const boxes = page.map(([name]) => grid.appendChild(make("div", {}, make("b", {}, name))));
    page.forEach(([, groups], i) => {
      const shapes = groups.map((group) => group.cells[0].shape);
      const varied = distinct(shapes.flatMap(Object.keys))
        .filter((key) => distinct(shapes.map((shape) => JSON.stringify(shape[key]))).length > 1);
      const numeric = varied.length === 1 && shapes.every((shape) => shape[varied[0]] > 0);
      const place = (cell) => numeric ? cell.shape[varied[0]]
        : label(varied.map((key) => JSON.stringify(cell.shape[key] ?? null)).join(", ") || "its only shape");
      const okCells = groups.flatMap((group) => group.cells).filter((cell) => cell.status === "ok");
      if (!okCells.length) return boxes[i].append(quiet("No cell is ok."));
      if (numeric) okCells.sort((a, b) => place(a) - place(b));
      const traces = [...groupBy(okCells, (cell) => cell.fuser)].map(([fuser, matching]) => ({
        name: label(fuser), x: matching.map(place), y: matching.map((cell) => cell.time_s),
        mode: numeric ? "lines+markers" : "markers", marker: { color: colourOf(fusers, fuser), size: 7 },
      }));
      const ticks = distinct(okCells.map(place));
      plot(boxes[i], traces, {
        height: 260 + 10 * traces.length,
        xaxis: {
          type: numeric ? "log" : "category", title: { text: label(varied.join(", ")) },
          ...(numeric && ticks.length <= 10 ? { tickvals: ticks } : {}),
        },
        yaxis: { type: "log", tickformat: ".3~s", ticksuffix: "s", ...logTicks(okCells.map((cell) => cell.time_s)) },
      });
    });
  });
}

// Plotly's own ticks crowd a logarithmic axis that spans a decade or two, and drop their unit.
function logTicks(values) {
  const span = Math.max(...values) / Math.min(...values);
  const steps = span > 1000 ? [1] : [1, 2, 5];
  const decades = Array.from({ length: 14 }, (_, i) => i - 9);
  return span > 4 ? { tickvals: decades.flatMap((n) => steps.map((step) => Number(`${step}e${n}`))) } : {};
}

// Draws one metric as bars. `chart` comes from the metric table.
function metricBars(parent, groups, fusers, chart) {
  const valueOf = ifOk(chart.field);
  const cells = groups.flatMap((group) => group.cells);
  const remarkOf = (cell) => cell.bar_remarks[chart.name] ?? "";
  const roomForText = cells.some(remarkOf) ? 1.45 : 1.15;
  const ticks = chart.unit === "s" ? { ticksuffix: " s" } : { tickformat: "~s", ticksuffix: chart.unit };
  const xaxis = { ...ticks, range: [0, roomForText * Math.max(...cells.map(valueOf))] };
  byFuser(parent, groups, fusers, valueOf, bars((cell) => label(cell.shown[chart.name] + remarkOf(cell))), xaxis);
}

function drawRun(parent, run) {
  const cells = run.groups.flatMap((group) => group.cells);
  const fusers = distinct(cells.map((cell) => cell.fuser));
  const pagedChart = (title, note, size, draw) => paged(section(parent, title, note), run.groups, size, titleOf, draw);

  answer(parent, run, fusers);
  winners(parent, run);
  problems(parent, cells);
  const explained = cells.filter((cell) => cell.why);
  if (explained.length) {
    paged(section(parent, "Why fusers lose"), explained, 8, (cell) => cell.id, (body, page) => body.append(...page.map((cell) => causeList(cell.why))));
  }
  pagedChart("Speed-ups", "Over the baseline, with 95% intervals. Right of the line is faster.", 10, (body, groups) => {
    const dots = (matching) => ({
      mode: "markers", error_x: errorBars(matching.map((cell) => cell.speedup), matching.map((cell) => cell.speedup_interval)),
    });
    const values = groups.flatMap((group) => group.cells.map((cell) => cell.speedup || 1));
    const xaxis = { type: "log", tickformat: ".3~g", ticksuffix: "x", ...logTicks(values) };
    byFuser(body, groups, fusers, ifOk("speedup"), dots, xaxis, [verticalLine(1, { color: "#1c2430", width: 1 })]);
  });
  timeByShape(parent, run, fusers);
  for (const chart of run.charts) {
    pagedChart(capitalised(chart.title), chart.note, 8, (body, groups) => metricBars(body, groups, fusers, chart));
  }

  const numberColumn = ({ title, field }) => ({ title, show: (cell) => cell.shown[title], sortKey: (cell) => cell[field] });
  const columns = [
    { title: "cell", show: (cell) => cell.id, sortKey: (cell) => cell.id },
    ...run.columns.map(numberColumn),
    { title: "status", show: (cell) => [tag(cell.status), cell.warnings.length || cell.check_note ? " ⚠" : ""], sortKey: (cell) => cell.status },
  ].filter((column) => cells.some(column.show));
  const textOf = (cell) => `${cell.id} ${cell.status} ${cell.warnings.map((warning) => warning.code)}`;
  const note = "Click a title to sort, and a row for its samples, evidence, log and rerun command.";
  cellTable(section(parent, "Every cell", note), cells, columns, textOf, details);
}
