// The data that page_data.py writes. Rows, columns, records and kernels are named by their numbers.

export interface Data {
  version: string;
  outcomes: Record<string, Outcome>;
  rowsWithoutATest: string[];
  /** Stands for a test's id in a column's commands. */
  anyTest: string;
  notChecked: string;
  columns: Column[];
  /** The columns, with those of one vendor side by side. */
  columnOrder: number[];
  axes: string[];
  /** The rows' ids. Those that need attention come first, and then those that are uneven. */
  ids: string[];
  notableRows: number;
  unevenRows: number;
  verdicts: Verdict[];
  verdictOfRow: Record<number, number>;
  causes: Cause[];
  records: (CellRecord | null)[];
  kernels: Kernel[];
  suspects: Suspect[];
  differences: { row: number; text: string }[];
}

export interface Outcome {
  label: string;
  colour: "green" | "neutral" | "incomplete" | "red";
  severity: number;
  isKnown: boolean;
  /** Whether any cell has it. */
  isPresent: boolean;
}

export interface Column {
  id: string;
  group: string;
  shortName: string;
  axes: Record<string, string>;
  isStale: boolean;
  isTarget: boolean;
  hasResults: boolean;
  facts: Record<string, string>;
  variables: Record<string, string> | null;
  packages: Record<string, string>;
  commands: { all: string; one: string; debug: string } | null;
  records: number[];
  milliseconds: number[];
  peakBytes: Record<number, number>;
  deviceWord: string;
  otherIds: Record<number, string>;
  /** The rows of each kind of change since the baseline. */
  changes: Record<string, number[]>;
}

export interface CellRecord {
  outcome: string;
  message?: string;
  details?: string;
  output?: string;
  script?: string;
  note?: string;
  link?: string;
  observations?: string[];
  kernels?: number[];
}

export interface Verdict {
  kind: string;
  text: string;
  next_run: string;
}

export interface Cause {
  message: string;
  place: string;
  advice: string;
  cells: [row: number, column: number][];
}

export interface Kernel {
  name: string;
  source: string;
  constants: string;
  config: string;
  shared_bytes: number;
  registers: number;
  spills: number;
  problem: string;
  is_candidate: boolean;
}

export interface Suspect {
  row: number;
  column: number;
  operator: string;
  stage: string;
  error: string;
  message: string;
  inputs: string;
  source: string;
  library_source: string;
  cause: string;
  script: string;
  script_file: string;
  elsewhere: string[];
}
