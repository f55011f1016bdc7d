/** Writes text, tables and JSON to standard output. */

/** Maps each column heading to a function that returns the row's cell. */
export type Columns<Row> = Record<string, (row: Row) => string | number | undefined>;

/** Resource names and reasons are untrusted input, and must not move the terminal cursor or reorder a line. */
export function stripControlCharacters(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, ' ');
}

export function printLines(lines: string[]): void {
  process.stdout.write(lines.map((line) => `${stripControlCharacters(line)}\n`).join(''));
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

/** Returns the lines of a table, aligned as in kubectl's output. */
export function formatTable<Row>(rows: Row[], columns: Columns<Row>): string[] {
  const headings = Object.keys(columns);
  const cells = [headings, ...rows.map((row) => Object.values(columns).map((getCell) => String(getCell(row) ?? '-')))];
  const widths = headings.map((_, index) => cells.reduce((max, line) => Math.max(max, line[index]?.length ?? 0), 0));
  return cells.map((line) =>
    line
      .map((cell, index) => cell.padEnd(widths[index] ?? 0))
      .join('   ')
      .trimEnd(),
  );
}

/** Returns the NAMESPACE column for `-A` (`namespace` is undefined), and otherwise no column. */
export function getNamespaceColumn(namespace: string | undefined): Columns<{ metadata: { namespace?: string } }> {
  return namespace ? {} : { NAMESPACE: ({ metadata }) => metadata.namespace };
}
