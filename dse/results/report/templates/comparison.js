// The chosen trial beside another build: the layer-by-layer one, unless the reader names a trial.
const asReference = (row) => ({ ...row, key: String(row.trial), label: `trial ${row.trial}${data.choice ? `, ${candidateOf(row)}` : ""}`, build: data.details[row.trial] });
const REFERENCES = [
  ...(data.baseline ? [{ timing: data.timing, accuracy: data.recipes[0]?.accuracy, ...data.baseline, key: "baseline" }] : []),
  ...exact.filter((row) => data.details[row.trial]).map(asReference),
];

function showFigures(row, other) {
  const signed = (change) => `${change > 0 ? "+" : ""}${change.toFixed(1)}`;
  const figure = (label, key, show) => [label, show(other[key]), show(row[key]), `${signed((row[key] / other[key] - 1) * 100)}%`];
  // A measured latency says nothing against a modelled one.
  const latency = row.timing === other.timing
    ? figure(`latency, ms (${timingOf(row)})`, "latency_ms", ms)
    : ["latency, ms", `${ms(other.latency_ms)} ${other.timing}`, `${ms(row.latency_ms)} ${row.timing}`, ""];
  fill(byId("figures"), ["", other.label, "this trial", "change"], [
    latency,
    ...COSTS.filter(({ column }) => row[column] && other[column]).map(({ title, column }) => figure(title, column, decimal)),
    figure("SRAM, bytes", "sram_bytes", whole),
    figure("flash, bytes", "flash_bytes", whole),
    ...(scored ? [["accuracy", percent(other.accuracy), percent(row.accuracy), `${signed(row.accuracy - other.accuracy)} points`]] : []),
  ], [1, 2, 3]);
}

// One operator can become several layers, each with a kernel, and one build can lack a layer of the other.
function kernelDifferences(...builds) {
  const layers = builds.map(layersOf);
  const swaps = new Map();
  for (const layer of new Map(layers.flat().map((layer) => [layer.label, layer])).values()) {
    const kernels = layers.map((own) => own.filter(({ label }) => label === layer.label).map(({ kernel }) => kernel));
    const names = kernels.map((own) => own.join(" + ") || "no such layer");
    if (names[0] === names[1]) continue;
    if (!swaps.has(names.join())) swaps.set(names.join(), { names, kernels: kernels.flat(), members: [] });
    swaps.get(names.join()).members.push(layer);
  }
  return [...swaps.values()];
}

function showDifferences(build, other) {
  const knobs = Object.keys(build.knobs).filter((knob) => build.knobs[knob] !== other.build.knobs[knob]);
  const swaps = kernelDifferences(other.build, build);
  const places = (layers) => (layers.length > 1 ? `operators ${layers.map(({ label }) => label).join(", ")}` : layers[0].place);
  const lines = [
    ...knobs.map((knob) => [knob, other.build.knobs[knob], build.knobs[knob]]),
    ...swaps.map(({ names, members }) => [`kernel of ${places(members)}`, ...names]),
  ];
  if (!lines.length) return remark("Nothing: both are the same build.");
  fill(byId("differences"), ["choice", other.label, "this trial"], lines);

  const terms = new Map(knobs.map((knob) => [data.knobs[knob], new Set([knob])]));
  if (swaps.length) terms.set("The routine that computes a layer. Each gives the same values, at its own cost.", new Set(["kernel"]));
  for (const [word, meaning] of swaps.flatMap(({ kernels }) => kernels).flatMap((kernel) => Object.entries(data.kernels[kernel]))) {
    terms.set(meaning, (terms.get(meaning) ?? new Set()).add(word));
  }
  byId("glossary").replaceChildren(...[...terms].flatMap(([meaning, words]) =>
    [element("dt", { textContent: [...words].join(", ") }), element("dd", { textContent: meaning })]));
}

function remark(words) {
  byId("differences").replaceChildren();
  addRow(byId("differences"), [words], "td", []);
  byId("glossary").replaceChildren();
}

function showComparison(row) {
  const other = REFERENCES.find(({ key }) => key === view.against) ?? REFERENCES[0] ?? asReference(row);
  const build = data.details[row.trial];
  byId("against").value = other.key;
  showFigures(row, other);
  if (data.choice && row.model !== other.model) remark("These are different models, so their layers do not compare.");
  else if (build && other.build) showDifferences(build, other);
  else remark("This page lacks the details of one of the two.");
}
