// Folds the chosen rows by file and by function, and lists the lines that are then to be seen.

/** @import { Address } from "./address.js" */
import { isFiltered } from "page/filters.js";
import { data } from "page/report.js";

/**
 * A test, or a group of tests.
 * @typedef {object} Line
 * @property {number[]} rows
 * @property {number} depth
 * @property {string} [group] the start of the ids in a group
 * @property {boolean} [isOpen]
 */

const FEW_ROWS = 40;
const FEW_CASES = 20;

/** Each row's file and function, as the number of that text in `names`. Numbers group faster than texts. */
const { names, fileOfRow, functionOfRow } = splitIds();

function splitIds() {
  /** @type {Map<string, number>} */
  const numbers = new Map([["", 0]]);
  /** @param {string} name */
  function numberOf(name) {
    if (!numbers.has(name)) numbers.set(name, numbers.size);
    return numbers.get(name) ?? 0;
  }
  const functions = data.ids.map((id) => id.split("[", 1)[0]);
  const fileOfRow = functions.map((name) => numberOf(fileOf(name)));
  const functionOfRow = functions.map(numberOf);
  return { names: [...numbers.keys()], fileOfRow, functionOfRow };
}

/**
 * Return the file in an id, which is empty if it has none.
 * @param {string} id
 */
export function fileOf(id) {
  const name = id.split("[", 1)[0];
  return name.slice(0, Math.max(0, name.indexOf("::")));
}

/**
 * @param {number[]} rows
 * @param {Address} address
 * @returns {Line[]}
 */
export function linesOf(rows, address) {
  if (address.order === "slow") return rows.map((row) => ({ rows: [row], depth: 0 }));
  const toggled = new Set(address.toggled.split("\n"));
  const opensAll = address.fold === "none" || isFiltered(address) || rows.length <= FEW_ROWS;
  /** @type {Line[]} */
  const lines = [];

  /** @type {(group: string, rows: number[], depth: number, needsALook: boolean) => boolean} */
  function addGroup(group, rows, depth, needsALook) {
    let isOpen = address.fold !== "all" && (opensAll || needsALook);
    if (toggled.has(group)) isOpen = !isOpen;
    lines.push({ rows, depth, group, isOpen });
    return isOpen;
  }

  /** @type {(rows: number[], depth: number) => void} */
  function addFunctions(rows, depth) {
    for (const [name, cases] of groupBy(rows, functionOfRow)) {
      if (cases.length === 1 || !name) {
        for (const row of cases) lines.push({ rows: [row], depth });
      } else if (addGroup(name, cases, depth, isMostlyNotable(cases))) {
        for (const row of cases) lines.push({ rows: [row], depth: depth + 1 });
      }
    }
  }

  const files = groupBy(rows, fileOfRow);
  for (const [file, fileRows] of files) {
    if (!file) addFunctions(fileRows, 0);
    else if (addGroup(file, fileRows, 0, files.length === 1 || fileRows.some(isNotable))) addFunctions(fileRows, 1);
  }
  return lines;
}

/** @param {number} row */
function isNotable(row) {
  return row < data.notableRows;
}

/** @param {number[]} cases */
function isMostlyNotable(cases) {
  return cases.length <= FEW_CASES && cases.filter(isNotable).length >= cases.length / 2;
}

/**
 * Group rows by their names, in the order of each group's first row.
 * @param {number[]} rows
 * @param {number[]} nameOfRow
 * @returns {[string, number[]][]}
 */
function groupBy(rows, nameOfRow) {
  const groups = Map.groupBy(rows, (row) => nameOfRow[row]);
  return Array.from(groups, ([number, members]) => [names[number], members]);
}
