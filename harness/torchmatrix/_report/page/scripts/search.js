// Finds the rows that have all of some words in their ids, messages, verdicts, suspects or kernels.

import { data, verdictOf } from "page/report.js";

const SEARCHED_CHARACTERS = 2000;
/** Most rows share this list, which keeps a search within the processor's cache. @type {number[]} */
const NO_RECORDS = [];

/** @type {string[]} */
const rowTexts = [];
/** @type {string[]} */
const recordTexts = [];
/** The distinct records of each row that have any text. @type {number[][]} */
const rowRecords = [];

/** Build the index, so that the first letter that is typed need not wait for it. */
export function prepare() {
  if (rowTexts.length) return;
  for (const record of data.records) {
    const kernels = record?.kernels?.map((kernel) => data.kernels[kernel].name) ?? [];
    const parts = [record?.message?.slice(0, SEARCHED_CHARACTERS), record?.note, ...new Set(kernels)];
    recordTexts.push(parts.join(" ").trim().toLowerCase());
  }
  data.ids.forEach((id, row) => {
    rowTexts.push(`${id} ${verdictOf(row)?.text ?? ""}`.toLowerCase());
    rowRecords.push(recordsWithText(row));
  });
  for (const suspect of data.suspects) rowTexts[suspect.row] += ` ${suspect.operator.toLowerCase()}`;
  for (const column of data.columns) {
    for (const [row, id] of Object.entries(column.otherIds)) rowTexts[Number(row)] += ` ${id.toLowerCase()}`;
  }
}

/** @param {number} row */
function recordsWithText(row) {
  /** @type {number[]} */
  const records = [];
  for (const column of data.columns) {
    const record = column.records[row];
    if (recordTexts[record] && !records.includes(record)) records.push(record);
  }
  if (!records.length) return NO_RECORDS;
  return records;
}

/**
 * @param {number[]} rows
 * @param {string} query
 */
export function matching(rows, query) {
  for (const word of query.toLowerCase().split(/\s+/)) {
    if (word) rows = withWord(rows, word);
  }
  return rows;
}

/**
 * @param {number[]} rows
 * @param {string} word
 */
function withWord(rows, word) {
  prepare();
  const inRecord = recordTexts.map((text) => text.includes(word));
  const spellings = spellingsOf(word);
  const isInAnyRecord = inRecord.includes(true);
  return rows.filter((row) => {
    for (const spelling of spellings) {
      if (rowTexts[row].includes(spelling)) return true;
    }
    return isInAnyRecord && rowRecords[row].some((record) => inRecord[record]);
  });
}

/**
 * Return a word, and how the rows' ids spell it if it names a column's device. So a pasted id is found.
 * @param {string} word
 */
function spellingsOf(word) {
  return [...new Set([word, ...data.columns.map((column) => replaceDevice(word, column.deviceWord))])];
}

/**
 * @param {string} word
 * @param {string} device
 */
function replaceDevice(word, device) {
  const nameStart = word.indexOf("::") + 1; // a file keeps its own name
  return word.slice(0, nameStart) + word.slice(nameStart).replaceAll(device, "{device}");
}
