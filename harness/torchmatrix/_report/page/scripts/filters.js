// Chooses and orders the rows that an address asks for.

/** @import { Address } from "./address.js" */
/** @import { CellTest } from "./report.js" */
import { countedColumns, data, findColumn, hasChange, hasSuspect, isRed, outcomeAt, verdictOf } from "page/report.js";
import { matching } from "page/search.js";

export const CHANGE_LABELS = new Map([
  ["new_failures", "New failures"],
  ["fixed", "Fixed"],
  ["newly_skipped", "Newly skipped"],
  ["not_compared", "Could not be compared"],
]);
const ALL_ROWS = data.ids.map((_, row) => row);
/** @type {Map<string, number[]>} */
const orders = new Map([["", ALL_ROWS]]);

/** @param {Address} address */
export function isFiltered(address) {
  return Boolean(address.q.trim() || address.show || address.where || address.verdict || address.cause || address.pair);
}

/** @param {Address} address */
export function chosenRows(address) {
  const columns = columnsIn(address.where);
  let rows = inOrder(address, columns);
  if (address.cause) {
    const causeRows = new Set(data.causes[Number(address.cause) - 1]?.cells.map(([row]) => row));
    rows = rows.filter((row) => causeRows.has(row));
  }
  if (address.verdict) rows = rows.filter((row) => verdictOf(row)?.text === address.verdict);
  if (address.pair) rows = withPair(rows, address);
  if (address.show || address.where) rows = rows.filter(rowTest(address, columns));
  return matching(rows, address.q);
}

/**
 * Return the columns that `group:NAME`, `axis:NAME=VALUE` or `column:ID` stands for.
 * @param {string} where
 */
function columnsIn(where) {
  if (!where) return countedColumns;
  if (where.startsWith("column:")) return data.columnOrder.filter((n) => `column:${data.columns[n].id}` === where);
  return countedColumns.filter((number) => {
    const { group, axes } = data.columns[number];
    return `group:${group}` === where || Object.keys(axes).some((axis) => `axis:${axis}=${axes[axis]}` === where);
  });
}

/**
 * @param {Address} address
 * @param {number[]} columns
 * @returns {(row: number) => boolean}
 */
function rowTest({ show, where }, columns) {
  if (show === "only" && !where) return isRedOnOneVendor;
  if (show === "only") {
    const others = countedColumns.filter((column) => !columns.includes(column));
    return (row) => inAny(row, columns, isRed) && !inAny(row, others, isRed);
  }
  if (show === "uneven") return (row) => row < data.unevenRows && inAny(row, columns, isCollected);
  if (show === "attention") return (row) => row < data.notableRows && inAny(row, columns, needsAttention);
  const test = cellTest(show);
  return (row) => inAny(row, columns, test);
}

/**
 * @param {string} show
 * @returns {CellTest}
 */
function cellTest(show) {
  if (!show) return isCollected;
  if (show === "red") return isRed;
  if (show === "suspect") return hasSuspect;
  if (CHANGE_LABELS.has(show)) return (row, column) => hasChange(show, row, column);
  return (row, column) => outcomeAt(row, column) === show;
}

/** @type {(row: number, columns: number[], test: CellTest) => boolean} */
function inAny(row, columns, test) {
  for (const column of columns) {
    if (test(row, column)) return true;
  }
  return false;
}

/** @type {CellTest} */
function isCollected(row, column) {
  return outcomeAt(row, column) !== "";
}

/** @type {CellTest} */
function needsAttention(row, column) {
  return !["", "passed", "fits", "skipped"].includes(outcomeAt(row, column)) || hasSuspect(row, column);
}

/** @param {number} row */
function isRedOnOneVendor(row) {
  if (row >= data.notableRows) return false;
  const redColumns = countedColumns.filter((column) => isRed(row, column));
  return new Set(redColumns.map((column) => data.columns[column].group)).size === 1;
}

/**
 * @param {number[]} rows
 * @param {Address} address
 */
function withPair(rows, address) {
  const first = findColumn(address.first);
  const second = findColumn(address.second);
  if (first < 0 || second < 0) return [];
  const [firstOutcome, secondOutcome] = address.pair.split(",");
  return rows.filter((row) => outcomeAt(row, first) === firstOutcome && outcomeAt(row, second) === secondOutcome);
}

/**
 * Return all rows in the chosen order. Each order is kept, because sorting takes longer than a keystroke may.
 * @param {Address} address
 * @param {number[]} columns
 */
function inOrder({ order }, columns) {
  let key = order;
  if (order === "slow") key = `slow ${columns}`;
  const rows = orders.get(key) ?? sorted(order, columns);
  orders.set(key, rows);
  return rows;
}

/**
 * @param {string} order
 * @param {number[]} columns
 */
function sorted(order, columns) {
  if (order === "name") {
    const { compare } = new Intl.Collator("en", { numeric: true });
    return ALL_ROWS.toSorted((one, other) => compare(data.ids[one], data.ids[other]));
  }
  const slowest = ALL_ROWS.map((row) => longestTime(row, columns));
  return ALL_ROWS.toSorted((one, other) => slowest[other] - slowest[one]);
}

/** @type {(row: number, columns: number[]) => number} */
function longestTime(row, columns) {
  let longest = 0;
  for (const column of columns) longest = Math.max(longest, data.columns[column].milliseconds[row]);
  return longest;
}
