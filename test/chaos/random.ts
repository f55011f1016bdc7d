import { hash } from 'node:crypto';

/**
 * Returns a number in [0, 1) that depends only on `keyParts`, so a seed fixes every choice regardless of call order.
 */
export function getSeededRandom(...keyParts: (string | number)[]) {
  return hash('sha256', keyParts.join(' '), 'buffer').readUInt32BE() / 2 ** 32;
}
