// The leaderboard's order, and the choice among the pairs of runs.

const rowsOfTables = new Map(); // In the order in which they came, which settles ties.

// Cells without a value go last, in either direction.
function byColumn(column, sign) {
  return (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[column].dataset.value);
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return sign * (first.cells[column].tagName === "TH" ? a.localeCompare(b) : a - b);
  };
}

// An order is a column's key, with a minus before it if the largest value comes first.
function startLeaderboard(board) {
  const [table, order] = [".leaderboard", "[name=sort]"].map((part) => board.querySelector(part));
  rowsOfTables.set(table, [...table.querySelectorAll("tbody tr:not(.heading)")]);
  for (const header of table.tHead.rows[0].cells) {
    const { key } = header.dataset;
    const [first, second] = header.matches(".figure") ? [`-${key}`, key] : [key, `-${key}`];
    header.onclick = () => choose(order, order.value === first ? second : first);
  }
}

function drawLeaderboard(board) {
  const [table, order] = [".leaderboard", "[name=sort]"].map((part) => board.querySelector(part));
  const [models, baselines] = [".models", ".baselines"].map((part) => table.querySelector(part));
  const [headers, tiers] = [[...table.tHead.rows[0].cells], [...table.querySelectorAll(".tier")]];
  const descending = order.value.startsWith("-");
  const column = headers.findIndex((header) => header.dataset.key === order.value.replace(/^-/, ""));
  for (const header of headers) header.removeAttribute("aria-sort");
  headers[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
  for (const tier of tiers) tier.hidden = !board.querySelector("[name=by-tier]")?.checked;
  for (const row of [...rowsOfTables.get(table)].sort(byColumn(column, descending ? -1 : 1))) {
    const tier = tiers.find((tier) => tier.dataset.tier === row.dataset.tier);
    (!tier ? baselines : tier.hidden ? models : tier).append(row);
  }
}

// The rows are all the pairs of runs in order: (0, 1), (0, 2) ... (1, 2) ...
function drawPairs(board) {
  const choice = board.querySelector("[name=pairs]");
  if (!choice) return;
  const runs = [...Array(choice.options.length - 2).keys()];
  const pairs = runs.flatMap((ahead) => runs.slice(ahead + 1).map((behind) => [ahead, behind]));
  board.querySelectorAll(".gaps tbody tr").forEach((row, at) => {
    const [ahead, behind] = pairs[at];
    // The first option is each run with the next, the second all pairs, and the rest a run each.
    const wanted = [behind === ahead + 1, true][choice.selectedIndex];
    row.hidden = !(wanted ?? pairs[at].includes(choice.selectedIndex - 2));
  });
}
