import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterEach, expect, test, vi } from 'vitest';
import { OUTCOMES } from '../scripts/outcomes.ts';
import { BatchWriter, noop } from './batch-writer.ts';

afterEach(() => void vi.useRealTimers());

function setUpWriter(send) {
  const writer = new BatchWriter({
    sidecarId: 'one',
    getMaxResponseBytes: () => 0,
    send,
    onRoundTrip: noop,
    onAvailability: noop,
    onLoss: noop,
    onError: noop,
  });
  const [onReply, onUnavailable] = [vi.fn(), vi.fn()];
  return {
    enqueue: () => writer.enqueueAtMostOnce({ encode: () => ['admit'], onReply, onUnavailable }),
    onReply,
    onUnavailable,
  };
}

test('an unresponsive Redis times out within a second, and later at-most-once entries fail immediately', async () => {
  vi.useFakeTimers().advanceTimersByTime(1);
  const { enqueue, onUnavailable } = setUpWriter(() => new Promise(noop));
  enqueue();
  await vi.advanceTimersByTimeAsync(500);
  expect(onUnavailable).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(300);
  expect(onUnavailable.mock.calls).toEqual([[true]]);
  enqueue();
  expect(onUnavailable.mock.calls).toEqual([[true], [false]]);
});

test('after the event loop was blocked, a waiting reply is read before the timeout applies', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }).advanceTimersByTime(1);
  const pendingReplies = [];
  const { enqueue, onReply, onUnavailable } = setUpWriter(() => new Promise((resolve) => pendingReplies.push(resolve)));
  const sendReply = () => pendingReplies.shift()([OUTCOMES.batch.codes.applied, Date.now(), 0, 0, 0]);
  enqueue();
  await nextTurn();
  sendReply();
  await nextTurn();
  vi.advanceTimersByTime(740);
  enqueue();
  await nextTurn();

  // The first entry's timer fires, and the rest of that event-loop turn takes seconds.
  vi.advanceTimersByTime(5000);
  await nextTurn();
  sendReply();
  await nextTurn();
  expect([onReply.mock.calls.length, onUnavailable.mock.calls.length]).toEqual([2, 0]);
});
