import { expect, test } from 'vitest';
import { MemoryLimiter } from './memory-limiter.ts';

const MIB = 2 ** 20;

test.each([40, 72])(
  'a limit of %i MiB accepts one 32 MiB body and a small body, but rejects a second 32 MiB body',
  (limitMib) => {
    const limiter = new MemoryLimiter(limitMib * MIB);
    const reserveBody = (bodyMib) => limiter.reserveRequestBytes({ requestBytes: 0, responseBytes: 0 }, bodyMib * MIB);
    reserveBody(32);
    expect(() => reserveBody(32)).toThrow('the sidecar is full');
    expect(() => reserveBody(4)).not.toThrow();
  },
);
