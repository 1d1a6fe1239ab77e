// The side panel, which shows the cell or the column that the address names.

/** @import { Address } from "./address.js" */
import { go } from "page/address.js";
import { drawCell } from "page/cell_panel.js";
import { element, find } from "page/dom.js";
import { data, findColumn, findRow, realId, recordAt } from "page/report.js";

const dialog = find("detail", HTMLDialogElement);

export function start() {
  find("close", HTMLButtonElement).addEventListener("click", close);
  dialog.addEventListener("cancel", (event) => {
    event.preventDefault();
    close();
  });
  dialog.addEventListener("mousedown", (event) => {
    if (event.clientX < dialog.getBoundingClientRect().left) close();
  });
}

function close() {
  go({ test: "", column: "" });
}

/** @param {Address} address */
export function show(address) {
  if (!address.column) return dialog.close();
  const { title, nodes } = contentFor(address);
  const body = find("detail-body", HTMLElement);
  find("detail-title", HTMLElement).textContent = title;
  body.replaceChildren(...nodes);
  if (!dialog.open) dialog.showModal();
  find("close", HTMLButtonElement).focus();
  dialog.scrollTop = 0;
}

/**
 * @param {Address} address
 * @returns {{ title: string, nodes: Node[] }}
 */
function contentFor(address) {
  const column = findColumn(address.column);
  if (column < 0) return { title: address.column, nodes: [element("p", {}, "This report has no such column.")] };
  if (!address.test) {
    const template = find(`column-${column}`, HTMLTemplateElement);
    return { title: address.column, nodes: [template.content.cloneNode(true)] };
  }
  const row = findRow(address.test, column);
  if (row < 0) return { title: address.test, nodes: [element("p", {}, "This report has no such test.")] };
  if (!recordAt(row, column)) return { title: data.ids[row], nodes: drawCell(row, column) };
  return { title: realId(row, column), nodes: drawCell(row, column) };
}
