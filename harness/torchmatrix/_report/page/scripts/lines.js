// Draws one line of the grid: a test with its cells, or a group with the worst of its cells.

/** @import { Layout } from "./layout.js" */
/** @import { Line } from "./tree.js" */
import { element } from "page/dom.js";
import { duration, number, plural } from "page/format.js";
import { outcomeLabel, outcomeSign } from "page/outcomes.js";
import { countedColumns, data, hasChange, hasSuspect, isRed, outcomeAt, verdictOf } from "page/report.js";
import { fileOf } from "page/tree.js";

const recordSeverities = data.records.map((record) => data.outcomes[record?.outcome ?? ""]?.severity ?? -1);

/**
 * @param {Line} line
 * @param {Layout} layout
 * @param {boolean} showsTimes
 */
export function drawLine(line, layout, showsTimes) {
  const node = element("div", { class: `line depth-${line.depth}`, role: "row", "aria-level": String(line.depth + 1) });
  const verdict = verdictText(line.rows);
  const name = drawName(line);
  if (layout.isNarrow && verdict) name.append(element("small", {}, verdict));
  node.append(name);
  if (line.group) node.setAttribute("aria-expanded", String(line.isOpen));
  data.columnOrder.forEach((column, index) => {
    const cell = drawCell(line, column, layout, showsTimes);
    const before = data.columns[data.columnOrder[index - 1]];
    cell.classList.toggle("starts-group", data.columns[column].group !== before?.group);
    cell.classList.toggle("stale", data.columns[column].isStale);
    node.append(cell);
  });
  if (layout.verdict) node.append(element("div", { class: "verdict", role: "gridcell", title: verdict }, verdict));
  return node;
}

/** @param {Line} line */
function drawName(line) {
  const id = line.group ?? data.ids[line.rows[0]];
  const label = element("span", { class: "label" });
  // The name says that a line is red, because its red cell may be scrolled out of view.
  if (line.rows.some(isRedAnywhere)) label.append(element("b", { class: "red-sign" }, outcomeSign("failed")));
  const file = fileOf(id);
  let text = id;
  if (line.depth > 0 && file) text = id.slice(`${file}::`.length);
  const [context, ownName] = splitName(text, line.depth);
  label.append(element("span", { class: "context" }, context), element("span", { class: "own" }, ownName));
  if (line.group) label.append(element("span", { class: "size" }, number(line.rows.length)));
  return element("div", { class: "name", role: "rowheader", title: id }, label);
}

/**
 * Split a name into what it shares with its neighbours, which is cut first if there is no room, and the rest.
 * @type {(name: string, depth: number) => [string, string]}
 */
function splitName(name, depth) {
  const beforeParameters = name.split("[", 1)[0];
  let context = beforeParameters.match(/^.*(::|\/)/)?.[0] ?? "";
  if (depth === 2 && beforeParameters !== name) context = beforeParameters;
  return [context, name.slice(context.length)];
}

/** @param {number} row */
function isRedAnywhere(row) {
  return row < data.notableRows && countedColumns.some((column) => isRed(row, column));
}

/** @param {number[]} rows */
function verdictText(rows) {
  if (countedColumns.length < 2) return "";
  const texts = new Set();
  for (const row of rows) {
    if (row < data.notableRows) texts.add(verdictOf(row)?.text);
  }
  texts.delete(undefined);
  if (texts.size > 1) return plural(texts.size, "verdict");
  return [...texts].join("");
}

/**
 * @param {Line} line
 * @param {number} column
 * @param {Layout} layout
 * @param {boolean} showsTimes
 */
function drawCell(line, column, layout, showsTimes) {
  const { id, hasResults, milliseconds } = data.columns[column];
  if (!hasResults) return cell("not-run", wordIfRoom("not run", "", layout), `${id} did not run`);
  const row = worstRow(line.rows, column);
  const outcome = outcomeAt(row, column);
  if (!outcome) return cell("uncollected", "·", `not collected on ${id}`);
  if (line.group) return drawGroupCell(line.rows, column, outcome, layout);

  let text = wordIfRoom(outcomeLabel(outcome), outcomeSign(outcome), layout);
  if (showsTimes && layout.showsWords) text = `${outcomeSign(outcome)} ${duration(milliseconds[row])}`;
  let classes = outcome;
  let description = `${outcomeLabel(outcome)} on ${id}, ${duration(milliseconds[row])}`;
  if (hasChange("new_failures", row, column)) {
    classes += " is-new";
    description += ", new";
  }
  if (hasSuspect(row, column)) {
    classes += " has-suspect";
    description += ", with a suspect";
  }
  return cell(classes, text, description);
}

/**
 * @param {number[]} rows
 * @param {number} column
 * @param {string} worst the worst of their outcomes
 * @param {Layout} layout
 */
function drawGroupCell(rows, column, worst, layout) {
  const { id } = data.columns[column];
  if (data.outcomes[worst].colour !== "red") return cell(worst, outcomeSign(worst), `${outcomeLabel(worst)} on ${id}`);
  const count = rows.filter((row) => isRed(row, column)).length;
  let short = String(count);
  if (count > 99) short = "99+";
  return cell("failed", wordIfRoom(`${number(count)} red`, short, layout), `${number(count)} red on ${id}`);
}

/** @type {(rows: number[], column: number) => number} */
function worstRow(rows, column) {
  const { records } = data.columns[column];
  let worst = rows[0];
  for (const row of rows) {
    if (recordSeverities[records[row]] > recordSeverities[records[worst]]) worst = row;
  }
  return worst;
}

/** @type {(word: string, sign: string, layout: Layout) => string} */
function wordIfRoom(word, sign, layout) {
  if (layout.showsWords) return word;
  return sign;
}

/** @type {(classes: string, text: string, description: string) => HTMLElement} */
function cell(classes, text, description) {
  const chip = element("span", { class: `chip ${classes}` }, text);
  return element("div", { class: "cell", role: "gridcell", title: description, "aria-label": description }, chip);
}
