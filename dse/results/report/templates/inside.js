const SLOWEST_NAMED = 5;

function layerAxis(layers) {
  const step = Math.ceil(layers.length / 16);
  const positions = layers.map((_, position) => position).filter((position) => position % step === 0);
  return {
    title: { text: "layers in order, by operator index" },
    tickvals: positions, ticktext: positions.map((position) => layers[position].label),
    range: [-0.6, layers.length - 0.4], zeroline: false, showgrid: false,
  };
}

const named = (layer) => `${layer.place} (${layer.operator})`;

function drawLayerTimes(row, detail) {
  const layers = layersOf(detail);
  const time = (layer) => detail.ms[layer.position];
  const bars = Object.entries(MODE_COLOURS).map(([mode, color]) => {
    const own = layers.filter((layer) => layer.mode === mode);
    return {
      type: "bar", name: mode === "rows" ? "streamed" : mode, marker: { color },
      width: 0.8,  // Left open, it is the least gap between bars of the same colour.
      x: own.map((layer) => layer.position),
      y: own.map(time),
      hovertext: own.map((layer) => plain(`${named(layer)}, ${layer.shape}, ${layer.kernel}`)),
      hovertemplate: "%{hovertext}<br>%{y:.3r} ms<extra></extra>",
    };
  });
  draw("layers", bars.filter((trace) => trace.x.length), {
    barmode: "overlay", xaxis: layerAxis(layers), yaxis: { title: { text: `ms (${row.timing})` } },
  });
  const slowest = layers.filter(time).sort(ascending((layer) => -time(layer))).slice(0, SLOWEST_NAMED);
  fill(byId("slowest"), ["the slowest layers", "ms", "share", "output", "kernel"], slowest.map((layer) =>
    [named(layer), ms(time(layer)), percent(100 * time(layer) / row.latency_ms), layer.shape, layer.kernel]), [1, 2]);
}

function drawMemory(row, detail) {
  const layers = layersOf(detail);
  const blocks = Object.entries(data.colours).map(([kind, color]) => {
    const own = detail.buffers.filter((buffer) => buffer[0] === kind);
    return {
      type: "bar", name: kind, opacity: 0.75, marker: { color, line: { color: "#24292f", width: 0.5 } },
      base: own.map(([, offset]) => offset),
      y: own.map(([, , size]) => size),
      x: own.map(([, , , first, last]) => (first + last) / 2),
      width: own.map(([, , , first, last]) => last - first + 1),
      hovertext: own.map(([, offset, size, , , name]) =>
        `${plain(name.slice(-60))}<br>${whole(size)} B at ${whole(offset)}`),
      hovertemplate: "%{hovertext}<extra></extra>",
    };
  });
  const most = Math.max(0, ...detail.live);
  const peaks = layers.filter((layer) => detail.live[layer.position] === most);
  const parts = { arena: row.arena_bytes, state: detail.state_bytes, stack: row.stack_bytes };
  const sizes = Object.entries(parts).filter(([, size]) => size).map(([part, size]) => `${whole(size)} bytes of ${part}`);
  byId("peak").textContent =
    (peaks.length ? `The peak is ${whole(most)} bytes, at ${listed(new Set(peaks.map(named)))}. ` : "") + `SRAM holds ${listed(sizes)}.`;
  const marks = {
    name: `peak, ${whole(most)} B`, mode: "markers", marker: { color: RED, symbol: "triangle-down", size: 9 },
    x: peaks.map((layer) => layer.position), y: peaks.map(() => most * 1.04),
    hovertext: peaks.map((layer) => plain(named(layer))), hoverinfo: "text",
  };
  const live = {
    name: "live bytes", mode: "lines", line: { shape: "hvh", color: INK, width: 1.5 }, y: detail.live,
    hovertemplate: "%{y:,} B live<extra></extra>",
  };
  draw("memory", [...blocks.filter((trace) => trace.x.length), live, marks], {
    barmode: "overlay", xaxis: layerAxis(layers),
    yaxis: { title: { text: "offset in the arena, bytes" }, ...BYTES, range: [0, row.arena_bytes * 1.1], automargin: true },
  });
}
