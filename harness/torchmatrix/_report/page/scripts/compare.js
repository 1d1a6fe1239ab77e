// Sets two columns side by side.

/** @import { Address } from "./address.js" */
import { go, link, linkWith } from "page/address.js";
import { element, find, table } from "page/dom.js";
import { duration, number, plural, size } from "page/format.js";
import { chip } from "page/outcomes.js";
import { countedColumns, data, findColumn, outcomeAt } from "page/report.js";

/** @typedef {[first: number, second: number]} Pair */

const MOST_TESTS = 8;
const firstMenu = find("first", HTMLSelectElement);
const secondMenu = find("second", HTMLSelectElement);

export function start() {
  for (const menu of [firstMenu, secondMenu]) {
    for (const column of data.columnOrder) menu.add(new Option(data.columns[column].id, data.columns[column].id));
    menu.addEventListener("change", () => go({ first: firstMenu.value, second: secondMenu.value }));
  }
}

/** @param {Address} address */
export function show(address) {
  const pair = chosenPair(address);
  [firstMenu.value, secondMenu.value] = idsOf(pair);
  find("comparison", HTMLElement).replaceChildren(...comparison(pair));
}

/**
 * @param {Address} address
 * @returns {Pair}
 */
function chosenPair(address) {
  const candidates = [...countedColumns, ...data.columnOrder];
  let first = findColumn(address.first);
  if (first < 0) first = candidates[0];
  let second = findColumn(address.second);
  if (second < 0) second = candidates.find((column) => column !== first) ?? first;
  return [first, second];
}

/** @param {Pair} pair */
function idsOf(pair) {
  return pair.map((column) => data.columns[column].id);
}

/** @param {Pair} pair */
function comparison(pair) {
  const [first, second] = pair.map((column) => data.columns[column]);
  const idle = [first, second].find((column) => !column.hasResults && !Object.keys(column.packages).length);
  if (idle) return [card(`${idle.id} did not run, so it differs from nothing`)];
  const shared = data.ids.map((_, row) => row).filter((row) => pair.every((column) => isGreen(row, column)));
  return [
    outcomes(pair),
    values("Facts", pair, known(first.facts), known(second.facts)),
    values("Packages", pair, known(first.packages), known(second.packages)),
    values("Variables", pair, first.variables, second.variables),
    times(pair, shared),
    memory(pair, shared),
  ];
}

/** @type {(row: number, column: number) => boolean} */
function isGreen(row, column) {
  return data.outcomes[outcomeAt(row, column)]?.colour === "green";
}

/** @param {Record<string, string>} values */
function known(values) {
  if (Object.keys(values).length) return values;
  return null;
}

/** @type {(title: string, ...content: HTMLElement[]) => HTMLElement} */
function card(title, ...content) {
  return element(
    "section",
    { class: "card" },
    element("div", { class: "heading" }, element("h2", {}, title)),
    ...content,
  );
}

/** @param {Pair} pair */
function outcomes(pair) {
  const [first, second] = idsOf(pair);
  if (!pair.every((column) => data.columns[column].hasResults)) return card("Outcomes: one column has none");
  /** @type {Map<string, number>} */
  const counts = new Map();
  let total = 0;
  data.ids.forEach((_, row) => {
    const [one, other] = [outcomeAt(row, pair[0]), outcomeAt(row, pair[1])];
    if (one === other) return;
    counts.set(`${one},${other}`, (counts.get(`${one},${other}`) ?? 0) + 1);
    total++;
  });
  if (!total) return card("Outcomes: the same in every test");
  const lines = [...counts].map(([both, count]) => {
    const href = link({ view: "tests", first, second, pair: both });
    return [element("a", { href }, plural(count, "test")), ...both.split(",").map((outcome) => chip(outcome))];
  });
  return card(`Outcomes: ${number(total)} of ${number(data.ids.length)} differ`, table(["", first, second], lines));
}

/**
 * @param {string} title
 * @param {Pair} pair
 * @param {Record<string, string> | null} first
 * @param {Record<string, string> | null} second
 */
function values(title, pair, first, second) {
  if (!first || !second) return card(`${title}: not known for both columns`);
  const names = Object.keys({ ...first, ...second });
  if (!names.length) return card(`${title}: none`);
  const differing = names.filter((name) => first[name] !== second[name]);
  const heading = `${title}: ${number(differing.length)} of ${number(names.length)} differ`;
  if (!differing.length) return card(heading);
  const lines = differing.map((name) => [name, first[name] ?? "absent", second[name] ?? "absent"]);
  return card(heading, table(["", ...idsOf(pair)], lines));
}

/** @type {(pair: Pair, rows: number[]) => HTMLElement} */
function times(pair, rows) {
  if (!rows.length) return card("Time: no test is green in both");
  const [first, second] = pair.map((column) => data.columns[column].milliseconds);
  const totals = [first, second].map((times) => duration(rows.reduce((sum, row) => sum + times[row], 0)));
  const lines = [
    [`All ${number(rows.length)} together`, ...totals],
    ...largestGaps(pair, rows, first, second, duration),
  ];
  return card("Time, of the tests that are green in both", table(["", ...idsOf(pair)], lines));
}

/** @type {(pair: Pair, rows: number[]) => HTMLElement} */
function memory(pair, rows) {
  const [first, second] = pair.map((column) => data.columns[column].peakBytes);
  const measured = rows.filter((row) => row in first && row in second);
  if (!measured.length) return card("Peak device memory: not measured in both");
  const peaks = [first, second].map((bytes) => size(measured.reduce((most, row) => Math.max(most, bytes[row]), 0)));
  const lines = [["The highest", ...peaks], ...largestGaps(pair, measured, first, second, size)];
  return card("Peak device memory", table(["", ...idsOf(pair)], lines));
}

/**
 * Return a table's lines for the tests whose two figures are furthest apart.
 * @param {Pair} pair
 * @param {number[]} rows
 * @param {Record<number, number>} first
 * @param {Record<number, number>} second
 * @param {(figure: number) => string} format
 */
function largestGaps(pair, rows, first, second, format) {
  /** @param {number} row */
  const gap = (row) => Math.abs(first[row] - second[row]);
  const largest = rows.filter(gap).sort((one, other) => gap(other) - gap(one)).slice(0, MOST_TESTS);
  return largest.map((row) => {
    const href = linkWith({ test: data.ids[row], column: idsOf(pair)[1] });
    return [element("a", { class: "test", href }, data.ids[row]), format(first[row]), format(second[row])];
  });
}
