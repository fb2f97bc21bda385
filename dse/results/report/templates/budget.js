// A budget is read and met as `dse pick` does it, but a bare time or energy has the unit that the table shows.
const SIZES = { "": 1, b: 1, byte: 1, bytes: 1 };
["k", "m", "g"].forEach((prefix, i) => ["", "b", "ib"].forEach((suffix) => (SIZES[prefix + suffix] = 1024 ** (i + 1))));
const TIMES = { "": 1e-3, us: 1e-6, µs: 1e-6, μs: 1e-6, ms: 1e-3, msec: 1e-3, s: 1, sec: 1, secs: 1, second: 1, seconds: 1, min: 60 };
const ENERGIES = { "": 1e-6, nj: 1e-9, uj: 1e-6, µj: 1e-6, μj: 1e-6, mj: 1e-3, j: 1 };
const QUANTITY = /^([1-9]\d{0,2}(?:[,_ ]\d{3})+|\d+(?:\.\d*)?(?:e[+-]?\d+)?|\.\d+) ?(\p{L}*)$/u;

// In much of the world 1,500k has a decimal comma, and 28.000 is thousands. Both are refused.
function parseSize(text) {
  if (/^0x[\da-f]+$/.test(text)) return +text;
  const [, digits = "", unit] = QUANTITY.exec(text) ?? [];
  return digits.includes(SIZES[unit] === 1 ? "." : ",") ? NaN : Math.floor(digits.replace(/[,_ ]/g, "") * SIZES[unit]);
}

const parserOf = (units) => (text) => {
  const [, digits = "", unit] = QUANTITY.exec(text) ?? [];
  return digits.replace(/[_ ]/g, "") * units[unit];
};

function parseAccuracy(text) {
  const [, digits = "", sign] = /^(\d{1,3}(?:[.,]\d+)?|\.\d+) ?(%?)$/.exec(text) ?? [];
  const number = +digits.replace(",", ".");
  if (number > 100 || (number === 1 && !sign)) return NaN;
  return number < 1 && !sign ? +(100 * number).toFixed(9) : number;
}

const PARSERS = { size: parseSize, time: parserOf(TIMES), percent: parseAccuracy, energy: parserOf(ENERGIES), price: parserOf({ "": 1 }) };

// `excess` is the share by which a row passes a limit, and `words` says by how much. An unknown figure is not within any limit.
function budgetOf(figure) {
  const { label, column, example, per_limit: scale } = figure;
  const [excess, words] = figure.sign > 0 ? [
    (row, limit) => +(row[column] / scale / limit - 1).toFixed(12),
    (row, limit, share) => `${percent(Math.max(100 * share, 0.1))} over (by ${withUnit(figure, row[column] - limit * scale)})`,
  ] : [
    (row, limit) => (limit - row[column]) / 100,
    (row, limit, share) => `${Math.max(100 * share, 0.1).toFixed(1)} points short`,
  ];
  return {
    example, parse: PARSERS[figure.quantity],
    excess: (row, limit) => (row[column] === null ? 1 : excess(row, limit)),
    words: (row, ...rest) => `${label} ${row[column] === null ? "unknown" : words(row, ...rest)}`,
  };
}

const BUDGETS = Object.fromEntries([...FIGURES].sort(ascending((figure) => figure.quantity !== "size")).map((figure) => [figure.name, budgetOf(figure)]));
const SPEED = ["latency_ms", "sram_bytes", "flash_bytes", "trial"].map((key) => (row) => row[key]);

function readBudget() {
  const [asked, unread] = [{}, []];
  for (const [kind, { parse }] of Object.entries(BUDGETS)) {
    const text = view[kind].trim().replace(/\s+/g, " ").toLowerCase();
    const limit = parse(text);
    if (limit > 0 && limit < 2 ** 53) asked[kind] = limit;
    else if (text) unread.push(kind);
  }
  return { asked, unread, typed: Object.keys(asked).length > 0, limits: { ...data.limits, ...asked } };
}

const excesses = (row, limits) => Object.keys(BUDGETS).filter((kind) => limits[kind])
  .map((kind) => [kind, BUDGETS[kind].excess(row, limits[kind])]).filter(([, share]) => share > 0);
const describeExcess = (row, limits) =>
  excesses(row, limits).map(([kind, share]) => BUDGETS[kind].words(row, limits[kind], share)).join(", ");

// Empty for a trial that is within all limits. A typed limit replaces the experiment's.
function overBy(row) {
  const excess = describeExcess(row, shown.limits);
  return shown.typed ? excess : excess || row.error;
}

