// With no trial chosen, the page shows the one that the budget picks.
const DEFAULTS = {
  trial: null, against: "", all: data.knee === null, sort: "latency_ms", descending: false,
  ...Object.fromEntries([...Object.keys(BUDGETS), ...Object.keys(MENUS)].map((key) => [key, ""])), ...data.axes,
};

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  Object.assign(view, DEFAULTS, { against: given.get("against") ?? "" });
  if (/^\d+$/.test(given.get("trial")) && isExact(+given.get("trial"))) view.trial = +given.get("trial");
  if (COLUMNS.some(([key]) => key === given.get("sort"))) view.sort = given.get("sort");
  for (const key of ["all", "descending"]) if (given.has(key)) view[key] = given.get(key) === "true";
  for (const kind of Object.keys(BUDGETS)) byId(`max-${kind}`).value = view[kind] = given.get(kind) ?? "";
  for (const [key, options] of Object.entries(MENUS)) if (options.some(([, value]) => value === given.get(key))) view[key] = given.get(key);
  return show();
}

// Only a change of the chosen trial is a step for Back to undo.
function change(changes) {
  const isStep = "trial" in changes && changes.trial !== view.trial;
  Object.assign(view, changes);
  show();
  const kept = Object.entries(view).filter(([key, value]) => value !== DEFAULTS[key]);
  history[isStep ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(kept)}`);
}

const choose = (row) => change({ trial: row.trial });

// Each keystroke counts at once. Were a budget applied when its field lost the focus, a click on Copy would change the trial.
function applyBudget(event) {
  event.preventDefault();
  if (event.target.matches("select")) return;
  change({ trial: null, ...Object.fromEntries(Object.keys(BUDGETS).map((kind) => [kind, byId(`max-${kind}`).value])) });
}

function show() {
  const before = shown.row;
  Object.assign(shown, readBudget());
  shown.verdict = pick(shown);
  const row = shown.row = data.rows[view.trial] ?? shown.verdict.row;
  const detail = data.details[row?.trial];
  byId("only-front").checked = !view.all;
  byId("chosen").hidden = byId("bar").hidden = !row;
  byId("inside").hidden = !detail;
  showBudget();
  showCandidates();
  showOverlaps();
  drawTable();
  if (row) {
    showStanding(row);
    showCommand(row);
    showComparison(row);
  }
  if (row && row !== before) revealInTable(row);
  if (row !== before && detail) {
    drawLayerTimes(row, detail);
    drawMemory(row, detail);
  }
  return Promise.all([drawFront(), byId("accuracy") && drawAccuracy()]);
}

function standing(row) {
  if (row.state === "over_limit") return "over a limit";
  if (!row.pareto) return "not on the front";
  return row.trial === data.knee ? "the knee of the front" : "on the front";
}

function showStanding(row) {
  const title = `Trial ${row.trial}, ${standing(row)}`;
  byId("chosen-title").textContent = title;
  byId("summary").textContent = `${title}: ${data.choice ? `${candidateOf(row)}, ` : ""}${ms(row.latency_ms)} ms ${timingOf(row)}, ${whole(row.sram_bytes)} B of SRAM`
    + describeCosts(row).map((words) => `, ${words}`).join("")
    + (row.recipe === "original" ? "" : `, ${row.recipe}: not the original model`)
    + (shown.typed && isOver(row) ? `. Over the budget: ${overBy(row)}` : "");
  byId("bar").classList.toggle("warned", !row.pareto || isOver(row));
  const better = betterThan(row);
  byId("off-front").textContent = row.error || (better ? `Trial ${better.trial} is at least as ${data.choice ? "good" : "fast and as small"}.` : "");
}

byId("against").append(...REFERENCES.map(({ label, key }) => new Option(label, key)));
byId("against").onchange = (event) => change({ against: event.target.value });
byId("only-front").onchange = (event) => change({ all: !event.target.checked });
byId("budget").onsubmit = byId("budget").oninput = applyBudget;
byId("copy").onclick = copyCommand;
byId("front").classList.toggle("two", Boolean(data.close_up));
draw("progress", [{
  x: data.progress.map(([trial]) => trial), y: data.progress.map(([, share]) => share),
  mode: "lines+markers", line: { shape: "hv", color: TIMING_COLOURS[data.timing] },
  hovertemplate: "trial %{x}: %{y}%<extra></extra>",
}], {
  showlegend: false, xaxis: { title: { text: "trial" }, zeroline: false },
  yaxis: { title: { text: "hypervolume, % of the latest" }, range: [0, 105] },
});
if (byId("parameters")) drawParameters();
startMenus();
startTable();
readAddress().then((plots) => plots.filter(Boolean).forEach(followPointer));
addEventListener("keydown", stepByKey);
addEventListener("popstate", readAddress);
NARROW.onchange = drawFront;
