// What each point of accuracy buys. A recipe's trials lie on one level, with its interval as a bar.
function drawAccuracy() {
  const axes = ["flash_bytes", "accuracy"];
  const tried = data.recipes.map((recipe) => [recipe, exact.filter((row) => row.recipe === recipe.label)])
    .filter(([, rows]) => rows.length);
  const traces = [
    {
      name: "95% interval", mode: "markers", marker: { color: "#8c959f", size: 1 },
      x: tried.map(([, rows]) => least(rows, (row) => row.flash_bytes).flash_bytes),
      y: tried.map(([recipe]) => recipe.accuracy),
      error_y: {
        color: "#8c959f", thickness: 1,
        array: tried.map(([recipe]) => recipe.interval[1] - recipe.accuracy),
        arrayminus: tried.map(([recipe]) => recipe.accuracy - recipe.interval[0]),
      },
    },
    ...trialTraces(axes),
    ...chosenTraces(axes),
  ];
  const { accuracy } = shown.limits;
  const floor = { type: "line", xref: "paper", x0: 0, x1: 1, y0: accuracy, y1: accuracy, line: { color: RED, dash: "dash", width: 1.2 } };
  return draw("accuracy", drawable(traces), {
    uirevision: "kept",
    hovermode: false,
    xaxis: { title: { text: "flash, bytes" }, ...BYTES },
    yaxis: { title: { text: "accuracy, %" }, zeroline: false },
    shapes: accuracy ? [floor] : [],
  });
}
