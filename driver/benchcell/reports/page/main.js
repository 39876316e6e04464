// Draws the history if there are several nights, and then the chosen folder.

function drawPage(facts, chosen) {
  const main = document.querySelector("main");
  const folder = facts.folders[chosen];
  main.querySelectorAll(".js-plotly-plot").forEach(Plotly.purge);
  main.replaceChildren();
  for (const history of facts.histories) drawHistory(main, history);
  const source = ["benchcell", folder.name, folder.started?.slice(0, 16).replace("T", " "), folder.commit?.slice(0, 10)];
  main.append(quiet(source.filter(Boolean).join(" · ")));
  if (facts.histories.length) main.lastChild.style.marginTop = "40px";
  if (facts.folders.length > 1) {
    const options = facts.folders.map(({ name }, i) => make("option", { selected: i === chosen }, name));
    const choice = make("select", { ariaLabel: "Run", onchange: () => drawPage(facts, choice.selectedIndex) }, options);
    main.append(make("div", { className: "controls" }, choice));
  }
  (folder.steps ? drawBisect : folder.lines ? drawComparison : drawRun)(main, folder);
}

drawPage(JSON.parse(document.getElementById("facts").textContent), 0);
