// In a study of several candidates the reader chooses the axes and the colours, and narrows the trials.
const GROUPS = { model: "model", board: "chip", clock_hz: "clock" };
const groupName = (key, value) => (key === "clock_hz" ? `${value / 1e6} MHz` : value);
const valuesOf = (key, rows = data.rows) =>
  [...new Set(rows.map((row) => row[key]))].sort((a, b) => String(a).localeCompare(String(b), "en", { numeric: true }));
const candidateOf = (row) => `${row.model} on ${row.board} at ${groupName("clock_hz", row.clock_hz)}`;
const isWanted = (row) => Object.keys(GROUPS).every((key) => !view[key] || String(row[key]) === view[key]);
const wanted = () => exact.filter(isWanted);

// Each control sets the key of `view` that its id ends with.
const MENUS = {
  x: FIGURES.map(({ column, label }) => [label, column]),
  y: FIGURES.map(({ column, label }) => [label, column]),
  colour: Object.entries(GROUPS).map(([key, label]) => [label, key]),
  goal: [["the usual choice", ""], ...FIGURES.map(({ name, label, sign }) => [`the ${sign > 0 ? "least" : "most"} ${label}`, name])],
  ...Object.fromEntries(Object.keys(GROUPS).map((key) =>
    [key, [["all", ""], ...valuesOf(key, [...data.rows, ...data.absent]).map((value) => [groupName(key, value), String(value)])]])),
};

function startMenus() {
  for (const [key, options] of Object.entries(MENUS)) {
    const menu = byId(`choose-${key}`);
    if (!menu) continue;
    menu.append(...options.map(([label, value]) => new Option(label, value)));
    const choosesAgain = key === "goal" || key in GROUPS;
    menu.onchange = () => change({ [key]: menu.value, ...(choosesAgain && { trial: null }) });
  }
}

function showCandidates() {
  for (const key of Object.keys(MENUS)) if (byId(`choose-${key}`)) byId(`choose-${key}`).value = view[key];
  if (!data.choice) return;
  const tried = Map.groupBy(data.rows.filter(isWanted), candidateOf);
  const standing = (rows) => {
    const leading = rows.filter((row) => row.pareto).map((row) => row.trial);
    if (leading.length) return ["On the front", `Trial${leading.length > 1 ? "s" : ""} ${leading.join(", ")}.`];
    if (rows[0].origin === "training") return [`Not built: ${rows[0].state}`, rows[0].error];
    const rival = rows.map(betterThan).find(Boolean);
    return ["Built, and not on the front", rival ? `Trial ${rival.trial}, ${candidateOf(rival)}, is at least as good.` : rows[0].error];
  };
  const lines = [
    ...[...tried.values()].map((rows) => [rows[0], rows.length, ...standing(rows)]).sort(ascending((line) => line[2] !== "On the front")),
    ...data.absent.filter(isWanted).map((each) => [each, 0, each.cause, each.reason]),
  ];
  const cells = ([row, ...rest]) => [...Object.keys(GROUPS).map((key) => groupName(key, row[key])), ...rest];
  fill(byId("candidates"), [...Object.values(GROUPS), "trials", "outcome", "why"], lines.map(cells), [2, 3]);
}

// A filled marker is on the front. The colours stay the same whatever is filtered.
function candidateTraces(axes) {
  const rows = wanted();
  return valuesOf(view.colour, exact).map((value, place) => {
    const own = rows.filter((row) => row[view.colour] === value).sort(ascending((row) => -row.pareto));
    const symbol = (row) => (isOver(row) ? "x" : `${row.timing === "measured" ? "diamond" : "circle"}${row.pareto ? "" : "-open"}`);
    return points(own, axes, plain(groupName(view.colour, value)), {
      color: data.palette[place % data.palette.length],
      symbol: own.map(symbol),
      size: own.map((row) => (row.pareto ? 10 : 8)),
      opacity: own.map((row) => (row.pareto && !isOver(row) ? 1 : 0.5)),
    });
  });
}
