// Colours, number formats and the helpers that draw Plotly charts.

const PALETTE = ["#6b7686", "#2a6fdb", "#e08214", "#1b9e77", "#c23b8f", "#7b52c7", "#8a5a1c", "#12b4d0", "#d62f23", "#9aad12", "#16305e", "#f08fb4"];
const TONE_COLOURS = { bad: "#c62f23", good: "#1b9e77", odd: "#e08214", "": PALETTE[0] };

// Beyond the palette, each further hue is a golden angle from the last, so that none repeats.
function colourOf(names, name) {
  const i = names.indexOf(name);
  return PALETTE[i] || `hsl(${Math.round(i * 137.508) % 360}, 55%, ${i % 2 ? 32 : 52}%)`;
}

// Escapes a label, because Plotly interprets some HTML tags in it, including links.
const label = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const clipped = (text, most = 46) =>
  label(text.length > most ? `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}` : text);

const rounded = (value) => Number(value.toPrecision(3));
const ratioText = (ratio) => `${ratio >= 0.1 && ratio < 10 ? ratio.toFixed(2) : rounded(ratio)}x`;

// Writes an axis's tick, as in `50 us` or `2 GB`.
function tickText(value, unit) {
  if (value === 0) return "0";
  const prefixes = { s: [[1, ""], [1e-3, "m"], [1e-6, "u"], [1e-9, "n"]], dB: [[1, ""]] }[unit] ||
    [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""]];
  const [size, prefix] = prefixes.find(([least]) => rounded(Math.abs(value)) >= least) || prefixes.at(-1);
  return `${rounded(value / size)} ${prefix}${unit}`.trim();
}

// Returns round values from `low` to `high`, evenly spaced.
function linearTicks(low, high, most = 5) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map((n) => n * power).find((size) => (high - low) / size <= most);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => Number(((first + i) * step).toPrecision(9)));
}

// The same for a logarithmic axis. Plotly's own ticks there would write 50 as "5".
function logTicks(low, high, most = 6) {
  if (high / low < 2.5) return linearTicks(low, high, most - 1);
  const decades = Array.from({ length: 30 }, (_, i) => i - 12);
  const within = (steps, every) => decades.filter((n) => n % every === 0)
    .flatMap((n) => steps.map((step) => Number(`${step}e${n}`))).filter((value) => value >= low && value <= high);
  return [within([1, 1.5, 2, 3, 5, 7], 1), within([1, 2, 5], 1), within([1, 3], 1), within([1], 1), within([1], 2)].find((ticks) => ticks.length <= most) || within([1], 3);
}

function plot(parent, traces, layout) {
  const axis = { gridcolor: "#edf0f3", zeroline: false, automargin: true, ticklabelstandoff: 4 };
  Plotly.newPlot(
    parent.appendChild(make("div")),
    traces,
    {
      font: { family: "system-ui, sans-serif", size: 12, color: "#1c2430" },
      margin: { l: 10, r: 20, t: 34, b: 10 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      showlegend: true,
      ...layout,
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
    },
    { displayModeBar: false, responsive: true },
  );
}

const verticalLine = (x, line) => ({ type: "line", x0: x, x1: x, y0: 0, y1: 1, yref: "paper", line });

function errorBars(values, intervals) {
  return {
    array: values.map((value, i) => (intervals[i] ? intervals[i][1] - value : 0)),
    arrayminus: values.map((value, i) => (intervals[i] ? value - intervals[i][0] : 0)),
    symmetric: false, thickness: 1.4, width: 3,
  };
}
