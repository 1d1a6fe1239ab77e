// The grid. Only the lines in view exist as elements. It is one tab stop, and a cursor moves within it.

/** @import { Address } from "./address.js" */
import { amend, go, read } from "page/address.js";
import { find } from "page/dom.js";
import { drawHeadings } from "page/headings.js";
import { layoutFor } from "page/layout.js";
import { drawLine } from "page/lines.js";
import { data, outcomeAt } from "page/report.js";
import { Lines, linesOf } from "page/tree.js";

const SPARE_LINES = 2;
const NAME = 0; // the cursor's position on a name. Those of the cells follow

const grid = find("grid", HTMLElement);
const headings = find("headings", HTMLElement);
const body = find("lines", HTMLElement);
/** The elements of the lines in view, by their numbers. @type {Map<number, HTMLElement>} */
const drawn = new Map();
const cursor = { line: 0, position: NAME };
let lines = new Lines(0);
let layout = layoutFor(0);
let laidOutWidth = -1;
let showsTimes = false;

export function start() {
  grid.addEventListener("scroll", drawLinesInView, { passive: true });
  grid.addEventListener("keydown", followKey);
  body.addEventListener("click", followClick);
  new ResizeObserver(() => requestAnimationFrame(fitToWidth)).observe(grid);
}

/**
 * @param {number[]} rows
 * @param {Address} address
 * @param {boolean} keepsPlace
 */
export function show(rows, address, keepsPlace) {
  lines = linesOf(rows, address);
  showsTimes = address.order === "slow";
  if (!keepsPlace) cursor.line = grid.scrollTop = 0;
  cursor.line = Math.max(0, Math.min(cursor.line, lines.length - 1));
  grid.setAttribute("aria-rowcount", String(lines.length));
  discardLines();
  fitToWidth();
}

function discardLines() {
  drawn.clear();
  body.replaceChildren();
  body.style.height = `${lines.length * layout.lineHeight}px`;
}

function fitToWidth() {
  if (grid.clientWidth !== laidOutWidth) {
    laidOutWidth = grid.clientWidth;
    layout = layoutFor(laidOutWidth);
    grid.classList.toggle("narrow", layout.isNarrow);
    grid.style.setProperty("--name", `${layout.name}px`);
    grid.style.setProperty("--verdict", `${layout.verdict}px`);
    grid.style.setProperty("--cells", `repeat(${data.columns.length}, ${layout.cell}px)`);
    grid.style.setProperty("--line-height", `${layout.lineHeight}px`);
    headings.replaceChildren(...drawHeadings(layout));
    grid.style.setProperty("--headings", `${headings.offsetHeight}px`);
    discardLines();
  }
  drawLinesInView();
}

function drawLinesInView() {
  const first = Math.max(0, Math.floor(grid.scrollTop / layout.lineHeight) - SPARE_LINES);
  const end = Math.min(lines.length, Math.ceil((grid.scrollTop + grid.clientHeight) / layout.lineHeight) + SPARE_LINES);
  for (const [number, node] of drawn) {
    if (number >= first && number < end) continue;
    node.remove();
    drawn.delete(number);
  }
  for (let number = end - 1; number >= first; number--) {
    if (drawn.has(number)) continue;
    const node = drawLine(lines.at(number), layout, showsTimes);
    node.style.top = `${number * layout.lineHeight}px`;
    node.setAttribute("aria-rowindex", String(number + 1));
    body.insertBefore(node, drawn.get(number + 1) ?? null);
    drawn.set(number, node);
  }
  markCursor();
}

function markCursor() {
  document.getElementById("cursor")?.removeAttribute("id");
  grid.removeAttribute("aria-activedescendant");
  const node = drawn.get(cursor.line)?.children[cursor.position];
  if (!node) return;
  node.id = "cursor";
  grid.setAttribute("aria-activedescendant", node.id);
}

/**
 * @param {number} line
 * @param {number} position
 */
function moveCursor(line, position) {
  cursor.line = Math.max(0, Math.min(line, lines.length - 1));
  cursor.position = Math.max(NAME, Math.min(position, data.columns.length));
  if (!drawn.has(cursor.line)) grid.scrollTop = cursor.line * layout.lineHeight;
  drawLinesInView();
  document.getElementById("cursor")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** @param {KeyboardEvent} event */
function followKey(event) {
  if (event.altKey || event.metaKey || !lines.length) return;
  const { line, position } = cursor;
  const page = Math.floor((grid.clientHeight - headings.offsetHeight) / layout.lineHeight);
  /** @type {Record<string, () => void>} */
  const actions = {
    ArrowUp: () => moveCursor(line - 1, position),
    ArrowDown: () => moveCursor(line + 1, position),
    ArrowLeft: () => moveCursor(line, position - 1),
    ArrowRight: () => moveCursor(line, position + 1),
    PageUp: () => moveCursor(line - page, position),
    PageDown: () => moveCursor(line + page, position),
    Home: () => moveCursor(0, position),
    End: () => moveCursor(lines.length - 1, position),
    Enter: activate,
    " ": activate,
  };
  if (!(event.key in actions)) return;
  event.preventDefault();
  actions[event.key]();
}

/** @param {MouseEvent} event */
function followClick(event) {
  if (!(event.target instanceof Element) || getSelection()?.isCollapsed === false) return;
  const node = event.target.closest(".line > *");
  const line = node?.parentElement;
  if (!node || !line) return;
  cursor.line = Number(line.getAttribute("aria-rowindex")) - 1;
  cursor.position = [...line.children].indexOf(node);
  if (cursor.position > data.columns.length) cursor.position = NAME;
  markCursor();
  activate();
}

/** Fold or unfold the cursor's group, or open its cell. A test's name stands for its worst cell. */
function activate() {
  const { group, rows: [row] } = lines.at(cursor.line);
  if (group) return toggle(group);
  const column = data.columnOrder[cursor.position - 1] ?? worstColumn(row);
  const { id, hasResults } = data.columns[column];
  if (hasResults) go({ test: data.ids[row], column: id });
  else go({ column: id });
}

/** @param {string} group */
function toggle(group) {
  const toggled = new Set(read().toggled.split("\n").filter(Boolean));
  if (!toggled.delete(group)) toggled.add(group);
  amend({ toggled: [...toggled].join("\n") });
}

/** @param {number} row */
function worstColumn(row) {
  const severities = data.columnOrder.map((column) => data.outcomes[outcomeAt(row, column)]?.severity ?? -1);
  return data.columnOrder[severities.indexOf(Math.max(...severities))];
}
