// The table of every cell, and the details that appear when a row is clicked.

function details(parent, cell, title = "") {
  const block = (name, text) => text && parent.append(make("b", {}, name), make("pre", {}, text));
  const fields = (value) =>
    Object.entries(value || {}).map(([key, item]) => `${key}: ${JSON.stringify(item)}`).join("\n");
  if (title) parent.append(make("h2", {}, title));
  block("Reason", cell.reason && `${cell.reason}${cell.failed_when ? ` (${cell.failed_when})` : ""}`);
  block("Warnings", cell.warnings.map((warning) => `${warning.code}: ${warning.message}`).join("\n"));
  block("Graph breaks", cell.evidence?.graph_break_reasons?.join("\n"));
  block("Latency", cell.latency);
  block("Output check", cell.check_note);
  if (cell.processes.length) {
    parent.append(make("b", {}, "Samples: one point a turn, one row a process"));
    const traces = cell.processes.map((samples, i) => ({
      x: samples, y: samples.map(() => i + 1), mode: "markers", hoverinfo: "x",
      marker: { color: PALETTE[1], opacity: 0.55 },
    }));
    plot(parent, traces, {
      height: Math.min(300, 80 + 16 * traces.length), showlegend: false, margin: { t: 6, b: 10, l: 10, r: 20 },
      xaxis: { tickformat: ".3~s", ticksuffix: "s" }, yaxis: { tickformat: "d", dtick: traces.length > 12 ? 5 : 1 },
    });
  }
  block("Evidence", fields(cell.evidence));
  block("Accuracy", fields(cell.accuracy));
  block("End of the log", cell.log);
  block("Rerun", cell.rerun);
}

// Draws a sortable table. A column is { title, show(row), sortKey(row) }.
// `textOf` gives the text that the filter searches, and `open` draws a clicked row's details.
function cellTable(parent, rows, columns, textOf, open) {
  const items = [...rows];
  let sorted = null;
  let direction = 1;

  function sortBy(column) {
    direction = sorted === column ? -direction : 1;
    sorted = column;
    items.sort((first, second) => {
      const [a, b] = [column.sortKey(first), column.sortKey(second)];
      if (a === b) return 0;
      if (a === null || b === null) return a === null ? 1 : -1; // empty values go last
      return direction * (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
    });
    refresh();
  }

  function row(item) {
    const line = make("tr", { className: "opens", tabIndex: 0 }, columns.map((column) => make("td", {}, column.show(item))));
    line.onkeydown = (event) => event.key === "Enter" && line.click();
    line.onclick = () => {
      if (line.nextSibling?.className === "detail") return line.nextSibling.remove();
      const holder = make("td", { colSpan: columns.length });
      line.after(make("tr", { className: "detail" }, holder));
      open(holder, item);
    };
    return line;
  }

  const refresh = paged(parent, items, 50, textOf, (body, page) => {
    const arrow = (column) => (column !== sorted ? "" : direction > 0 ? " ▲" : " ▼");
    const titles = columns.map((column) =>
      make("th", {}, make("button", { onclick: () => sortBy(column) }, column.title + arrow(column))));
    body.append(make("table", { className: "cells" }, make("tr", {}, titles), page.map(row)));
  }, true);
}
