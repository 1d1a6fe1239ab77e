// Shares the grid's width out between names, cells and verdicts.

import { countedColumns, data } from "page/report.js";

const NARROWEST_CELL = 26;
const WIDEST_CELL = 96;
const WIDEST_CELL_AMONG_FEW = 140; // so that a heading such as "2.11.0 as gfx942" need not stand upright
const FEW_COLUMNS = 4;
const NARROWEST_CELL_WITH_A_WORD = 64;
const NARROWEST_GRID_WITH_VERDICTS = 860;

/** @typedef {ReturnType<typeof layoutFor>} Layout */

/** @param {number} width */
export function layoutFor(width) {
  const count = data.columns.length;
  const isNarrow = width < NARROWEST_GRID_WITH_VERDICTS;
  const hasVerdicts = countedColumns.length > 1 && data.verdicts.length > 0;
  let name = Math.min(320, Math.round(width * 0.5));
  let verdict = 0;
  if (hasVerdicts && !isNarrow) verdict = Math.max(240, Math.min(280, width - name - count * NARROWEST_CELL));
  let widest = WIDEST_CELL;
  if (count <= FEW_COLUMNS && !isNarrow && data.columns.some((column) => column.shortName)) {
    widest = WIDEST_CELL_AMONG_FEW;
  }
  const cell = Math.max(NARROWEST_CELL, Math.min(widest, Math.floor((width - name - verdict) / count)));
  const spare = Math.max(0, width - name - verdict - cell * count);
  if (verdict) verdict += Math.floor(spare / 3);
  name = Math.max(name, width - verdict - cell * count);
  let lineHeight = 28;
  if (isNarrow) lineHeight = 40; // the verdict goes under the name
  return { name, cell, verdict, lineHeight, isNarrow, showsWords: cell >= NARROWEST_CELL_WITH_A_WORD };
}
