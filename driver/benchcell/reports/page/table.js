// A table that can be sorted, and whose rows may open onto details.

function entryOf(row, { title }) {
  const entry = Object.hasOwn(row.entries, title) ? row.entries[title] : "";
  return typeof entry === "string" ? { text: entry } : entry;
}

function drawEntry(row, column, below) {
  const { text, tone, marks, hint = "", shade, is_stressed: isStressed, small: under } = entryOf(row, column);
  const shown = tone !== undefined ? tag(text, tone) : column.is_text ? breakable(text) : text;
  const node = make("td", { title: hint, className: column.is_text ? "text" : "" },
    text && [shown, marks && make("span", { className: "quiet" }, ` ${marks}`), small(under), below.map((other) => small(entryOf(row, other).text))]);
  node.dataset.title = column.title;
  node.classList.toggle("won", Boolean(isStressed) && tone === undefined);
  const depth = Math.min(0.4, Math.abs(Math.log2(shade || 1)) * 0.3);
  if (shade) node.style.background = `rgba(${shade > 1 ? "27,158,119" : "217,95,2"},${depth})`;
  return node;
}

function openOnClick(line, details) {
  Object.assign(line, { className: "opens", tabIndex: 0, ariaExpanded: false });
  line.onkeydown = (event) => event.key === "Enter" && line.click();
  line.onclick = () => {
    const wasOpen = line.ariaExpanded === "true";
    line.ariaExpanded = !wasOpen;
    if (wasOpen) {
      clear(line.nextSibling);
      return line.nextSibling.remove();
    }
    const holder = make("div");
    line.after(make("tr", { className: "detail" }, make("td", { colSpan: line.cells.length }, holder)));
    drawBlocks(holder, pruned(details));
  };
}

function drawTable(parent, { columns: all, rows: unsorted }) {
  const used = all.filter((column) => isOnPage(column) && unsorted.some((row) => entryOf(row, column).text));
  const columns = used.filter((column) => !used.some((other) => other.title === column.under));
  const below = (column) => used.filter((other) => other.under === column.title);
  const [rows, key] = [[...unsorted], all.map((column) => column.title).join()];
  const order = () => choices.get(key) || {};

  function sort() {
    const column = columns.find((other) => other.title === order().title);
    const keyOf = (row) => (column.is_text ? entryOf(row, column).text || null : entryOf(row, column).value ?? null);
    if (!column) return;
    rows.sort((first, second) => {
      const [a, b] = [keyOf(first), keyOf(second)];
      if (a === null || b === null) return (a === null) - (b === null); // empty values go last
      return order().direction * (column.is_text ? naturally(a, b) : a - b);
    });
  }

  function sortBy({ title }, i) {
    choices.set(key, { title, direction: order().title === title ? -order().direction : 1 });
    sort();
    refresh();
    holder.querySelectorAll("th button")[i].focus({ preventScroll: true });
  }

  function lines(row, before) {
    const line = make("tr", {}, columns.map((column) => drawEntry(row, column, below(column))));
    const across = (className, text) => make("tr", { className }, make("td", { colSpan: columns.length }, text));
    if (row.details) openOnClick(line, row.details);
    const notes = row.details ? [] : (row.notes || []).map((text) => across("remark", quiet(text)));
    return [row.group && row.group !== before?.group && across("heading", breakable(row.group)), line, notes];
  }

  sort();
  const holder = parent.appendChild(make("div"));
  const refresh = paged(holder, rows, 40, (body, page) => {
    const arrow = ({ title }) => (title !== order().title ? "" : order().direction > 0 ? "\u00a0▲" : "\u00a0▼");
    const titles = columns.map((column, i) => make("th", { className: column.is_text ? "text" : "" },
      make("button", { onclick: () => sortBy(column, i), ariaLabel: column.title || "name" }, column.title, arrow(column)),
      small(column.caption || below(column).map((other) => other.title).join())));
    const table = body.appendChild(make("table", {}, make("tr", {}, titles), page.map((row, i) => lines(row, page[i - 1]))));
    // A table that is too wide gets smaller type, and then each row is folded.
    for (const remedy of ["crowded", "folded"]) if (table.offsetWidth > body.clientWidth + 1) table.classList.add(remedy);
  });
}
