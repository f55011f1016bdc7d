/** Takes and restores checkpoints: snapshots of an organization's spend that are stored outside Redis. */

import type { RedisClient } from '../redis/connection.ts';
import { OUTCOMES } from '../scripts/outcomes.ts';
import { runScript } from '../scripts/run-script.ts';

export interface Checkpoint {
  /** Increases with each checkpoint. Redis stores the number of the latest checkpoint whose data it includes. */
  number: number;
  /** A hash of the spend and estimates in `content`, to detect changes. */
  digest: string;
  /** JSON, in the format documented in `checkpoints.lua`. */
  content: Buffer;
}

/** The number that the operator writes when it initializes an organization's ledger, before any checkpoint exists. */
export const INITIAL_CHECKPOINT_NUMBER = 1;

export type CheckpointVersion = Omit<Checkpoint, 'content'>;
export const NO_CHECKPOINT: CheckpointVersion = { number: 0, digest: 'none' };

/** Returns `current` if spend is unchanged since `stored`, and `behind` if Redis is older than `stored`. */
export async function takeCheckpoint(
  redis: RedisClient,
  organization: string,
  stored: CheckpointVersion,
): Promise<Checkpoint | 'current' | 'behind'> {
  const reply = await runScript(redis, 'snapshot', organization, [stored.number, stored.digest]);
  const outcome = OUTCOMES.snapshot.decode(reply);
  if (outcome !== 'taken') return outcome;
  const [, number, digest, content] = reply as [number, number, Buffer, Buffer];
  return { number, digest: String(digest), content };
}

/** If Redis is not behind checkpoint `number`, this also unblocks the sidecars that are waiting for a checkpoint. */
export async function isBehindCheckpoint(redis: RedisClient, organization: string, number: number): Promise<boolean> {
  return (await takeCheckpoint(redis, organization, { number, digest: '' })) === 'behind';
}

/** Returns false, and writes nothing, if Redis is not behind the checkpoint. */
export async function restoreCheckpoint(
  redis: RedisClient,
  organization: string,
  { number, content }: Checkpoint,
): Promise<boolean> {
  const reply = await runScript(redis, 'rollback', organization, [number, content]);
  return OUTCOMES.rollback.decode(reply) === 'restored';
}
