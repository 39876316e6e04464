// Draws the history if there are several nights, and then the chosen folder.

const PAGES = { run: drawRun, comparison: drawComparison, bisect: drawBisect };

function drawFolder(parent, folders, chosen) {
  const folder = folders[chosen];
  clear(parent);
  const source = ["benchcell", folder.name, folder.started?.slice(0, 16).replace("T", " "), folder.commit?.slice(0, 10)];
  parent.append(quiet(source.filter(Boolean).join(" · ")));
  if (folders.length > 1) {
    const options = folders.map(({ name }, i) => make("option", { selected: i === chosen }, name));
    const choice = make("select", { ariaLabel: "Run" }, options);
    choice.onchange = () => {
      remember([], String(choice.selectedIndex));
      drawFolder(parent, folders, choice.selectedIndex);
    };
    parent.append(make("div", { className: "controls" }, choice));
  }
  PAGES[folder.kind](parent, folder);
}

function drawPage({ histories, folders }) {
  const main = document.querySelector("main");
  const chosen = Number(new URLSearchParams(location.hash.slice(1)).get("folder"));
  clear(main);
  for (const history of histories) drawHistory(main, history);
  const holder = main.appendChild(styled("", { marginTop: histories.length ? "48px" : 0 }));
  if (folders.length) drawFolder(holder, folders, folders[chosen] ? chosen : 0);
  document.title = `${document.querySelector("h1").textContent} · benchcell`;
}

const FACTS = JSON.parse(document.getElementById("facts").textContent);
drawPage(FACTS);
window.onhashchange = () => drawPage(FACTS);
