import './table.css';
import type { ComponentChildren, VNode } from 'preact';

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  /** Adds a muted second line to the cell, unless it returns a falsy value. */
  detail?(row: Row): ComponentChildren;
  /** `number` aligns right, `nowrap` prevents wrapping, and `wide-only` hides the column in a narrow viewport. */
  class?: string;
}

interface TableProps<Row> {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  /** Replaces the table if `rows` is empty. */
  empty?: VNode;
}

export function Table<Row>({ label, rows, columns, empty }: TableProps<Row>): VNode {
  if (empty && rows.length === 0) return empty;
  return (
    <div class="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column, columnIndex) => (
              <th key={columnIndex} scope="col" class={column.class}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, rowIndex) => (
            <tr key={rowIndex}>
              {columns.map(({ cell, detail, class: className }, columnIndex) => (
                <td key={columnIndex} class={className}>
                  {detail ? <div class="name">{cell(row)}</div> : cell(row)}
                  {detail?.(row) && <div class="muted small">{detail(row)}</div>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
