function stateOf(row) {
  if (!isExact(row.trial)) return `${row.state}: ${row.error}`;
  return overBy(row) || (row.pareto ? "front" : row.state.replace("_", " "));
}

const varies = (key) => data.rows.some((row) => row[key] !== data.rows[0][key]);
const COLUMNS = [
  ["trial", "trial", String],
  ...(data.choice ? Object.entries(GROUPS).map(([key, label]) => [key, label, (value) => groupName(key, value)]) : []),
  ["latency_ms", "latency, ms", ms], ...COSTS.map(({ column, title }) => [column, title, decimal]),
  ...(scored ? [["accuracy", "accuracy", percent]] : []),
  ...(data.rows.some((row) => row.kept_back_accuracy) ? [["kept_back_accuracy", "kept back", percent]] : []),
  ["sram_bytes", "SRAM, B", whole], ["flash_bytes", "flash, B", whole],
  ...data.parameters.map(({ name, column }) => [column, name, (value) => String(Number.isFinite(value) ? +value.toPrecision(6) : value ?? "")]),
  ...(scored && !data.parameters.length ? [["recipe", "recipe", String]] : []),
  ...[["mean_power_uw", "mean power, µW", decimal], ["battery_days", "battery, days", decimal]].filter(([key]) => data.rows.some((row) => row[key])),
  ...[["timing", "timing", (_, row) => timingOf(row)], ["opt_level", "opt_level", String], ["arena_region", "arena_region", String],
    ["weights_region", "weights", (value) => value || "flash"]]
    .filter(([key]) => varies(key) || (key === "timing" && varies("rough"))),
  ["state", "state", (_, row) => stateOf(row)], ["streams", "streams", whole], ["n_patches", "patches", (_, row) => patches(row)],
  ["inplace", "in place", String], ["cycles", "cycles", whole],
];
const NUMERIC = COLUMNS.flatMap(([, , show], column) => (!column || [ms, whole, percent, decimal].includes(show) ? [column] : []));

function button(parent, label, onclick) {
  const made = element("button", { type: "button", textContent: label, onclick });
  parent.replaceChildren(made);
  return made;
}

// The head is made once, and the body only when its rows change, so that the focus stays.
function startTable() {
  fill(byId("trials"), COLUMNS.map(() => ""), [], NUMERIC);
  COLUMNS.forEach(([key, label], column) => button(byId("trials").tHead.rows[0].cells[column], label, () =>
    change({ descending: view.sort === key && !view.descending, sort: key })));
}

function listedRows() {
  const valueOf = (row) => (view.sort === "state" ? stateOf(row) : row[view.sort]);
  // The figures of a build that gave wrong values must not lead a ranking.
  const isRanked = (row) => ["trial", "state"].includes(view.sort) || isExact(row.trial);
  const order = (a, b) => {
    if (!isRanked(a) || !isRanked(b)) return isRanked(b) - isRanked(a);
    const [x, y] = [a, b].map(valueOf);
    const sign = typeof x === "string" ? x.localeCompare(String(y), "en", { numeric: true }) : x - y;
    return view.descending ? -sign : sign;
  };
  return data.rows.filter((row) => ((row.pareto || view.all) && isWanted(row)) || row === shown.row).sort(order);
}

const lineOf = (row) => byId("trials").querySelector(`[data-trial="${row.trial}"]`);

function chooseInTable(row) {
  choose(row);
  lineOf(row).querySelector("button").focus();
}

function addTrial(body, row) {
  const line = addRow(body, COLUMNS.map(([key, , show]) => show(row[key], row)), "td", NUMERIC);
  line.dataset.trial = row.trial;
  line.title = stateOf(row);
  if (!isExact(row.trial)) return line.classList.add("faulty");
  line.className = isOver(row) ? "choosable over" : "choosable";
  line.onclick = () => chooseInTable(row);
  button(line.cells[0], row.trial, null).ariaLabel = `Choose trial ${row.trial}`;
}

function drawTable() {
  const table = byId("trials");
  const body = table.tBodies[0];
  const rows = listedRows();
  const contents = JSON.stringify([rows.map((row) => row.trial), shown.asked]);
  if (body.dataset.contents !== contents) {
    body.dataset.contents = contents;
    body.replaceChildren();
    rows.forEach((row) => addTrial(body, row));
  }
  [...body.rows].forEach((line, i) => {
    line.ariaCurrent = line.classList.toggle("chosen", rows[i] === shown.row) ? "true" : null;
  });
  COLUMNS.forEach(([key], column) => {
    table.tHead.rows[0].cells[column].ariaSort = view.sort !== key ? null : view.descending ? "descending" : "ascending";
  });
}

// Only the table scrolls. The page stays where the reader is.
function revealInTable(row) {
  const [box, line] = [byId("trials").parentElement, lineOf(row)];
  const [lowest, highest] = [line.offsetTop + line.offsetHeight - box.clientHeight, line.offsetTop - byId("trials").tHead.offsetHeight];
  box.scrollTop = Math.min(Math.max(box.scrollTop, lowest), highest);
}
