// A line of small plots for each parameter of a search of architectures, one for each figure.
function drawParameters() {
  const figures = Object.keys(data.parameters[0].ranks).map(figureOf).filter(Boolean);
  const layout = {
    grid: { rows: data.parameters.length, columns: figures.length, pattern: "independent", xgap: 0.3, ygap: 0.5 },
    height: 60 + 190 * data.parameters.length, showlegend: false, annotations: [],
  };
  const traces = data.parameters.flatMap((parameter, line) => figures.map((figure, column) => {
    const place = line * figures.length + column + 1;
    const axis = place > 1 ? place : "";
    const rows = exact.filter((row) => row[parameter.column] !== null);
    const values = rows.map((row) => (parameter.is_number ? row[parameter.column] : plain(row[parameter.column])));
    const isWide = parameter.is_number && Math.min(...values) > 0 && Math.max(...values) > 30 * Math.min(...values);
    const rank = parameter.ranks[figure.column];
    layout[`xaxis${axis}`] = { title: { text: plain(parameter.name), standoff: 4 }, type: !parameter.is_number ? "category" : isWide ? "log" : "linear", zeroline: false };
    layout[`yaxis${axis}`] = { title: { text: figure.title, standoff: 4 }, zeroline: false };
    if (rank !== null) {
      layout.annotations.push({
        text: `${rank > 0 ? "+" : ""}${rank.toFixed(2)}`, showarrow: false, font: { color: Math.abs(rank) < 0.5 ? "#8c959f" : INK },
        xref: `x${axis} domain`, yref: `y${axis} domain`, x: 1, y: 1, yanchor: "bottom",
      });
    }
    return {
      x: values, y: rows.map((row) => row[figure.column]), xaxis: `x${axis}`, yaxis: `y${axis}`, mode: "markers",
      text: rows.map((row) => `trial ${row.trial}`), hovertemplate: "%{text}: %{x}, %{y}<extra></extra>",
      marker: { color: TIMING_COLOURS[data.timing], size: 7, symbol: rows.map((row) => (row.pareto ? "circle" : "circle-open")) },
    };
  }));
  return draw("parameters", traces, layout);
}
