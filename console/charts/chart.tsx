/** A uPlot canvas whose values can be read by pointer, by arrow keys, and as a table. */

import 'uplot/dist/uPlot.min.css';
import './chart.css';
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { Table } from '../components/table.tsx';
import { formatCompactUsd, formatUsd } from '../format.ts';
import { onThemeChange } from '../shell/theme.tsx';

/** Each color contrasts with both themes' backgrounds, and adjacent colors differ in lightness as well as hue. */
export const SERIES_COLORS = ['#14978a', '#6673e8', '#e09a2b', '#d4608f', '#56b0e0'] as const;
export const NEUTRAL_COLOR = '#8f99a8';
export const DANGER_COLOR = '#e5584f';
const Y_AXIS_WIDTH_PX = 56;

export interface Series {
  name: string;
  color: string;
  /** The USD value at each x index, or null for a gap. */
  values: (number | null)[];
  dashed?: boolean;
}

export interface Plot {
  /** The heading of the x column in the table view. */
  xTitle: string;
  /** The label of each x index. */
  xLabels: string[];
  /** The initial x index of the keyboard cursor. Default: the last index. */
  initialIndex?: number;
  series: Series[];
  /** The data that uPlot draws. For stacked bars these are cumulative sums, not the series' values. */
  data: uPlot.AlignedData;
  options: Pick<uPlot.Options, 'series' | 'scales' | 'tzDate'>;
  xAxis: uPlot.Axis;
}

/** Recreates the chart whenever the identity of `plot` changes, so callers should memoize it. */
export function Chart({ label, plot, height }: { label: string; plot: Plot; height: number }): VNode {
  const containerRef = useRef<HTMLDivElement>(null);
  const chartRef = useRef<uPlot>(null);
  // Separate states, because a data refresh resets the pointer index and must not reset the keyboard index.
  const [pointerIndex, setPointerIndex] = useState<number | null>(null);
  const [keyboardIndex, setKeyboardIndex] = useState<number | null>(null);
  const cursorIndex = pointerIndex ?? keyboardIndex;
  const [isTableView, setIsTableView] = useState(false);
  const { xLabels, series } = plot;

  useEffect(() => {
    const element = containerRef.current;
    if (!element || isTableView) return;
    const chart = new uPlot(buildOptions(plot, element, height, setPointerIndex), plot.data, element);
    chartRef.current = chart;
    const resizeObserver = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height }));
    resizeObserver.observe(element);
    const abortController = new AbortController();
    onThemeChange(() => chart.redraw(false, true), abortController.signal);
    return () => {
      abortController.abort();
      resizeObserver.disconnect();
      chart.destroy();
    };
  }, [plot, height, isTableView]);

  const lastIndex = xLabels.length - 1;
  const index = Math.min(cursorIndex ?? plot.initialIndex ?? lastIndex, lastIndex);
  const getOffsetPx = (xIndex: number): number => chartRef.current?.valToPos(plot.data[0][xIndex] ?? 0, 'x') ?? 0;
  const moveCursor = (xIndex: number | null): void => {
    chartRef.current?.setCursor({ left: xIndex === null ? -10 : getOffsetPx(xIndex), top: 0 }, false);
    setPointerIndex(null);
    setKeyboardIndex(xIndex);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const target = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: lastIndex }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    moveCursor(Math.min(lastIndex, Math.max(0, target)));
  };
  const seriesWithValue = series.filter(({ values }) => values[index] != null);
  const valueText = seriesWithValue.map(({ name, values }) => `${name} ${formatUsd(values[index] ?? 0)}`).join(', ');
  const isCursorOnLeft = getOffsetPx(index) < (containerRef.current?.clientWidth ?? 0) / 2 - Y_AXIS_WIDTH_PX;

  return (
    <figure class="chart stack">
      {isTableView ? (
        <ValueTable label={label} plot={plot} />
      ) : (
        <div
          class="canvas"
          role="slider"
          tabIndex={0}
          aria-label={label}
          aria-valuemin={0}
          aria-valuemax={lastIndex}
          aria-valuenow={index}
          aria-valuetext={`${xLabels[index]}: ${valueText}`}
          onKeyDown={onKeyDown}
          onFocus={() => pointerIndex === null && moveCursor(index)}
          onBlur={() => moveCursor(null)}
        >
          <div ref={containerRef} style={{ height: `${height}px` }} />
          {cursorIndex !== null && (
            <div class={`tooltip ${isCursorOnLeft ? 'right' : ''}`}>
              <strong>{xLabels[index]}</strong>
              {seriesWithValue.map((item) => (
                <p key={item.name}>
                  <LegendItem series={item} /> <b>{formatUsd(item.values[index] ?? 0)}</b>
                </p>
              ))}
            </div>
          )}
        </div>
      )}
      <figcaption class="row small muted">
        {!isTableView && series.map((item) => item.color && <LegendItem key={item.name} series={item} />)}
        <button type="button" class="link" onClick={() => setIsTableView(!isTableView)}>
          {isTableView ? 'Show chart' : 'Show table'}
        </button>
      </figcaption>
    </figure>
  );
}

function LegendItem({ series: { name, color, dashed } }: { series: Series }): VNode {
  return (
    <span class="legend-item">
      <span class={dashed ? 'dashed' : ''} style={{ color: color || 'transparent' }} />
      <bdi>{name}</bdi>
    </span>
  );
}

function ValueTable({ label, plot: { xTitle, xLabels, series } }: { label: string; plot: Plot }): VNode {
  const columns = series.map(({ name, values }) => ({
    title: name,
    class: 'number',
    cell: (row: number) => (values[row] == null ? '' : formatUsd(values[row])),
  }));
  const xColumn = { title: xTitle, class: 'nowrap', cell: (row: number) => xLabels[row] };
  return <Table label={label} rows={[...xLabels.keys()]} columns={[xColumn, ...columns]} />;
}

function buildOptions(
  { options, xAxis }: Plot,
  element: HTMLElement,
  height: number,
  onCursor: (index: number | null) => void,
): uPlot.Options {
  // A canvas cannot use CSS, so read the theme's label and grid colors from the container's computed style.
  const style = getComputedStyle(element);
  const axis = { stroke: () => style.color, font: `12px ${style.fontFamily}`, ticks: { show: false } };
  const grid = { stroke: () => style.borderColor, width: 1 };
  return {
    ...options,
    width: element.clientWidth,
    height,
    ms: 1,
    padding: [8, 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
    axes: [
      { ...axis, grid: { show: false }, size: 28, gap: 10, space: 70, ...xAxis },
      { ...axis, grid, size: Y_AXIS_WIDTH_PX, gap: 8, space: 30, values: (_, ticks) => ticks.map(formatCompactUsd) },
    ],
    hooks: { setCursor: [({ cursor }) => onCursor(cursor.idx ?? null)] },
  };
}
