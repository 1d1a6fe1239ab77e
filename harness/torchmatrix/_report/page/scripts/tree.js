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

/** The lines that are to be seen. A test's line is two numbers, because 100,000 objects take too long to make. */
export class Lines {
  length = 0;
  #rows;
  #depths;
  /** @type {Map<number, Line>} */
  #groups = new Map();

  /** @param {number} tests */
  constructor(tests) {
    const most = 3 * tests; // each test may come with a file and a function
    this.#rows = new Int32Array(most);
    this.#depths = new Uint8Array(most);
  }

  /** @type {(row: number, depth: number) => void} */
  addTest(row, depth) {
    this.#rows[this.length] = row;
    this.#depths[this.length] = depth;
    this.length++;
  }

  /** @param {Line} line */
  addGroup(line) {
    this.#groups.set(this.length, line);
    this.length++;
  }

  /** @type {(number: number) => Line} */
  at(number) {
    return this.#groups.get(number) ?? { rows: [this.#rows[number]], depth: this.#depths[number] };
  }
}

/**
 * @param {number[]} rows
 * @param {Address} address
 */
export function linesOf(rows, address) {
  const lines = new Lines(rows.length);
  const toggled = new Set(address.toggled.split("\n"));
  const opensAll = address.fold === "none" || isFiltered(address) || rows.length <= FEW_ROWS;

  /** @type {(rows: number[], depth: number) => void} */
  function addTests(rows, depth) {
    for (const row of rows) lines.addTest(row, depth);
  }

  /** @type {(group: string, rows: number[], depth: number, needsALook: boolean) => boolean} */
  function addGroup(group, rows, depth, needsALook) {
    let isOpen = address.fold !== "all" && needsALook;
    if (toggled.has(group)) isOpen = !isOpen;
    lines.addGroup({ rows, depth, group, isOpen });
    return isOpen;
  }

  /** @type {(rows: number[], depth: number) => void} */
  function addFunctions(rows, depth) {
    for (const cases of groupBy(rows, functionOfRow)) {
      const name = names[functionOfRow[cases[0]]];
      if (cases.length === 1 || !name) addTests(cases, depth);
      else if (addGroup(name, cases, depth, opensAll || isMostlyNotable(cases))) addTests(cases, depth + 1);
    }
  }

  if (address.order === "slow") {
    addTests(rows, 0);
    return lines;
  }
  const files = groupBy(rows, fileOfRow);
  for (const fileRows of files) {
    const file = names[fileOfRow[fileRows[0]]];
    const needsALook = opensAll || files.length === 1 || fileRows.some(isNotable);
    if (!file) addFunctions(fileRows, 0);
    else if (addGroup(file, fileRows, 0, needsALook)) addFunctions(fileRows, 1);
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
 */
function groupBy(rows, nameOfRow) {
  /** @type {Map<number, number[]>} */
  const groups = new Map();
  let name = -1;
  /** @type {number[]} */
  let group = [];
  for (const row of rows) {
    if (nameOfRow[row] !== name) { // neighbours mostly share a group, which saves the look-up
      name = nameOfRow[row];
      group = groups.get(name) ?? [];
      groups.set(name, group);
    }
    group.push(row);
  }
  return [...groups.values()];
}
