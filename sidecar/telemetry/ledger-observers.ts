import type { LedgerOptions } from '../../ledger/client/ledger.ts';
import type { Logger } from './log.ts';
import type { Metrics } from './metrics.ts';

type LedgerObservers = Pick<LedgerOptions, 'onRoundTrip' | 'onAvailability' | 'onLoss' | 'onError'>;

/** An outage raises the same error many times a second, so repeats are logged only at this interval. */
const REPEAT_LOG_INTERVAL_MS = 30_000;

/** Only an error's message is logged: ioredis attaches the failed command, with its password or stored response. */
export function createLedgerObservers(log: Logger, metrics: Metrics): LedgerObservers {
  let lastError = { message: '', atMs: 0 };
  return {
    onRoundTrip: (seconds) => metrics.ledgerDuration.observe(seconds),
    onAvailability: (available, cause) => {
      if (available) log.info('the ledger is reachable again');
      else log.error({ cause: cause?.message ?? 'no reply' }, 'the ledger cannot be reached');
    },
    onLoss: (resent, incomplete) => {
      metrics.ledgerLosses.inc();
      log.warn({ resent, incomplete }, 'Redis has lost batches that it had confirmed; sending them again');
    },
    onError: ({ message }) => {
      if (message === lastError.message && Date.now() - lastError.atMs < REPEAT_LOG_INTERVAL_MS) return;
      lastError = { message, atMs: Date.now() };
      log.warn({ cause: message }, 'Redis error');
    },
  };
}
