// Writes a cell's bug report in Markdown. All that comes from the run stands in code blocks or code spans.

/** @import { Column, Suspect } from "./types.d.ts" */
import { commandsFor, NO_COMMAND } from "page/commands.js";
import { outcomeLabel } from "page/outcomes.js";
import { countedColumns, data, outcomeAt, realId, recordAt, suspectsAt, verdictOf } from "page/report.js";

// GitHub takes 65,536 characters in an issue.
const LONGEST_TRACEBACK = 20_000;
const LONGEST_SCRIPT = 20_000;

/** @type {(row: number, column: number) => string} */
export function bugReport(row, column) {
  const record = recordAt(row, column);
  const own = data.columns[column];
  const parts = [`### ${code(realId(row, column))}: ${outcomeAt(row, column)} on ${code(own.id)}`];
  if (record?.message) parts.push(block(record.message));
  if (own.isTarget) parts.push(`It was compiled for this GPU on a machine without one. ${data.notChecked}`);
  if (countedColumns.length > 1) parts.push("#### Where it fails", block(whereItFails(row)));
  for (const suspect of suspectsAt(row, column).slice(0, 1)) parts.push(...suspectParts(suspect));
  parts.push("#### To reproduce");
  if (!own.commands) parts.push(NO_COMMAND);
  const [command] = commandsFor(row, column).values();
  if (command) parts.push(block(command, "sh"));
  if (record?.script) parts.push(script(record.script));
  if (record?.details) parts.push(folded("Traceback", block(record.details.slice(-LONGEST_TRACEBACK))));
  parts.push(...environmentParts(own), `Reported by torchmatrix ${data.version}.`);
  return `${parts.join("\n\n")}\n`;
}

/** @param {number} row */
function whereItFails(row) {
  const lines = countedColumns.map((column) => `${data.columns[column].id}: ${outcomeLabel(outcomeAt(row, column))}`);
  const verdict = verdictOf(row);
  if (verdict) lines.push(`verdict: ${verdict.text}`);
  return lines.join("\n");
}

/** @param {Suspect} suspect */
function suspectParts(suspect) {
  const facts = [suspect.message, suspect.source, suspect.inputs, suspect.cause, ...suspect.elsewhere];
  const parts = [`#### Suspect: ${code(suspect.operator)}, ${suspect.error}`, block(facts.filter(Boolean).join("\n"))];
  if (suspect.script) parts.push(script(suspect.script));
  return parts;
}

/** @param {string} source */
function script(source) {
  if (source.length > LONGEST_SCRIPT) return "Its standalone script is too long for this text. Attach it as a file.";
  return folded("Standalone script", block(source, "python"));
}

/** @param {Column} column */
function environmentParts({ facts, variables, packages }) {
  const parts = [];
  const lines = [...joined(facts, ": "), ...joined(variables ?? {}, "=")];
  if (lines.length) parts.push("#### Environment", block(lines.join("\n")));
  if (Object.keys(packages).length) parts.push(folded("Packages", block(joined(packages, "==").join("\n"))));
  return parts;
}

/** @type {(values: Record<string, string>, separator: string) => string[]} */
function joined(values, separator) {
  return Object.entries(values).map((entry) => entry.join(separator));
}

/** @type {(summary: string, text: string) => string} */
function folded(summary, text) {
  return `<details><summary>${summary}</summary>\n\n${text}\n\n</details>`;
}

/** @type {(text: string, shortest: string) => string} */
function fenceFor(text, shortest) {
  let fence = shortest;
  while (text.includes(fence)) fence += "`";
  return fence;
}

/** @param {string} text */
function block(text, language = "") {
  const fence = fenceFor(text, "```");
  return `${fence}${language}\n${text}\n${fence}`;
}

/** @param {string} text */
function code(text) {
  const line = text.replace(/\s+/g, " ");
  const fence = fenceFor(line, "`");
  if (fence === "`") return fence + line + fence;
  return `${fence} ${line} ${fence}`;
}
