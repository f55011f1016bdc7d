import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import uPlot from 'uplot';
import type { BurnDown } from '../../core/api/burn-down.ts';
import { DAY_MS } from '../../core/periods.ts';
import { Chart, DANGER_COLOR, NEUTRAL_COLOR, type Plot, SERIES_COLORS, type Series } from '../charts/chart.tsx';
import { formatDateTime } from '../format.ts';

const HOUR_MS = DAY_MS / 24;
/** How far the chart extends into the future for `period: total`, which never resets. */
const MAX_FORECAST_MS = 90 * DAY_MS;

export function BurnDownChart({ budget, height }: { budget: BurnDown; height: number }): VNode {
  const plot = useMemo(() => buildPlot(budget), [budget]);
  return <Chart label={`What is left of ${budget.name}`} plot={plot} height={height} />;
}

function buildPlot({ spec, spent, readings, forecast, exhausted, ...times }: BurnDown): Plot {
  const { timeZone } = spec;
  const amount = Number(spec.amount);
  const remaining = amount - Number(spent);
  const nowMs = Date.parse(times.readAt);
  const runsOutMs = forecast?.runsOutAt ? Date.parse(forecast.runsOutAt) : Number.POSITIVE_INFINITY;
  const startMs = Date.parse(times.startsAt ?? readings[0]?.at ?? times.readAt);
  const endMs = times.resetsAt
    ? Date.parse(times.resetsAt)
    : Math.max(nowMs + HOUR_MS, Math.min(runsOutMs, nowMs + MAX_FORECAST_MS));
  const forecastEndMs = forecast && !exhausted ? Math.min(runsOutMs, endMs) : nowMs;

  const remainingByTime = new Map(readings.map((reading) => [Date.parse(reading.at), amount - Number(reading.spent)]));
  const timestampsMs = [...new Set([startMs, ...remainingByTime.keys(), forecastEndMs, endMs])].sort((a, b) => a - b);
  const hasForecast = forecastEndMs > nowMs;
  const getForecastRemaining = (atMs: number): number | null => {
    if (atMs < nowMs || atMs > forecastEndMs) return null;
    return atMs === runsOutMs ? 0 : remaining - (Number(forecast?.costPerHour) * (atMs - nowMs)) / HOUR_MS;
  };

  const series: Series[] = [
    { name: 'Left', color: SERIES_COLORS[0], values: timestampsMs.map((atMs) => remainingByTime.get(atMs) ?? null) },
  ];
  if (hasForecast) {
    const color = forecast?.runsOutAt ? DANGER_COLOR : SERIES_COLORS[0];
    series.push({ name: 'Forecast', color, dashed: true, values: timestampsMs.map(getForecastRemaining) });
  }
  if (times.resetsAt) {
    const values = timestampsMs.map((atMs) => (amount * (endMs - atMs)) / (endMs - startMs));
    series.push({ name: 'Even pace', color: NEUTRAL_COLOR, dashed: true, values });
  }

  const seriesOptions = series.map(({ color, dashed }): uPlot.Series => {
    if (dashed) return { stroke: color, width: color === NEUTRAL_COLOR ? 1 : 2, dash: [5, 5], points: { show: false } };
    // Mark the current time with a dot, because a new Budget has only that point and so no line.
    const points = { show: true, size: 8, fill: color, filter: [timestampsMs.indexOf(nowMs)] };
    return { stroke: color, width: 2, fill: `${color}26`, points };
  });
  return {
    xTitle: 'Time',
    xLabels: timestampsMs.map((atMs) => formatDateTime(atMs, 'minute', timeZone)),
    initialIndex: timestampsMs.indexOf(nowMs),
    series,
    data: [timestampsMs, ...series.map(({ values }) => values)],
    options: {
      tzDate: (atMs) => uPlot.tzDate(new Date(atMs), timeZone),
      scales: { y: { range: (_, min) => [Math.min(0, min), amount * 1.04 || 1] } },
      series: [{}, ...seriesOptions],
    },
    xAxis: {
      values: (_chart, ticks, _axis, _space, stepMs) =>
        ticks.map((tick) => {
          const time = formatDateTime(tick, 'time', timeZone);
          return stepMs >= DAY_MS || time === '00:00' ? formatDateTime(tick, 'monthDay', timeZone) : time;
        }),
    },
  };
}
