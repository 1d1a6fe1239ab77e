// The search box, the menus and the status line above the grid.

/** @import { Address } from "./address.js" */
import { amend, go, read } from "page/address.js";
import { element, find } from "page/dom.js";
import { CHANGE_LABELS, isFiltered } from "page/filters.js";
import { number, plural } from "page/format.js";
import { outcomeLabel, presentOutcomes } from "page/outcomes.js";
import { countedColumns, data } from "page/report.js";

const search = find("search", HTMLInputElement);
const menus = {
  show: find("show", HTMLSelectElement),
  where: find("where", HTMLSelectElement),
  verdict: find("verdict", HTMLSelectElement),
  order: find("order", HTMLSelectElement),
};

export function start() {
  fillShowMenu();
  fillWhereMenu();
  menus.verdict.add(new Option("Any verdict", ""));
  for (const text of new Set(data.verdicts.map((verdict) => verdict.text))) menus.verdict.add(new Option(text, text));
  for (const [name, menu] of Object.entries(menus)) {
    menu.addEventListener("change", () => go({ view: "tests", [name]: menu.value, toggled: "" }));
  }
  search.addEventListener("input", followSearch);
  find("filters", HTMLFormElement).addEventListener("submit", (event) => event.preventDefault());
  find("fold", HTMLButtonElement).addEventListener("click", () => amend({ fold: "all", toggled: "" }));
  find("unfold", HTMLButtonElement).addEventListener("click", () => amend({ fold: "none", toggled: "" }));
  document.addEventListener("keydown", focusSearchOnSlash);
}

/**
 * @param {Address} address
 * @param {number} rowCount
 */
export function show(address, rowCount) {
  if (search.value !== address.q) search.value = address.q;
  menus.show.value = address.show;
  menus.where.value = address.where;
  menus.verdict.value = address.verdict;
  menus.order.value = address.order;
  find("count", HTMLOutputElement).value = `${number(rowCount)} of ${plural(data.ids.length, "test")}`;
  find("clear", HTMLElement).hidden = !isFiltered(address);
  find("empty", HTMLElement).hidden = rowCount > 0;
  const chosen = find("chosen", HTMLElement);
  chosen.textContent = chosen.title = filterWithoutAMenu(address);
  chosen.hidden = !chosen.textContent;
}

/** @param {Address} address */
function filterWithoutAMenu(address) {
  if (address.cause) return `Cause: ${data.causes[Number(address.cause) - 1]?.message ?? "not in this report"}`;
  if (!address.pair) return "";
  const [first, second] = address.pair.split(",").map(outcomeLabel);
  return `${first} on ${address.first}, ${second} on ${address.second}`;
}

/** A search is one step for Back, however many letters it has. */
function followSearch() {
  const changes = { view: "tests", q: search.value, toggled: "" };
  if (read().q && search.value) amend(changes);
  else go(changes);
}

/** @param {KeyboardEvent} event */
function focusSearchOnSlash(event) {
  if (event.key !== "/" || event.target === search || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  if (!search.checkVisibility()) go({ view: "tests" });
  search.focus();
}

/**
 * @param {HTMLSelectElement} menu
 * @param {string} label
 * @param {Map<string, string>} labels by value
 */
function addGroup(menu, label, labels) {
  const options = [...labels].map(([value, text]) => new Option(text, value));
  if (options.length) menu.add(element("optgroup", { label }, ...options));
}

function fillShowMenu() {
  menus.show.add(new Option("All tests", ""));
  menus.show.add(new Option("Needs attention", "attention"));
  menus.show.add(new Option("Red", "red"));
  menus.show.add(new Option("Red here and nowhere else", "only"));
  menus.show.add(new Option("Needs attention, or uneven", "uneven"));
  if (data.suspects.length) menus.show.add(new Option("With a suspect", "suspect"));
  const hasBaseline = data.columns.some((column) => Object.keys(column.changes).length);
  if (hasBaseline) addGroup(menus.show, "Since the baseline", CHANGE_LABELS);
  addGroup(menus.show, "Outcome", new Map(presentOutcomes.map((outcome) => [outcome, outcomeLabel(outcome)])));
}

function fillWhereMenu() {
  const vendors = new Map();
  const axisValues = new Map();
  for (const column of countedColumns.map((number) => data.columns[number])) {
    vendors.set(`group:${column.group}`, column.group);
    for (const [axis, value] of Object.entries(column.axes)) {
      axisValues.set(`axis:${axis}=${value}`, `${axis} ${value}`);
    }
  }
  const ids = data.columnOrder.map((number) => data.columns[number].id);
  menus.where.add(new Option("On any vendor", ""));
  addGroup(menus.where, "Vendor", vendors);
  addGroup(menus.where, "Axis value", new Map([...axisValues].sort()));
  addGroup(menus.where, "Column", new Map(ids.map((id) => [`column:${id}`, id])));
}
