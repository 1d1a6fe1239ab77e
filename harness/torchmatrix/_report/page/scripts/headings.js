// Draws the grid's headings: a level for the vendor, one for the stack, and one for each axis.

/** @import { Layout } from "./layout.js" */
/** @import { Column } from "./types.d.ts" */
import { element } from "page/dom.js";
import { data } from "page/report.js";

const CHARACTER_WIDTH = 6.5;
const columns = data.columnOrder.map((number) => data.columns[number]);

/** @typedef {{ title: string, labels: string[] }} Level */
/** @typedef {{ label: string, start: number, span: number }} Heading */

/** @param {Layout} layout */
export function drawHeadings(layout) {
  const shown = levels();
  return shown.map((level, depth) => {
    const headings = headingsOf(shown, depth);
    const line = element("div", { class: "line", role: "row" });
    line.append(element("div", { class: "name", role: "columnheader" }, level.title));
    for (const heading of headings) line.append(drawHeading(heading, layout));
    if (layout.verdict) line.append(element("div", { class: "verdict", role: "columnheader" }));
    if (layout.verdict && depth === shown.length - 1) line.lastElementChild?.append("verdict");
    return line;
  });
}

/** @returns {Level[]} */
function levels() {
  const all = [
    { title: "", labels: columns.map((column) => column.group) },
    { title: "", labels: columns.map(stackLabel) },
    ...data.axes.map((axis) => ({ title: axis, labels: columns.map((column) => column.axes[axis] ?? "") })),
  ];
  return all.filter((level) => level.labels.some(Boolean));
}

/** @param {Column} column */
function stackLabel(column) {
  let label = column.shortName;
  const hasNamedSibling = columns.some((other) => other.group === column.group && other.shortName);
  if (!label && hasNamedSibling) label = column.facts.torch?.split("+")[0] ?? column.group;
  if (column.isStale) return `${label} stale`.trim();
  return label;
}

/**
 * Join the neighbours that agree on this level and on all above it.
 * @param {Level[]} shown
 * @param {number} depth
 */
function headingsOf(shown, depth) {
  /** @type {Heading[]} */
  const headings = [];
  columns.forEach((_, index) => {
    const continues = shown.slice(0, depth + 1).every(({ labels }) => labels[index] === labels[index - 1]);
    if (continues) headings[headings.length - 1].span++;
    else headings.push({ label: shown[depth].labels[index], start: index, span: 1 });
  });
  return headings;
}

/**
 * @param {Heading} heading
 * @param {Layout} layout
 */
function drawHeading({ label, start, span }, layout) {
  const ids = columns.slice(start, start + span).map((column) => column.id);
  const node = element("div", { class: "heading", role: "columnheader", "aria-colspan": String(span) });
  node.title = ids.join("\n");
  node.append(element("span", {}, label));
  node.style.gridColumn = `span ${span}`;
  node.classList.toggle("upright", label.length * CHARACTER_WIDTH > span * layout.cell - 2);
  node.classList.toggle("starts-group", columns[start].group !== columns[start - 1]?.group);
  return node;
}
