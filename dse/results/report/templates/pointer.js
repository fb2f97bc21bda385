// Tooltips and clicks in the plots of trials. Plotly's own would point at any of the markers that overlap.
const MARKER_PIXELS = 4.5;
const REACH_PIXELS = 10;
let hovering = null;

// The one hit test. Returns the trials near the pointer, and first the one that a click chooses.
function trialsAt(plot, { clientX, clientY }) {
  const corner = plot.getBoundingClientRect();
  const [left, top] = [clientX - corner.left, clientY - corner.top];
  const isInside = (axis, pixel) => pixel >= 0 && pixel <= axis._length;
  const hits = plot._fullData.filter((trace) => trace.customdata && trace.visible === true).flatMap((trace) => {
    const [x, y] = [trace.xaxis, trace.yaxis].map((id) => plot._fullLayout[`${id[0]}axis${id.slice(1)}`]);
    if (!isInside(x, left - x._offset) || !isInside(y, top - y._offset)) return [];
    return trace.customdata.map((trial, i) => ({
      row: data.rows[trial],
      distance: Math.hypot(x._offset + x.d2p(trace.x[i]) - left, y._offset + y.d2p(trace.y[i]) - top),
    }));
  });
  const isOnTop = ({ row, distance }) => row.pareto && distance <= MARKER_PIXELS;
  const order = ascending(
    (hit) => !isOnTop(hit),
    (hit) => Math.round(hit.distance / 2),  // Of markers that the eye cannot tell apart, the safest trial comes first.
    ({ row }) => row.timing !== "measured",
    ({ row }) => row.recipe !== "original",
    (hit) => hit.distance,
    ({ row }) => row.trial,
  );
  return hits.filter((hit) => hit.distance <= REACH_PIXELS).sort(order).map((hit) => hit.row);
}

const describeTrial = (row) => [
  `trial ${row.trial}`,
  data.choice && candidateOf(row),
  `${ms(row.latency_ms)} ms ${timingOf(row)}`,
  scored && `${percent(row.accuracy)} accurate, ${row.recipe}`,
  `SRAM ${whole(row.sram_bytes)} B, flash ${whole(row.flash_bytes)} B`,
  describeCosts(row).join(", "),
  `patches: ${patches(row)}; streams: ${row.streams}`,
  `in place: ${row.inplace}; -${row.opt_level}; ${row.arena_region}${row.weights_region && `; weights: ${row.weights_region}`}`,
  overBy(row),
].filter(Boolean).join("\n");

function showTooltip() {
  const tooltip = byId("tooltip");
  const [row, ...others] = hovering ? trialsAt(hovering.plot, hovering.event) : [];
  hovering?.plot.classList.toggle("pointing", Boolean(row));
  tooltip.hidden = !row;
  if (!row) return;
  tooltip.textContent = describeTrial(row) + (others.length ? `\n${others.length} more here: a click lists them under the plot` : "");
  const place = (at, size, room) => `${Math.max(at + 14 + size < room ? at + 14 : at - 14 - size, 0)}px`;
  tooltip.style.left = place(hovering.event.clientX, tooltip.offsetWidth, document.documentElement.clientWidth);
  tooltip.style.top = place(hovering.event.clientY, tooltip.offsetHeight, innerHeight);
}

function listOverlap(list, rows) {
  const label = (row) =>
    [row.trial, data.choice && candidateOf(row), row.recipe !== "original" && row.recipe, timings.length > 1 && row.timing].filter((part) => part !== false).join(", ");
  const buttons = rows.map((row) =>
    element("button", { textContent: label(row), title: describeTrial(row), value: row.trial, onclick: () => choose(row) }));
  list.replaceChildren(...(rows.length > 1 ? ["These trials overlap there:", ...buttons] : []));
}

// A list stays for as long as the chosen trial is one of it.
function showOverlaps() {
  for (const list of document.querySelectorAll(".overlap")) {
    for (const button of list.children) button.ariaPressed = +button.value === shown.row?.trial;
    if (!list.querySelector("[aria-pressed=true]")) list.replaceChildren();
  }
}

function followPointer(plot) {
  const hover = (event) => {
    hovering = event && event.pointerType !== "touch" && !event.buttons ? { plot, event } : null;
    showTooltip();
  };
  let pressed = [];
  plot.addEventListener("pointermove", hover);
  plot.addEventListener("pointerleave", () => hover(null));
  addEventListener("scroll", showTooltip);
  plot.on("plotly_afterplot", showTooltip);
  // Unlike a click, a press knows fractions of a pixel, as the tooltip does. Plotly sends no click after a drag.
  plot.addEventListener("pointerdown", (event) => (pressed = trialsAt(plot, event)), true);
  plot.addEventListener("click", () => {
    plot.focus({ preventScroll: true });  // Plotly keeps the browser from moving the focus.
    if (!pressed.length) return;
    listOverlap(byId(`${plot.id}-overlap`), pressed);
    choose(pressed[0]);
  });
}
