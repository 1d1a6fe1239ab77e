// The commands that run a cell's test again.

import { data, realId } from "page/report.js";

export const NO_COMMAND = "This column came from a JUnit file, which does not say how its tests were run. " +
  "So there is no torchmatrix command for it.";

/**
 * Return a cell's commands by their titles.
 * @type {(row: number, column: number) => Map<string, string>}
 */
export function commandsFor(row, column) {
  const test = realId(row, column);
  const { commands } = data.columns[column];
  const titled = new Map();
  if (!commands) {
    if (test.includes(".py::")) titled.set("Run it again, where that file was made", `pytest ${quote(test)}`);
  } else if (data.rowsWithoutATest.includes(test)) {
    titled.set("Run it again", commands.all);
  } else {
    titled.set("Run it again", commands.one.split(data.anyTest).join(quote(test)));
    titled.set("Debug it", commands.debug.split(data.anyTest).join(quote(test)));
  }
  return titled;
}

/**
 * Quote a word for a POSIX shell.
 * @param {string} word
 */
function quote(word) {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  return `'${word.replaceAll("'", `'"'"'`)}'`;
}
