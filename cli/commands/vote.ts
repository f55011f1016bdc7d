/** `bursar approve` and `bursar deny`. */

import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { REASON_ANNOTATION, VOTE_ANNOTATION, type Vote } from '../../crds/resources/approval-request.ts';
import type { ApprovalRequest } from '../../operator/services/approvals/change.ts';
import { hasEnded } from '../../operator/services/approvals/votes.ts';
import { ClusterClient, type ClusterOptions } from '../cluster/client.ts';
import { printJson, printLines, stripControlCharacters } from '../output.ts';
import { describeRequest } from './approvals.ts';

/** How long to wait for the operator to count a vote. That takes milliseconds, except during a leader failover. */
const VOTE_COUNT_TIMEOUT_MS = 5000;
const POLL_INTERVAL_MS = 100;

type VoteOptions = ClusterOptions & { reason?: string; yes?: boolean };

export async function castVote(choice: Vote['vote'], name: string, options: VoteOptions): Promise<void> {
  if (options.reason?.trim() === '') throw new Error('--reason must not be empty');
  const cluster = new ClusterClient(options);
  const request = await cluster.get('ApprovalRequest', name);
  if (hasEnded(request)) throw new Error(stripControlCharacters(`${name} is already ${formatPhase(request)}`));
  if (choice === 'approve') {
    for (const line of describeRequest(request)) console.error(stripControlCharacters(line));
    if (!options.yes && !(await confirmApproval())) throw new Error('no vote was cast; enter y, or pass --yes');
  }

  // The UID precondition fails the patch if the request was recreated under the same name during the prompt.
  const annotations = { [VOTE_ANNOTATION]: choice, [REASON_ANNOTATION]: options.reason };
  let updated = await cluster.patch('ApprovalRequest', name, { metadata: { uid: request.metadata.uid, annotations } });
  const { generation = 0 } = updated.metadata;
  const isCounted = (): boolean => (updated.status?.conditions?.[0]?.observedGeneration ?? 0) >= generation;
  for (const deadlineMs = performance.now() + VOTE_COUNT_TIMEOUT_MS; !isCounted() && performance.now() < deadlineMs;) {
    await sleep(POLL_INTERVAL_MS);
    updated = await cluster.get('ApprovalRequest', name);
  }
  if (options.output) return printJson(updated);
  const outcome = isCounted() ? `is ${formatPhase(updated)}` : 'waits for the operator to count it';
  printLines([`Your vote is recorded. ${name} ${outcome}`]);
}

function formatPhase({ status }: ApprovalRequest): string {
  return `${status?.phase}: ${status?.message}`;
}

/** End of input counts as "no". */
async function confirmApproval(): Promise<boolean> {
  process.stderr.write('\nApprove this change? [y/N] ');
  const lines = createInterface({ input: process.stdin });
  const { value = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!process.stdin.isTTY) process.stderr.write('\n');
  return /^y(es)?$/i.test(value.trim());
}
