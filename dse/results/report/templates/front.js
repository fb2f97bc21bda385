const NARROW = matchMedia("(max-width: 600px)");
const CHOSEN = { symbol: "circle-open", size: 19, color: INK, line: { width: 2 } };

// A marker for each row. The pointer finds the trials of a trace by its `customdata`.
const points = (rows, [x, y], name, marker = {}) => ({
  name, legendgroup: name, mode: "markers", marker,
  x: rows.map((row) => row[x]), y: rows.map((row) => row[y]), customdata: rows.map((row) => row.trial),
});

// The front is drawn last, so it lies on top.
function trialTraces(axes) {
  return timings.flatMap((timing) => {
    const own = exact.filter((row) => row.timing === timing);
    const [within, over] = [own.filter((row) => !isOver(row)), own.filter(isOver)];
    const suffix = timings.length > 1 ? `, ${timing}` : "";
    const color = TIMING_COLOURS[timing];
    return [
      points(within.filter((row) => !row.pareto), axes, `other trials${suffix}`, { color, opacity: 0.3, size: 7 }),
      points(over, axes, `over ${shown.typed ? "the budget" : "a limit"}${suffix}`,
        { color: RED, symbol: "x", size: 8, opacity: over.map((row) => (row.pareto ? 0.9 : 0.45)) }),
      points(within.filter((row) => row.pareto), axes, `front${suffix}`, { color, size: 9 }),
    ];
  });
}

const ring = (rows, axes, name, style) => ({ ...points(rows, axes, name, CHOSEN), customdata: undefined, ...style });

// The second trace leaves room for the ring around any point, so that the axes stay still when another is chosen.
const chosenTraces = (axes) => [
  ring(shown.row ? [shown.row] : [], axes, "chosen"),
  ring(wanted(), axes, "room", { opacity: 0, showlegend: false }),
];

// With a uid, a trace that the reader has hidden stays hidden when others come and go.
const drawable = (traces, panel = "") => traces.filter((trace) => trace.x.length)
  .map((trace) => ({ ...trace, uid: `${trace.name}${panel}${trace.mode}`.replace(/\W/g, "") }));

const frontOf = (timing) =>
  wanted().filter((row) => row.pareto && row.timing === timing).sort(ascending((row) => row[view.x], (row) => -row[view.y]));

// Candidates can differ a hundredfold, which only a logarithmic axis shows.
function axisOf(column) {
  const { name, title, scale, quantity } = figureOf(column);
  const note = name === "latency" ? ` (${[...new Set(wanted().map(timingOf))].sort().join(data.choice ? "; " : " and ") || data.timing})` : "";
  const [low, high] = spanOf(wanted().map((row) => row[column]));
  const isLog = data.choice && scale === "log" && high > 4 * low;
  const ticks = isLog ? { type: "log", dtick: high < 300 * low ? "D2" : 1, tickformat: ",~g", minorloglabels: "complete" } : { type: "linear" };
  return { title: { text: title + note }, zeroline: false, ...(quantity === "size" && BYTES), ...ticks };
}

const spanOf = (values) => values.filter((value) => value !== null)
  .reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, 0]);

function drawFront() {
  const axes = [view.x, view.y];
  const title = `${figureOf(view.y).label} against ${figureOf(view.x).label}`;
  byId("front-title").textContent = title[0].toUpperCase() + title.slice(1);
  const steps = (data.stepped ? timings : []).map((timing) => ({
    ...points(frontOf(timing), axes, `front${timings.length > 1 ? `, ${timing}` : ""}`),
    mode: "lines", line: { shape: "hv", color: TIMING_COLOURS[timing], width: 1.5 }, showlegend: false, customdata: undefined,
  }));
  const traces = [...steps, ...(data.choice ? candidateTraces : trialTraces)(axes)];
  if (data.baseline) {
    const marker = { symbol: "diamond-open", size: 16, color: "#9a6700", line: { width: 2 } };
    traces.push(ring([data.baseline], axes, data.baseline.label, { marker }));
  }
  traces.push(...limitLines(traces), ...chosenTraces(axes));
  const layout = {
    uirevision: Object.keys(MENUS).map((key) => view[key]).join(),
    hovermode: false,
    xaxis: axisOf(view.x),
    yaxis: axisOf(view.y),
  };
  if (!data.close_up) return draw("front", drawable(traces), layout);
  const again = drawable(traces, "near").map((trace) => ({ ...trace, xaxis: "x2", yaxis: "y2", showlegend: false }));
  return draw("front", [...drawable(traces), ...again], withCloseUp(layout, data.close_up));
}

// All trials first, and beside or below them the shaded part.
function withCloseUp(layout, { sram_kib, latency_ms: y }) {
  const x = sram_kib.map((kib) => kib * 1024);
  const shade = { type: "rect", layer: "below", line: { width: 0 }, fillcolor: "rgba(89, 99, 110, 0.04)" };
  const [xs, ys] = NARROW.matches
    ? [[[0, 1], [0, 1]], [[0.58, 1], [0, 0.42]]]
    : [[[0, 0.45], [0.53, 1]], [[0, 1], [0, 1]]];
  return {
    ...layout,
    xaxis: { ...layout.xaxis, domain: xs[0] },
    yaxis: { ...layout.yaxis, domain: ys[0] },
    xaxis2: { title: { text: "SRAM, bytes, near the knee" }, ...BYTES, domain: xs[1], anchor: "y2", range: x },
    yaxis2: { anchor: "x2", domain: ys[1], range: [...y] },
    shapes: [
      { ...shade, fillcolor: "rgba(89, 99, 110, 0.18)", x0: x[0], x1: x[1], y0: y[0], y1: y[1] },
      { ...shade, xref: "x2 domain", yref: "y2 domain", x0: 0, x1: 1, y0: 0, y1: 1 },
    ],
  };
}

// A limit far beyond the points would squeeze them into a corner: it waits in the legend.
function limitLines(traces) {
  const span = (axis) => spanOf(traces.flatMap((trace) => trace[axis]));
  return [["x", "y", "dash"], ["y", "x", "dot"]].flatMap(([along, across, dash]) => {
    const figure = figureOf(view[along]);
    const limit = shown.limits[figure.name] * figure.per_limit;
    if (!limit) return [];
    const name = `${figure.label} limit, ${withUnit({ ...figure, show: whole }, +limit.toFixed(3))}`;
    return {
      name, legendgroup: name, mode: "lines", line: { color: RED, dash, width: 1.2 },
      visible: limit < span(along)[1] * 1.5 ? true : "legendonly",
      [along]: [limit, limit],
      [across]: [span(across)[0] * 0.95, span(across)[1] * 1.05],
    };
  });
}
