// Starts the page, and makes each part of it follow the address.

/** @import { Address } from "./address.js" */
import { read } from "page/address.js";
import * as compare from "page/compare.js";
import * as controls from "page/controls.js";
import * as copying from "page/copying.js";
import * as detail from "page/detail.js";
import { chosenRows } from "page/filters.js";
import * as grid from "page/grid.js";
import { drawLegend } from "page/outcomes.js";
import * as search from "page/search.js";
import * as theme from "page/theme.js";

/** @type {(keyof Address)[]} */
const FILTERS = ["q", "show", "where", "verdict", "cause", "order", "pair", "first", "second"];
const tabs = [...document.querySelectorAll("a")].filter((tab) => tab.dataset.tab);
const sections = [...document.querySelectorAll("section")].filter((section) => section.dataset.views);

/** @type {Address | undefined} */
let shown;
/** @type {number[]} */
let rows = [];

function follow() {
  const address = read();
  if (!tabs.some((tab) => tab.dataset.tab === address.view)) address.view = "overview";
  /** @param {(keyof Address)[]} parts */
  const changed = (...parts) => parts.some((part) => address[part] !== shown?.[part]);

  if (changed("view")) showView(address.view);
  if (changed(...FILTERS)) rows = chosenRows(address);
  if (changed(...FILTERS, "view", "fold", "toggled")) {
    controls.show(address, rows.length);
    grid.show(rows, address, !changed(...FILTERS, "fold"));
  }
  if (address.view === "compare" && changed("view", "first", "second")) compare.show(address);
  if (changed("test", "column")) detail.show(address);
  shown = address;
}

/** @param {string} view */
function showView(view) {
  for (const section of sections) section.hidden = !section.dataset.views?.split(" ").includes(view);
  for (const tab of tabs) tab.setAttribute("aria-current", String(tab.dataset.tab === view));
  scrollTo(0, 0);
}

for (const part of [theme, copying, controls, grid, detail, compare]) part.start();
drawLegend();
addEventListener("hashchange", follow);
follow();
setTimeout(search.prepare);
