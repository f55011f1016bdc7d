import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import uPlot from 'uplot';
import type { Dimension } from '../../core/api/dimensions.ts';
import type { UsageReport } from '../../core/api/usage.ts';
import { Chart, NEUTRAL_COLOR, type Plot, SERIES_COLORS } from '../charts/chart.tsx';
import { formatDateTime } from '../format.ts';
import { listDays } from './ranges.ts';

export function SpendChart({ report, by }: { report: UsageReport; by: Dimension }): VNode {
  const plot = useMemo(() => buildPlot(report, by), [report, by]);
  return <Chart label={`Spend per day by ${by}`} plot={plot} height={230} />;
}

/** Builds stacked bars: a series for each of the most expensive groups, and one for the sum of the others. */
function buildPlot(report: UsageReport, by: Dimension): Plot {
  const days = listDays(report);
  const groups = new Map<string, number[]>();
  for (const item of report.items) {
    const values = groups.get(item[by] ?? '') ?? days.map(() => 0);
    values[days.indexOf(item.day ?? '')] = Number(item.cost);
    groups.set(item[by] ?? '', values);
  }
  const sumValues = (values: number[]): number => values.reduce((total, value) => total + value, 0);
  const sumByDay = (series: { values: number[] }[]): number[] =>
    days.map((_, dayIndex) => sumValues(series.map(({ values }) => values[dayIndex] ?? 0)));

  const ranked = [...groups]
    .sort(([, a], [, b]) => sumValues(b) - sumValues(a))
    .map(([name, values], rank) => ({ name, values, color: SERIES_COLORS[rank] ?? NEUTRAL_COLOR }));
  const others = ranked.length > SERIES_COLORS.length + 1 ? ranked.splice(SERIES_COLORS.length) : [];
  if (others.length > 0)
    ranked.push({ name: `${others.length} others`, values: sumByDay(others), color: NEUTRAL_COLOR });

  // uPlot has no stacking, so each bar spans from zero to its cumulative total, and the tallest is drawn first.
  const layers = ranked
    .map(({ color }, rank) => ({ color, cumulativeTotals: sumByDay(ranked.slice(0, rank + 1)) }))
    .reverse();
  const paths = uPlot.paths.bars?.({ size: [0.72, 56] });
  return {
    xTitle: 'Day (UTC)',
    xLabels: days.map((day) => formatDateTime(day, 'date', 'UTC')),
    series: ranked.length > 1 ? [...ranked, { name: 'Total', color: '', values: sumByDay(ranked) }] : ranked,
    data: [[...days.keys()], ...layers.map(({ cumulativeTotals }) => cumulativeTotals)],
    options: {
      scales: {
        x: { time: false, range: [-0.5, days.length - 0.5] },
        y: { range: (_, __, max) => [0, max * 1.05 || 1] },
      },
      series: [{}, ...layers.map(({ color }) => ({ fill: color, width: 0, paths, points: { show: false } }))],
    },
    xAxis: {
      incrs: [1, 2, 3, 7, 14, 28],
      values: (_, ticks) => ticks.map((tick) => (days[tick] ? formatDateTime(days[tick], 'monthDay', 'UTC') : '')),
    },
  };
}
