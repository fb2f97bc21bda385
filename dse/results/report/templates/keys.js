// From a trial off the front, a step leads to the front's nearest point on that side.
function alongFront(key) {
  const { row } = shown;
  const front = frontOf(row.timing);
  const at = front.indexOf(row);
  const right = at < 0 ? front.filter((other) => other[view.x] <= row[view.x]).length : at + 1;
  const left = at < 0 ? right - 1 : at - 1;
  const next = { ArrowLeft: left, ArrowUp: left, ArrowRight: right, ArrowDown: right, Home: 0, End: front.length - 1 }[key];
  return front[Math.min(Math.max(next, 0), front.length - 1)];
}

function alongTable(key) {
  const rows = listedRows().filter((row) => isExact(row.trial));
  const at = rows.indexOf(shown.row);
  return rows[{ ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: rows.length - 1 }[key]];
}

// Left and right work anywhere but in a field. The other keys scroll the page, unless a plot or the table has the focus.
function stepByKey(event) {
  const { key, target } = event;
  if (!shown.row || event.altKey || event.metaKey || event.ctrlKey || event.shiftKey || target.matches("#budget input, select")) return;
  const isSideways = ["ArrowLeft", "ArrowRight"].includes(key);
  const isUpright = ["ArrowUp", "ArrowDown", "Home", "End"].includes(key);
  if (!isSideways && !(isUpright && target.closest(".plot, #trials"))) return;
  event.preventDefault();
  const inTable = target.closest("#trials");
  const row = inTable && isUpright ? alongTable(key) : alongFront(key);
  if (row) (inTable ? chooseInTable : choose)(row);
}