const isOver = (row) => Boolean(overBy(row));

function mostAccurate(rows) {
  const best = least(rows, (row) => -row.accuracy).accuracy;
  return rows.filter((row) => row.accuracy === best);
}

function leastLossy(rows) {
  const original = rows.filter((row) => row.recipe === "original");
  return original.length ? original : mostAccurate(rows);
}

const leastProduct = (rows, names) => least(rows, (row) => names.reduce((all, name) => all * row[figureOf(name).column], 1), ...SPEED);
const productOf = (names) => names.map((name) => figureOf(name).label).join(" × ");
const knee = (rows) => leastProduct(mostAccurate(leastLossy(rows)), data.balanced);

// Returns the row that `dse export` takes, and why. Where it would refuse, the row is its nearest miss.
function pick({ asked, limits, typed }) {
  const measured = new Set(exact.filter((row) => row.timing === "measured").map((row) => row.candidate));
  const goal = figureOf(view.goal);
  const ranked = wanted().filter((row) => (row.timing === "measured" || !measured.has(row.candidate)) && row[goal?.column] !== null);
  if (!ranked.length) return { words: exact.length ? "No trial is of that kind. The table of candidates says why." : "" };
  const noun = timings.length > 1 && !data.choice ? "measured trial" : "trial";
  let rows = ranked.filter((row) => !excesses(row, limits).length);
  if (!rows.length) {
    const row = least(ranked, (row) => excesses(row, limits).reduce((sum, [, share]) => sum + share, 0), ...SPEED);
    const none = `No ${noun} is within ${typed ? "that budget" : "the experiment's limits"}.`;
    return { row, missed: true, words: `${none} The nearest miss is trial ${row.trial}: ${describeExcess(row, limits)}.` };
  }
  const found = (row, reason) => ({ row, words: `Trial ${row.trial} is ${reason}.` });
  if (!limits.accuracy) rows = leastLossy(rows);
  const headroom = (row) => (limits.latency ? data.headroom[row.trial] : 0);
  const spare = (row) => `${Math.round(100 * headroom(row))}%`;
  const easy = rows.filter((row) => !headroom(row) || +(limits.latency * 1000 / row.latency_ms - 1).toFixed(9) >= headroom(row));
  if (!easy.length) {
    const row = least(rows, (row) => row.latency_ms * (1 + headroom(row)), ...SPEED);
    return found(row, `the fastest, but only just fast enough: silicon can be ${spare(row)} slower`);
  }
  const among = easy.length < rows.length ? " among those with enough time to spare" : "";
  if (goal) {
    const row = least(easy, (row) => goal.sign * row[goal.column], ...SPEED);
    return found(row, `the one with the ${goal.sign > 0 ? "least" : "most"} ${goal.label}${among}`);
  }
  if (!typed && !limits.accuracy) {
    const kind = data.choice && scored ? `most accurate model's ${noun}` : noun;
    return found(knee(easy), `the knee: the ${kind} with the least ${productOf(data.balanced)}${among}`);
  }
  const costs = COSTS.map(({ name }) => name).filter((name) => data.objectives.includes(name) && !asked[name]);
  if (costs.length) return found(leastProduct(easy, costs), `the one with the least ${productOf(costs)}${among}`);
  if (asked.sram || asked.flash || asked.energy || asked.price) return found(least(easy, ...SPEED), `the fastest ${noun} within that budget`);
  if (asked.latency) {
    const row = least(easy, (row) => row.sram_bytes, ...SPEED);
    return found(row, `the smallest ${noun} that is fast enough${headroom(row) ? `, with ${spare(row)} to spare` : ""}`);
  }
  if (easy.some((row) => row.candidate !== easy[0].candidate)) {
    return found(leastProduct(easy, data.balanced), `the one with the least ${productOf(data.balanced)} that is accurate enough`);
  }
  const knees = [...new Set(easy.map((row) => row.recipe))].map((label) => knee(easy.filter((row) => row.recipe === label)));
  return found(least(knees, (row) => row.flash_bytes), "the knee of the recipe that is accurate enough and saves most flash");
}

function showBudget() {
  const { unread, verdict } = shown;
  const problems = unread.map((kind) => `“${view[kind].trim()}” is no limit: write it like ${BUDGETS[kind].example}.`);
  byId("budget-result").textContent = problems.join(" ") || verdict.words;
  byId("budget-result").classList.toggle("missed", Boolean(unread.length || verdict.missed));
  for (const kind of Object.keys(BUDGETS)) byId(`max-${kind}`).ariaInvalid = unread.includes(kind);
}
