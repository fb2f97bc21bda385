const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const isExact = (trial) => ["ok", "over_limit"].includes(data.rows[trial]?.state);
const exact = data.rows.filter((row) => isExact(row.trial));
const timings = [...new Set(exact.map((row) => row.timing))];
const TIMING_COLOURS = { modelled: "#0969da", measured: "#1a7f37" };
const MODE_COLOURS = { whole: "#6b9bd1", rows: "#f0a04b", patches: "#7fbf7b" };
const RED = "#cf222e";
const INK = "#1f2328";
const BYTES = { tickformat: ",d", zeroline: false };
// What the reader has chosen and typed. The address keeps it, through a reload and for a link.
const view = {};
// What follows from `view`: the budget, its verdict, and the row that the whole page is about. Only `show` writes it.
const shown = {};

const whole = (value) => (value === null ? "" : value.toLocaleString("en-US"));
const ms = (value) => (value === null ? "" : value.toFixed(value < 1 ? 4 : 2));
const percent = (value) => (value === null ? "" : `${value.toFixed(1)}%`);
const timingOf = (row) => row.timing + (row.rough ? ", rough" : "") + (row.no_wait_states ? ", no wait states" : "");
const SPELLINGS = { size: whole, time: ms, percent: (value) => value.toFixed(1) };
const decimal = (value) => (value === null ? "" : value.toLocaleString("en-US", value < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 }));
// The objectives of which some trial has a figure.
const FIGURES = data.figures.map((figure) => ({
  ...figure, show: SPELLINGS[figure.quantity] ?? decimal, title: [figure.label, figure.unit === "B" ? "bytes" : figure.unit].filter(Boolean).join(", "),
}));
const figureOf = (key) => FIGURES.find(({ name, column }) => key === name || key === column);
const withUnit = ({ show, unit }, value) => `${show(value)}${["%", ""].includes(unit) ? "" : " "}${unit}`;
const COSTS = FIGURES.filter(({ name }) => ["energy", "price"].includes(name));
const describeCosts = (row) => COSTS.filter(({ column }) => row[column] !== null).map((figure) => `${figure.label} ${withUnit(figure, row[figure.column])}`);
const betterThan = (row) => (row.pareto ? undefined : exact.find((other) => other.pareto && other.timing === row.timing
  && data.objectives.map(figureOf).every(({ column, sign }) => sign * other[column] <= sign * row[column])));
const scored = data.recipes.length > 0;
const patches = (row) =>
  row.n_patches > 1 ? `${row.n_patches}×${row.n_patches}, split ${row.split_index}` : "none";
// Plotly reads its labels as markup, and names come from the model file.
const plain = (text) => String(text).replace(/[&<>]/g, (c) => `&#${c.charCodeAt(0)};`);

const ascending = (...keys) => (a, b) => keys.map((key) => key(a) - key(b)).find(Boolean) ?? 0;
const least = (rows, ...keys) => [...rows].sort(ascending(...keys))[0];
const listed = (items) => new Intl.ListFormat("en-GB").format(items);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const layersOf = (build) =>
  build.layers.map(([label, place, operator, shape, kernel, mode], position) => ({ label, place, operator, shape, kernel, mode, position }));

function draw(id, traces, layout) {
  const common = {
    margin: { l: 58, r: 12, t: 28, b: 44 },
    font: { family: "system-ui, sans-serif", size: 12 },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
    hovermode: "closest",
    showlegend: true,
  };
  const options = { responsive: true, displaylogo: false, displayModeBar: false };
  return Plotly.react(id, traces, Object.assign(common, layout), options);
}

function addRow(part, cells, tag, numeric) {
  const line = part.insertRow();
  cells.forEach((text, column) => {
    line.append(element(tag, { textContent: text, className: numeric.includes(column) ? "n" : "" }));
  });
  return line;
}

function fill(table, head, rows, numeric = []) {
  table.replaceChildren();
  addRow(table.createTHead(), head, "th", numeric);
  const body = table.createTBody();
  rows.forEach((cells) => addRow(body, cells, "td", numeric));
}
