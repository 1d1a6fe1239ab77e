// Draws all that is known of one cell.

/** @import { CellRecord, Kernel, Suspect } from "./types.d.ts" */
import { link, linkWith } from "page/address.js";
import { bugReport } from "page/bug_report.js";
import { commandsFor, NO_COMMAND } from "page/commands.js";
import { block, copy } from "page/copying.js";
import { element, find, prose, table } from "page/dom.js";
import { duration, plural, size } from "page/format.js";
import { chip, outcomeSign } from "page/outcomes.js";
import * as report from "page/report.js";

const { data } = report;
const MOST_KERNELS = 100;

/** @typedef {(row: number, column: number) => HTMLElement[]} Part */

/** @type {Part} */
export function drawCell(row, column) {
  const record = report.recordAt(row, column);
  if (!record) {
    return [element("p", {}, `${data.columns[column].id} did not collect this test.`), ...otherCells(row, column)];
  }
  return [
    ...lead(row, column),
    ...otherCells(row, column),
    ...remarks(record, row, column),
    ...blocks({ Message: record.message }),
    ...cause(row, column),
    ...report.suspectsAt(row, column).flatMap(drawSuspect),
    ...commands(row, column),
    ...kernels(record.kernels?.map((number) => data.kernels[number]) ?? []),
    ...blocks({ Traceback: record.details, Output: record.output, "Standalone script": record.script }),
  ];
}

/** @param {Record<string, string | undefined>} texts by title */
function blocks(texts) {
  const nodes = [];
  for (const [title, text] of Object.entries(texts)) {
    if (text) nodes.push(block(title, text));
  }
  return nodes;
}

/** @type {Part} */
function lead(row, column) {
  const { id, milliseconds, peakBytes } = data.columns[column];
  const columnLink = element("a", { href: linkWith({ test: "" }) }, id);
  const facts = element("span", {}, "on ", columnLink, `, in ${duration(milliseconds[row])}`);
  if (row in peakBytes) facts.append(`, with a peak of ${size(peakBytes[row])}`);
  const line = element("p", { class: "lead" }, chip(report.outcomeAt(row, column)), facts);
  if (report.hasChange("new_failures", row, column)) line.append(element("span", { class: "tag new" }, "new"));
  const logs = find(`column-${column}`, HTMLTemplateElement).content.querySelectorAll("a.log");
  for (const log of logs) line.append(log.cloneNode(true));
  if (report.causeAt(row, column) === undefined && !report.isRed(row, column) && !report.hasSuspect(row, column)) {
    return [line];
  }
  const text = element("pre", { id: "bug-report", hidden: "" }, bugReport(row, column));
  const button = element("button", { type: "button", class: "primary" }, "Copy bug report");
  button.addEventListener("click", () => copy(text, button));
  line.append(button);
  return [line, text];
}

/** @type {Part} */
function otherCells(row, own) {
  if (report.countedColumns.length < 2) return [];
  const strip = element("nav", { class: "strip", "aria-label": "This test in each column" });
  for (const column of report.countedColumns) {
    const { id } = data.columns[column];
    const outcome = report.outcomeAt(row, column);
    const attributes = { href: linkWith({ test: data.ids[row], column: id }), "aria-current": String(column === own) };
    strip.append(element("a", attributes, chip(outcome || "uncollected", outcomeSign(outcome) || "·"), id));
  }
  return [strip];
}

/** @type {(record: CellRecord, row: number, column: number) => HTMLElement[]} */
function remarks(record, row, column) {
  const lines = [];
  const verdict = report.verdictOf(row);
  if (verdict) lines.push(`Verdict: ${verdict.text}`);
  if (record.note && data.outcomes[record.outcome].isKnown) lines.push(`Known failure: ${record.note}`);
  else if (record.note) lines.push(record.note);
  if (data.columns[column].isTarget) lines.push(`It ran with no GPU. ${data.notChecked}`);
  lines.push(...record.observations ?? []);
  for (const difference of data.differences) {
    if (difference.row === row) lines.push(difference.text);
  }
  const nodes = lines.map(prose);
  if (record.link?.match(/^https?:\/\//)) {
    nodes.push(element("p", {}, element("a", { href: record.link, rel: "noreferrer" }, record.link)));
  }
  return nodes;
}

/** @type {Part} */
function cause(row, column) {
  const number = report.causeAt(row, column);
  if (number === undefined) return [];
  const { cells, advice } = data.causes[number];
  const nodes = [];
  if (advice && !report.hasSuspect(row, column)) nodes.push(prose(advice));
  if (cells.length > 1) {
    const href = link({ view: "tests", cause: String(number + 1) });
    nodes.push(
      element("p", {}, element("a", { href }, `The same cause is behind ${plural(cells.length - 1, "other cell")}`)),
    );
  }
  return nodes;
}

/** @type {Part} */
function commands(row, column) {
  const nodes = blocks(Object.fromEntries(commandsFor(row, column)));
  if (!data.columns[column].commands) nodes.unshift(element("div", { class: "block quiet" }, NO_COMMAND));
  return [...nodes, ...blocks({ "Settle the verdict": report.verdictOf(row)?.next_run })];
}

/** @param {Suspect} suspect */
function drawSuspect(suspect) {
  const error = element("span", { class: "tag suspect" }, suspect.error);
  const heading = element("h3", {}, "Suspect ", element("code", {}, suspect.operator), ` (${suspect.stage}) `, error);
  const facts = {
    "What is wrong": suspect.message,
    "Likely cause": suspect.cause,
    "Called at": suspect.source,
    Through: suspect.library_source,
    Inputs: suspect.inputs,
    Elsewhere: suspect.elsewhere.join("\n"),
    "In the column's folder": suspect.script_file,
  };
  const list = element("dl");
  for (const [name, value] of Object.entries(facts)) {
    if (value) list.append(element("dt", {}, name), element("dd", {}, ...prose(value).childNodes));
  }
  if (!suspect.script) return [heading, list];
  const summary = element("summary", {}, "A script that shows it, and needs only torch");
  return [heading, list, element("details", {}, summary, block("Script", suspect.script))];
}

/** @param {Kernel[]} launched */
function kernels(launched) {
  if (!launched.length) return [];
  const worstFirst = launched.toSorted((one, other) => other.problem.length - one.problem.length);
  const lines = worstFirst.slice(0, MOST_KERNELS).map((kernel) => {
    if (kernel.problem && !kernel.shared_bytes && !kernel.registers) return [describeKernel(kernel), "", "", ""];
    return [describeKernel(kernel), size(kernel.shared_bytes), String(kernel.registers), String(kernel.spills)];
  });
  let title = plural(launched.length, "kernel form");
  if (launched.length > MOST_KERNELS) title += `, of which these are the first ${MOST_KERNELS}`;
  return [element("h3", {}, title), table(["Kernel", "Shared", "Registers", "Spills"], lines)];
}

/** @param {Kernel} kernel */
function describeKernel(kernel) {
  const form = [kernel.source, kernel.constants, kernel.config].filter(Boolean).join(" · ");
  const node = element("div", {}, element("code", {}, kernel.name), element("small", {}, form));
  if (kernel.problem && kernel.is_candidate) {
    node.append(element("small", {}, `An autotuner's config: ${kernel.problem}`));
  } else if (kernel.problem) node.append(element("small", { class: "error" }, kernel.problem));
  return node;
}
