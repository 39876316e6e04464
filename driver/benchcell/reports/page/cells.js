// The table of every cell, the details that appear when a row is clicked, and lists of causes.

// Draws what `--profile` found for one cell, each cause with its share of the gap.
function causeList({ heading, causes }) {
  const row = ({ location, text, facts, share }) => make("div", { className: "cause" },
    make("div", { className: "share" }, styled("", { width: `${100 * Math.min(1, Math.max(0, share))}%` })),
    make("div", {}, location && [make("code", { className: "name" }, location), " "], text, aside(facts)));
  return make("div", { className: "causes" }, aside(capitalised(heading)), causes.map(row));
}

function block(parent, name, text) {
  if (!text) return null;
  parent.append(make("h3", {}, name));
  return parent.appendChild(make("pre", {}, text));
}

function drawSamples(parent, { samples, are_samples_thinned }) {
  parent.append(make("h3", {}, `Samples: one row a process, one point a turn${are_samples_thinned ? " (an even selection)" : ""}`));
  const traces = samples.map((times, i) => ({
    x: times, y: times.map(() => i + 1), mode: "markers", hoverinfo: "text",
    hovertext: times.map((time) => tickText(time, "s")), marker: { color: PALETTE[1], opacity: 0.45 },
  }));
  const [low, high] = [Math.min(...samples.flat()) / 1.02, Math.max(...samples.flat()) * 1.02];
  const ticks = low > 0 ? logTicks(low, high) : [];
  plot(parent, traces, {
    height: Math.min(300, 70 + 16 * traces.length), showlegend: false, margin: { t: 6, b: 28, l: 10, r: 20 },
    xaxis: { type: "log", tickvals: ticks, ticktext: ticks.map((time) => tickText(time, "s")) },
    yaxis: { tickformat: "d", dtick: traces.length > 12 ? 5 : 1, range: [traces.length + 0.6, 0.4] },
  });
}

function drawLog(parent, cell) {
  const log = block(parent, "End of the log", cell.log);
  if (log) log.scrollTop = log.scrollHeight; // an exception is at the end
}

function details(parent, cell) {
  const fields = (value) => Object.entries(value || {})
    .map(([key, item]) => `${key}: ${typeof item === "string" ? item : JSON.stringify(item)}`).join("\n");
  const { graph_break_reasons: breaks, ...evidence } = cell.evidence || {};
  block(parent, "Reason", cell.reason && `${cell.reason}${cell.failed_when ? ` (${cell.failed_when})` : ""}`);
  if (cell.status !== "ok") drawLog(parent, cell);
  block(parent, "Warnings", cell.warnings.map((warning) => `${warning.code}: ${warning.message}`).join("\n"));
  if (cell.profile) parent.append(make("h3", {}, "Why it is slower than its baseline"), causeList(cell.profile));
  block(parent, "Graph breaks", breaks?.join("\n"));
  block(parent, "Latency", cell.latency);
  block(parent, "Output check", cell.check_note);
  if (cell.samples.length) drawSamples(parent, cell);
  block(parent, "Evidence", fields(evidence));
  block(parent, "Accuracy", fields(cell.accuracy));
  if (cell.status === "ok") drawLog(parent, cell);
}

// Draws a sortable table. A column is { title, note, show(row), sortKey(row) }, and is left out if
// it is empty. `open` draws a clicked row's details.
function cellTable(parent, rows, allColumns, open) {
  const items = [...rows];
  const columns = allColumns.filter((column) => rows.some(column.show));
  const order = () => choices.get("order") || {};

  function sort() {
    const { title, direction } = order();
    const column = columns.find((other) => other.title === title);
    if (!column) return;
    items.sort((first, second) => {
      const [a, b] = [column.sortKey(first) ?? null, column.sortKey(second) ?? null];
      if (a === b) return 0;
      if (a === null || b === null) return a === null ? 1 : -1; // empty values go last
      return direction * (typeof a === "string" ? naturally(a, b) : a - b);
    });
  }

  function sortBy({ title }) {
    choices.set("order", { title, direction: order().title === title ? -order().direction : 1 });
    sort();
    refresh();
  }

  function row(item) {
    const line = make("tr", { className: "opens", tabIndex: 0, ariaExpanded: false }, columns.map((column) => make("td", {}, column.show(item))));
    line.onkeydown = (event) => event.key === "Enter" && line.click();
    line.onclick = () => {
      const wasOpen = line.ariaExpanded === "true";
      line.ariaExpanded = !wasOpen;
      if (wasOpen) {
        clear(line.nextSibling);
        return line.nextSibling.remove();
      }
      const holder = make("div");
      line.after(make("tr", { className: "detail" }, make("td", { colSpan: columns.length }, holder)));
      open(holder, item);
      block(holder, "Rerun", item.rerun);
    };
    return line;
  }

  sort();
  const refresh = paged(parent, items, 40, null, (body, page) => {
    const arrow = (column) => (column.title !== order().title ? "" : order().direction > 0 ? "\u00a0▲" : "\u00a0▼");
    const titles = columns.map((column) => make("th", {},
      make("button", { onclick: () => sortBy(column) }, partsOf({ parts: column.title.split(" ") }), arrow(column)), column.note && make("small", {}, column.note)));
    const className = columns.length > 8 ? "cells crowded" : "cells";
    body.append(make("table", { className }, make("tr", {}, titles), page.map(row)));
  });
}
