const titleOf = (group) => group.title;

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
  const statuses = [...groupBy(cells, (cell) => cell.status)].map(([status, own]) => `${own.length} ${status}`);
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

function winners(parent, run) {
  const note = "Speed-up over the baseline, whose time is shown. A box marks a winner whose interval overlaps no other.";
  paged(section(parent, "Which fuser wins where", note), run.groups, 15, titleOf, (body, groups) => {
    const fusers = distinct(groups.flatMap((group) => group.cells.map((cell) => cell.fuser)));
    const entry = (group, fuser) => {
      const cell = group.cells.find((one) => one.fuser === fuser);
      if (cell?.status !== "ok") return make("td", { title: cell?.reason || "" }, cell && tag(cell.status));
      const box = make("td", { title: cell.shown.interval }, cell.shown.speedup || cell.shown.time);
      const depth = Math.min(0.4, Math.abs(Math.log2(cell.speedup || 1)) * 0.3);
      box.style.background = `rgba(${cell.speedup > 1 ? "27,158,119" : "217,95,2"},${depth})`;
      box.className = group.winner === fuser ? "won" : "";
      return box;
    };
    body.append(make("table", { className: "grid" },
      make("tr", {}, ["", ...fusers].map((name) => make("th", {}, name))),
      groups.map((group) => make("tr", {}, make("td", {}, group.title), fusers.map((f) => entry(group, f))))));
  });
}

function problems(parent, cells) {
  const order = (cell) => ["bad", "odd", ""].indexOf(toneOf(cell.status));
  const unsound = cells.filter((cell) => cell.status !== "ok").sort((a, b) => order(a) - order(b));
  const reasons = [...groupBy(unsound, (cell) => `${cell.status} ${cell.reason}`).values()];
  if (!reasons.length) return;
  const textOf = (own) => `${own[0].status} ${own[0].reason} ${own.map((cell) => cell.id).join(" ")}`;
  paged(section(parent, "What failed or was skipped, and why"), reasons, 8, textOf, (body, page) => {
    for (const own of page) {
      const more = own.length > 2 ? `, and ${own.length - 2} more` : "";
      body.append(make("div", { className: "problem" }, tag(own[0].status), ` ${own[0].reason}`,
        make("div", { className: "quiet" }, own.slice(0, 2).map((cell) => cell.id).join(", ") + more)));
    }
  });
}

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
        : label(varied.map((key) => JSON.stringify(cell.shape[key] ?? null)).join(", ") || "its one shape");
      const sound = groups.flatMap((group) => group.cells).filter((cell) => cell.status === "ok");
      if (!sound.length) return boxes[i].append(quiet("No cell is ok."));
      if (numeric) sound.sort((a, b) => place(a) - place(b));
      const traces = [...groupBy(sound, (cell) => cell.fuser)].map(([fuser, own]) => ({
        name: label(fuser), x: own.map(place), y: own.map((cell) => cell.time_s),
        mode: numeric ? "lines+markers" : "markers", marker: { color: colourOf(fusers, fuser), size: 7 },
      }));
      const ticks = distinct(sound.map(place));
      plot(boxes[i], traces, {
        height: 260 + 10 * traces.length,
        xaxis: {
          type: numeric ? "log" : "category", title: { text: label(varied.join(", ")) },
          ...(numeric && ticks.length <= 10 ? { tickvals: ticks } : {}),
        },
        yaxis: { type: "log", tickformat: ".3~s", ticksuffix: "s", ...logTicks(sound.map((cell) => cell.time_s)) },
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

function earnedBack(cell) {
  if (cell.earn_back === 0) return `${cell.shown.compile}, ahead from the first call`;
  if (cell.earn_back !== null) return `${cell.shown.compile}, repaid in ${count(Number(cell.earn_back.toPrecision(2)), "call")}`;
  return label(cell.shown.compile + (cell.speedup ? ", no clear saving" : ""));
}

function drawRun(parent, run) {
  const cells = run.groups.flatMap((group) => group.cells);
  const fusers = distinct(cells.map((cell) => cell.fuser));
  const ifOk = (key) => (cell) => (cell.status === "ok" ? cell[key] : null);
  const room = (groups, valueOf, factor) => [0, factor * Math.max(...groups.flatMap((g) => g.cells).map(valueOf))];
  const chart = (title, note, size, draw) => paged(section(parent, title, note), run.groups, size, titleOf, draw);

  answer(parent, run, fusers);
  winners(parent, run);
  problems(parent, cells);
  chart("Speed-ups", "Over the baseline, with 95% intervals. Right of the line is faster.", 10, (body, groups) => {
    const dots = (own) => ({
      mode: "markers", error_x: whiskers(own.map((c) => c.speedup), own.map((c) => c.speedup_interval)),
    });
    const values = groups.flatMap((group) => group.cells.map((cell) => cell.speedup || 1));
    const xaxis = { type: "log", tickformat: ".3~g", ticksuffix: "x", ...logTicks(values) };
    byFuser(body, groups, fusers, ifOk("speedup"), dots, xaxis, [upright(1, { color: "#1c2430", width: 1 })]);
  });
  timeByShape(parent, run, fusers);
  chart("Compile time", "From an empty cache, and the calls that it takes to earn it back.", 8, (body, groups) =>
    byFuser(body, groups, fusers, ifOk("compile_s"), bars(earnedBack),
      { ticksuffix: " s", range: room(groups, ifOk("compile_s"), 1.45) }));
  chart("Peak memory", "What each cell needed beyond an idle process.", 8, (body, groups) =>
    byFuser(body, groups, fusers, ifOk("peak_memory_bytes"), bars((cell) => label(cell.shown.memory)),
      { tickformat: "~s", ticksuffix: "B", range: room(groups, ifOk("peak_memory_bytes"), 1.15) }));

  const figure = (title, key, field) => [title, (cell) => cell.shown[key], (cell) => cell[field]];
  const columns = [
    ["cell", (cell) => cell.id, (cell) => cell.id],
    figure("time", "time", "time_s"),
    figure("speed-up", "speedup", "speedup"),
    figure("interval", "interval", "speedup"),
    figure("traffic", "traffic", "bytes_per_s"),
    figure("compute", "compute", "flops_per_s"),
    figure("compile", "compile", "compile_s"),
    figure("memory", "memory", "peak_memory_bytes"),
    ["status", (cell) => [tag(cell.status), cell.warnings.length ? " ⚠" : ""], (cell) => cell.status],
  ].filter(([, show]) => cells.some(show));
  const textOf = (cell) => `${cell.id} ${cell.status} ${cell.warnings.map((warning) => warning.code)}`;
  const note = "Click a title to sort, and a row for its samples, evidence, log and rerun command.";
  cellTable(section(parent, "Every cell", note), cells, columns, textOf, details);
}
