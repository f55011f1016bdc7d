const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

export const DURATION_PATTERN: RegExp = /^(\d{1,6}(\.\d{1,3})?(ms|s|m|h))+$/;

/** Parses a Kubernetes duration string, such as `500ms`, `10m` or `1h30m`. */
export function parseDurationMs(duration: string): number {
  let totalMs = 0;
  for (const [, count, unit = ''] of duration.matchAll(/([\d.]+)(ms|s|m|h)/g)) {
    totalMs += Number(count) * (UNIT_MS[unit] ?? 0);
  }
  return Math.round(totalMs);
}
