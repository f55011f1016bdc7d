import { destination, type Logger, pino } from 'pino';

export type { Logger };

const BATCH_DELAY_MS = 50;
const MAX_BATCH_LENGTH = 16 * 1024;
const FLUSH_TIMEOUT_MS = 500;
/** If nothing reads the log, further lines are dropped so that they neither delay requests nor fill memory. */
const MAX_BACKLOG_BYTES = 8 * 1024 * 1024;

/**
 * Logs JSON lines to standard output in batches, since one write per line costs as much as serving a request. The
 * destination's own `minLength` option would measure the whole batch again for every line.
 */
export function createLogger(): Logger {
  const output = destination({ sync: false, maxLength: MAX_BACKLOG_BYTES });
  let batch = '';
  let batchTimer: NodeJS.Timeout | undefined;
  const writeBatch = (): void => {
    clearTimeout(batchTimer);
    batchTimer = undefined;
    if (batch !== '') output.write(batch);
    batch = '';
  };
  const stream = {
    write(line: string): void {
      batch += line;
      if (batch.length >= MAX_BATCH_LENGTH) writeBatch();
      else batchTimer ??= setTimeout(writeBatch, BATCH_DELAY_MS);
    },
    flush(onFlushed: () => void): void {
      // If nothing reads standard output, `drain` is never emitted, so a timeout also calls `onFlushed`.
      setTimeout(onFlushed, batch === '' ? 0 : FLUSH_TIMEOUT_MS);
      output.once('drain', onFlushed);
      writeBatch();
    },
  };
  // This must run before pino's own exit listener, which flushes the destination.
  process.prependOnceListener('exit', writeBatch);
  return pino({ base: null, formatters: { level: (level) => ({ level }) } }, stream);
}
