// The word and the sign of each outcome, so that nothing is told by colour alone.

import { element, find } from "page/dom.js";
import { data } from "page/report.js";

/** @type {Record<string, string>} */
const SIGNS = {
  failed: "✕",
  error: "E",
  crashed: "C",
  timeout: "T",
  missing: "?",
  xfailed: "K",
  flaky: "~",
  xpassed: "↑",
  skipped: "–",
  fits: "◇",
  passed: "✓",
};

export const presentOutcomes = Object.keys(data.outcomes).filter((outcome) => data.outcomes[outcome].isPresent);

/** @param {string} outcome */
export function outcomeLabel(outcome) {
  return data.outcomes[outcome]?.label ?? "not collected";
}

/** @param {string} outcome */
export function outcomeSign(outcome) {
  return SIGNS[outcome] ?? "";
}

/**
 * @param {string} outcome
 * @param {string} text
 */
export function chip(outcome, text = outcomeLabel(outcome)) {
  return element("span", { class: `chip ${outcome}` }, text);
}

export function drawLegend() {
  const legend = find("legend", HTMLElement);
  /** @type {(sample: HTMLElement, meaning: string) => void} */
  const add = (sample, meaning) => legend.append(element("span", {}, sample, meaning));
  for (const outcome of presentOutcomes) add(chip(outcome, outcomeSign(outcome)), outcomeLabel(outcome));
  add(chip("uncollected", "·"), "not collected");
  if (data.columns.some((column) => !column.hasResults)) add(chip("not-run", ""), "not run");
  if (data.columns.some((column) => column.changes.new_failures?.length)) add(chip("failed is-new", ""), "new");
  if (data.suspects.length) add(chip("passed has-suspect", ""), "suspect");
}
