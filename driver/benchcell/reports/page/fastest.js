// The answers of `fastest`: for each case, the winner and how every other way did.

const OUTCOME_TONES = { fastest: "good", ties: "good", slower: "", "less precise": "odd", unconfirmed: "odd", fragile: "odd" };

function drawWays(parent, { answer, cells }) {
  const speedupOf = (cell) => cell.values.speedup || (cell.fuser === answer.baseline ? 1 : null);
  const rank = (cell) => (cell.outcome === "fastest" ? Infinity : speedupOf(cell) || 0);
  const blocks = [...cells].sort((a, b) => rank(b) - rank(a)).map((cell) => {
    const { outcome, shown, interval } = cell;
    const tone = OUTCOME_TONES[outcome] ?? toneOf(outcome);
    const figure = shown["speed-up"] || (cell.fuser === answer.baseline ? "baseline" : "");
    const text = [tag(outcome, tone), " ", withRemark(figure, [shown.time, shown.accuracy].filter(Boolean).join(", "))];
    return { title: breakable(cell.fuser), rows: [{ dot: speedupOf(cell), interval, colour: TONE_COLOURS[tone], text }] };
  });
  const values = cells.flatMap((cell) => [speedupOf(cell) || 1, ...extentOf(cell)]);
  rowChart(parent, blocks, logScale([1, ...values], (value) => `${value}x`, 1));
}

function drawFastest(parent, groups) {
  paged(parent, groups.filter((group) => group.answer), 4, null, (body, page) => {
    for (const group of page) {
      const { sentences, not_tried: notTried } = group.answer;
      const holder = section(body, titleOf(group));
      holder.append(make("p", {}, make("b", {}, sentences[0]), " ", sentences.slice(1).join(" ")));
      drawWays(holder, group);
      if (notTried.length) holder.append(make("h3", {}, "Not tried"), ...notTried.map(aside));
    }
  });
}
