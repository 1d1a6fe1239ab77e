// The report's data, and the look-ups in it.

/** @import { Data, Suspect } from "./types.d.ts" */
import { find } from "page/dom.js";

/** @returns {Promise<Data>} */
async function load() {
  const holder = find("data", HTMLScriptElement);
  if (holder.type === "application/json") return JSON.parse(holder.text);
  const text = atob(holder.text);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return await new Response(stream).json();
}

export const data = await load();

/** The columns that take part in verdicts. */
export const countedColumns = data.columnOrder.filter((number) => {
  return data.columns[number].hasResults && !data.columns[number].isStale;
});

const recordOutcomes = data.records.map((record) => record?.outcome ?? "");
const recordIsRed = recordOutcomes.map((outcome) => data.outcomes[outcome]?.colour === "red");
const suspectsByCell = Map.groupBy(data.suspects, (suspect) => cellKey(suspect.row, suspect.column));
const changesByColumn = data.columns.map((column) => {
  return new Map(Object.entries(column.changes).map(([kind, rows]) => [kind, new Set(rows)]));
});
/** @type {Map<number, number>} */
const causeByCell = new Map();
data.causes.forEach((cause, number) => {
  for (const [row, column] of cause.cells) causeByCell.set(cellKey(row, column), number);
});

/** @typedef {(row: number, column: number) => boolean} CellTest */

/** @type {(row: number, column: number) => number} */
function cellKey(row, column) {
  return row * data.columns.length + column;
}

/** @type {(row: number, column: number) => Data["records"][number]} */
export function recordAt(row, column) {
  return data.records[data.columns[column].records[row]];
}

/**
 * Return a cell's outcome, which is empty where the column did not collect the test.
 * @type {(row: number, column: number) => string}
 */
export function outcomeAt(row, column) {
  return recordOutcomes[data.columns[column].records[row]];
}

/** @type {CellTest} */
export function isRed(row, column) {
  return recordIsRed[data.columns[column].records[row]];
}

/** @type {(row: number, column: number) => Suspect[]} */
export function suspectsAt(row, column) {
  return suspectsByCell.get(cellKey(row, column)) ?? [];
}

/** @type {CellTest} */
export function hasSuspect(row, column) {
  return suspectsByCell.has(cellKey(row, column));
}

/** @type {(row: number, column: number) => number | undefined} */
export function causeAt(row, column) {
  return causeByCell.get(cellKey(row, column));
}

/** @type {(kind: string, row: number, column: number) => boolean} */
export function hasChange(kind, row, column) {
  return changesByColumn[column].get(kind)?.has(row) ?? false;
}

/** @type {(row: number) => Data["verdicts"][number] | undefined} */
export function verdictOf(row) {
  return data.verdicts[data.verdictOfRow[row]];
}

/**
 * Return the id that a column has for a row's test.
 * @type {(row: number, column: number) => string}
 */
export function realId(row, column) {
  const { otherIds, deviceWord } = data.columns[column];
  if (row in otherIds) return otherIds[row];
  return data.ids[row].replaceAll("{device}::", `${deviceWord.toUpperCase()}::`).replaceAll("{device}", deviceWord);
}

/**
 * Return the number of a column, or -1.
 * @param {string} id
 */
export function findColumn(id) {
  return data.columns.findIndex((column) => column.id === id);
}

/**
 * Return the number of a row by its own id or by the column's id for it, or -1.
 * @type {(id: string, column: number) => number}
 */
export function findRow(id, column) {
  const row = data.ids.indexOf(id);
  if (row >= 0) return row;
  return data.ids.findIndex((_, other) => realId(other, column) === id);
}
