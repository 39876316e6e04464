// Draws the documents, block by block. reports/document.py defines them, and leaves out defaults.

const ITEMS = { Section: "blocks", Notes: "notes", Table: "rows", Means: "means", BarChart: "bars", Plots: "plots" };

// Leaves out what is about none of the `kept` cells, and then each block that has nothing to show.
function pruned(parts, kept) {
  const isKept = (id) => !kept || !id || kept.has(id);
  const isShown = (part) => isOnPage(part) && (!part.cells?.length || part.cells.some(isKept));
  return parts.filter(isShown).flatMap((whole) => {
    const part = { ...whole, cells: whole.cells?.filter(isKept) };
    if (part.type === "Verbatim" || part.type === "Paragraph") return part.text || part.lead ? [part] : [];
    if (part.entries) part.entries = Object.fromEntries(Object.entries(part.entries).filter(([, entry]) => isShown(entry)));
    if (part.speedups) return part.cells.some((id) => Object.hasOwn(part.speedups, id)) ? [part] : [];
    if (part.traces) {
      part.traces = part.traces.map((trace) => ({ ...trace, points: trace.points.filter((point) => isKept(point[4])) }))
        .filter((trace) => trace.points.length);
      return part.traces.some((trace) => trace.points.some(([, y]) => y !== null)) ? [part] : [];
    }
    const items = ITEMS[part.type];
    if (items) part[items] = pruned(part[items], kept);
    return items && !part[items].length ? [] : [part];
  });
}

function drawSection(parent, { title, caption, blocks, has_tabs: hasTabs }) {
  if (!title) return drawBlocks(parent, blocks);
  const isInner = parent.closest("section");
  const holder = parent.appendChild(make(isInner ? "div" : "section", {}, make(isInner ? "h3" : "h2", {}, breakable(title)), quiet(caption)));
  if (!hasTabs) return drawBlocks(holder, blocks);
  tabs(holder, title, blocks, (body, tab) => {
    body.append(quiet(tab.caption) || "");
    drawBlocks(body, tab.blocks);
  });
}

function drawVerbatim(parent, { text, label: name, starts_at_end: startsAtEnd }) {
  // A line may break between words, and not at the dashes of an option.
  const box = make("pre", {}, text.split(/(?<= )(--[\w-]+)/).map((part, i) => (i % 2 ? make("span", { className: "part" }, part) : part)));
  const copy = () => {
    getSelection().selectAllChildren(box);
    navigator.clipboard?.writeText(text).catch(() => {}); // it stays selected, to be copied by hand
  };
  parent.append(make("div", { className: "verbatim" }, name && make("h4", {}, name), make("div", {}, box, make("button", { onclick: copy }, "Copy"))));
  if (startsAtEnd) box.scrollTop = box.scrollHeight;
}

const arrowed = (text) => text.replaceAll(" -> ", " → ");

function drawNote(parent, { text, mark, tag: word, tone, name, figure, share, remarks = [], blocks = [], cells = [] }, namesCells) {
  const bar = share !== undefined && styled("share", {}, styled("", { width: `${100 * Math.min(1, Math.max(0, share))}%` }));
  const node = parent.appendChild(make("div", { className: "note" }, bar || (mark && make("span", { className: "quiet" }, `${mark} `)),
    word && [tag(word, tone), " "], name && [make("span", { className: "name" }, breakable(name)), figure || text ? ": " : ""],
    figure && [make("b", { className: tone || "" }, arrowed(figure)), " "], text, remarks.map(arrowed).map(quiet)));
  const ids = make("p", { className: "quiet" }, breakable(cells.join(", ")));
  if (namesCells && cells.length > 2) node.append(make("details", {}, make("summary", { className: "quiet" }, count(cells.length, "cell")), ids));
  else if (namesCells && cells.length && !text.includes(cells[0])) node.append(ids);
  drawBlocks(node, pruned(blocks));
}

// Draws a card for each mean, over the cells that the filter leaves.
function drawMeans(parent, { means }) {
  const cards = means.map(({ name, over, speedups, cells, wins = [] }) => {
    const values = cells.filter((id) => Object.hasOwn(speedups, id)).map((id) => speedups[id]);
    const mean = Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
    const won = wins.filter((id) => cells.includes(id)).length;
    const node = styled("card", { borderTopColor: colourOf({ name }) }, name, make("b", {}, ratioText(mean)),
      quiet(`over ${over}${values.length > 1 ? ", geometric mean" : ""}`),
      cells.length > 1 && quiet(`${values.length} of ${count(cells.length, "cell")}${won ? `; fastest in ${won}` : ""}`));
    return { node, mean, kind: means.findIndex((other) => other.over === over) };
  });
  cards.sort((a, b) => a.kind - b.kind || b.mean - a.mean);
  paged(parent, cards, innerWidth < 700 ? 4 : 10, (body, page) => body.append(make("div", { className: "cards" }, page.map(({ node }) => node))));
}

const DRAWERS = {
  Section: drawSection,
  Paragraph: (parent, { lead, text }) => parent.append(make("p", {}, lead && [make("b", {}, lead), " "], text)),
  Verbatim: drawVerbatim,
  Notes: (parent, block) => paged(parent, block.notes, 8, (body, page) => page.forEach((note) => drawNote(body, note, block.names_cells))),
  Table: drawTable,
  Means: drawMeans,
  BarChart: drawBarChart,
  Plots: drawPlots,
};

function drawBlocks(parent, blocks) {
  for (const block of blocks) DRAWERS[block.type]?.(parent, block);
}

function drawPage() {
  const main = document.querySelector("main");
  const chosen = DOCUMENTS[Number(address().get("folder"))] || DOCUMENTS[0];
  const { title, short_title: shortTitle, source, banner, news = [], axes = {}, shape_keys: shapeKeys = [], blocks } = chosen;
  const menu = make("select", { ariaLabel: "Result" }, DOCUMENTS.map((one) => make("option", { selected: one === chosen }, one.source[0])));
  menu.onchange = () => {
    remember([], String(menu.selectedIndex));
    drawPage();
    main.querySelector("select").focus();
  };
  const facts = blocks.filter((block) => block.type === "Facts").flatMap((block) => block.lines);
  clear(main);
  main.append(make("header", {}, quiet(["benchcell", ...source].join(" · ")),
    DOCUMENTS.length > 1 && make("div", { className: "controls" }, menu),
    banner && make("div", { className: "banner", role: "alert" }, `${banner}.`),
    make("h1", {}, shortTitle || title),
    news.length > 0 && make("div", { className: "news" }, news.map(([text, tone]) => tag(text, tone))),
    facts.filter((fact) => fact !== banner).map(quiet)));
  const cells = Object.entries(axes).map(([id, values]) => ({ id, axes: values }));
  cells.flatMap((cell) => valuesOn(cell, "fuser")).forEach(placeOf);
  filtered(main, cells, shapeKeys, (body, kept) => drawBlocks(body, pruned(blocks, kept)));
  document.title = `${shortTitle || title} · benchcell`;
}

const DOCUMENTS = JSON.parse(document.getElementById("documents").textContent);
let drawnWidth = innerWidth;
drawPage();
window.onhashchange = drawPage;
window.onresize = () => {
  if (innerWidth === drawnWidth) return;
  drawnWidth = innerWidth;
  drawPage();
};
