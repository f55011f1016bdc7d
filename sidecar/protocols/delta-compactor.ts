/** Merges the text deltas in a stream of typed events. All other frames are kept unchanged. */

import { asArray, asObject, asString, type JsonObject, tryParseJson } from '../json/values.ts';
import type { Compactor } from './request.ts';

/** Delta frames that belong to the same text. */
interface DeltaGroup {
  /** The first frame's text before its JSON data. */
  prefix: string;
  event: JsonObject;
  deltas: string[];
  logprobs: unknown[];
}

const DELTA_FRAME = /^((?:event: [\w.]+\.delta\n)?data: )(\{[^\n]*)\n\n$/;
const PER_DELTA_FIELDS = { delta: undefined, logprobs: undefined, sequence_number: undefined, obfuscation: undefined };

export class DeltaCompactor implements Compactor {
  size = 0;
  readonly #output: (string | DeltaGroup)[] = [];
  readonly #openGroups = new Map<string, DeltaGroup>();

  add(frame: string): void {
    const [, prefix = '', data = ''] = (frame.includes('.delta') && DELTA_FRAME.exec(frame)) || [];
    const event = asObject(data && tryParseJson(data));
    const { type, delta } = event;
    // Audio deltas are base64, which cannot be concatenated as text.
    if (typeof delta !== 'string' || !asString(type).endsWith('.delta') || type === 'response.audio.delta') {
      this.#openGroups.clear();
      this.#output.push(frame);
      this.size += frame.length;
      return;
    }
    const groupKey = JSON.stringify({ ...event, ...PER_DELTA_FIELDS });
    const logprobs = asArray(event.logprobs);
    let group = this.#openGroups.get(groupKey);
    this.size += group && logprobs.length === 0 ? delta.length : frame.length;
    if (!group) {
      group = { prefix, event, deltas: [], logprobs: [] };
      this.#openGroups.set(groupKey, group);
      this.#output.push(group);
    }
    group.deltas.push(delta);
    for (const logprob of logprobs) group.logprobs.push(logprob);
  }

  finish(): string {
    return this.#output.map((item) => (typeof item === 'string' ? item : formatMergedFrame(item))).join('');
  }
}

function formatMergedFrame({ prefix, event, deltas, logprobs }: DeltaGroup): string {
  const data = JSON.stringify({ ...event, delta: deltas.join(''), ...(logprobs.length > 0 && { logprobs }) });
  return `${prefix}${data}\n\n`;
}
