// A budget is read and met as `dse pick` does it, but a bare time is what the table shows: milliseconds.
const SIZES = { "": 1, b: 1, byte: 1, bytes: 1 };
["k", "m", "g"].forEach((prefix, i) => ["", "b", "ib"].forEach((suffix) => (SIZES[prefix + suffix] = 1024 ** (i + 1))));
const TIMES = { "": 1e-3, us: 1e-6, µs: 1e-6, μs: 1e-6, ms: 1e-3, msec: 1e-3, s: 1, sec: 1, secs: 1, second: 1, seconds: 1, min: 60 };
const QUANTITY = /^([1-9]\d{0,2}(?:[,_ ]\d{3})+|\d+(?:\.\d*)?(?:e[+-]?\d+)?|\.\d+) ?(\p{L}*)$/u;

// In much of the world 1,500k has a decimal comma, and 28.000 is thousands. Both are refused.
function parseSize(text) {
  if (/^0x[\da-f]+$/.test(text)) return +text;
  const [, digits = "", unit] = QUANTITY.exec(text) ?? [];
  return digits.includes(SIZES[unit] === 1 ? "." : ",") ? NaN : Math.floor(digits.replace(/[,_ ]/g, "") * SIZES[unit]);
}

function parseTime(text) {
  const [, digits = "", unit] = QUANTITY.exec(text) ?? [];
  return digits.replace(/[_ ]/g, "") * TIMES[unit];
}

function parseAccuracy(text) {
  const [, digits = "", sign] = /^(\d{1,3}(?:[.,]\d+)?|\.\d+) ?(%?)$/.exec(text) ?? [];
  const number = +digits.replace(",", ".");
  if (number > 100 || (number === 1 && !sign)) return NaN;
  return number < 1 && !sign ? +(100 * number).toFixed(9) : number;
}

// `excess` is the share by which a row passes a limit, and `words` says by how much.
const ceiling = (name, figure, amount) => ({
  excess: (row, limit) => +(figure(row) / limit - 1).toFixed(12),
  words: (row, limit, share) => `${name} ${percent(Math.max(100 * share, 0.1))} over (by ${amount(figure(row) - limit)})`,
});
const inBytes = (count) => `${whole(count)} B`;
const BUDGETS = {
  sram: { parse: parseSize, example: "48k or 49152", ...ceiling("SRAM", (row) => row.sram_bytes, inBytes) },
  flash: { parse: parseSize, example: "512k or 1M", ...ceiling("flash", (row) => row.flash_bytes, inBytes) },
  latency: { parse: parseTime, example: "90ms", ...ceiling("latency", (row) => row.latency_ms / 1000, (s) => `${ms(s * 1000)} ms`) },
  ...(scored && {
    accuracy: {
      parse: parseAccuracy, example: "85%",
      excess: (row, limit) => (limit - row.accuracy) / 100,
      words: (row, limit, share) => `accuracy ${Math.max(100 * share, 0.1).toFixed(1)} points short`,
    },
  }),
};
const SPEED = ["cycles", "sram_bytes", "flash_bytes", "trial"].map((key) => (row) => row[key]);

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

function leastLossy(rows) {
  const original = rows.filter((row) => row.recipe === "original");
  const best = least(rows, (row) => -row.accuracy).accuracy;
  return original.length ? original : rows.filter((row) => row.accuracy === best);
}

const knee = (rows) => least(rows, (row) => row.cycles * row.sram_bytes, ...SPEED);

// Returns the row that `dse export` takes, and why. Where it would refuse, the row is its nearest miss.
function pick({ asked, limits, typed }) {
  const timing = timings.includes("measured") ? "measured" : timings[0];
  const ranked = exact.filter((row) => row.timing === timing);
  if (!ranked.length) return { words: "" };
  const noun = timings.length > 1 ? "measured trial" : "trial";
  let rows = ranked.filter((row) => !excesses(row, limits).length);
  if (!rows.length) {
    const row = least(ranked, (row) => excesses(row, limits).reduce((sum, [, share]) => sum + share, 0), ...SPEED);
    const none = `No ${noun} is within ${typed ? "that budget" : "the experiment's limits"}.`;
    return { row, missed: true, words: `${none} The nearest miss is trial ${row.trial}: ${describeExcess(row, limits)}.` };
  }
  const found = (row, reason) => ({ row, words: `Trial ${row.trial} is ${reason}.` });
  if (!limits.accuracy) rows = leastLossy(rows);
  const headroom = limits.latency ? data.headroom[timing] : 0;
  const easy = rows.filter((row) => !headroom || +(limits.latency * 1000 / row.latency_ms - 1).toFixed(9) >= headroom);
  const spare = `${Math.round(100 * headroom)}%`;
  if (!easy.length) return found(least(rows, ...SPEED), `the fastest, but only just fast enough: silicon can be ${spare} slower`);
  if (asked.sram || asked.flash) return found(least(easy, ...SPEED), `the fastest ${noun} within that budget`);
  if (asked.latency) {
    const row = least(easy, (row) => row.sram_bytes, ...SPEED);
    return found(row, `the smallest ${noun} that is fast enough${headroom ? `, with ${spare} to spare` : ""}`);
  }
  if (!limits.accuracy) {
    const among = easy.length < rows.length ? ` among those with ${spare} of time to spare` : "";
    return found(knee(easy), `the knee: the ${noun} with the least latency × SRAM${among}`);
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
