/** Encodes the entries of one script call, in the format that `batch-begin.lua` parses. */

import type { ResolvedLimits } from '../resolved-limits.ts';

export type BatchEncoder = Pick<Batch, 'attach' | 'attachResponse' | 'attachShared' | 'setContext'>;

/** An absent argument is `false`, because cjson decodes `null` to a truthy value. */
export type EncodedEntry = [operation: string, ...parameters: (string | number | boolean | string[])[]];

export interface Entry {
  /** Returns undefined if the entry has become obsolete. */
  encode(encoder: BatchEncoder): EncodedEntry | undefined;
  /** `values` is undefined if the entry raised an error in the script. */
  onReply(values: unknown[] | undefined): void;
  /** A durable entry stays queued. An at-most-once entry is dropped, and may have run if `wasSent`. */
  onUnavailable(wasSent: boolean): void;
}

/** These limits keep one script call to a few milliseconds of Redis' time. */
const MAX_ENTRIES = 256;
const MAX_BYTES = 4 * 1024 * 1024;

/** The encoded durable entries, or at-most-once entries, of a batch. */
export interface Section {
  /** Elements to append to a JSON array: empty, or starting with a comma. */
  fields: string;
  /** The section's attachments, each terminated by a newline, which serialized JSON never contains. */
  lines: string;
}

export const EMPTY_SECTION: Section = { fields: '', lines: '' };

export interface EncodedBatch {
  sequence: number;
  durableSection: Section;
  atMostOnceSection: Section;
  responses: Buffer | '';
}

export class Batch implements EncodedBatch {
  readonly sequence: number;
  readonly durableSection: Section;
  atMostOnceSection: Section;
  readonly responses: Buffer | '';
  /** The entries that are waiting for a reply. */
  readonly durableEntries: Entry[] = [];
  readonly atMostOnceEntries: Entry[] = [];
  readonly #sharedLineNumbers = new Map<string, number>();
  readonly #responseBuffers: Buffer[] = [];
  /** `#fields`, `#context` and `#lines` belong to the section being encoded. */
  #fields: unknown[] = [];
  #context: { caller: string; limits: ResolvedLimits; usageRowJson: string } | undefined;
  #lines = '';
  #lineCount = 0;
  #responseBytes = 0;

  /** Dequeues as many entries from each queue as the size limits allow. */
  constructor(sequence: number, durableQueue: Entry[], atMostOnceQueue: Entry[]) {
    this.sequence = sequence;
    this.durableSection = this.#encodeSection(durableQueue, this.durableEntries);
    this.atMostOnceSection = this.#encodeSection(atMostOnceQueue, this.atMostOnceEntries);
    this.responses = this.#responseBytes === 0 ? '' : Buffer.concat(this.#responseBuffers.splice(0));
  }

  /** Sends `json` on its own line, where it needs no escaping, and returns the line number. */
  attach(json: string): number {
    this.#lines += `${json}\n`;
    return ++this.#lineCount;
  }

  /** Appends a response to the concatenated responses. Returns its 1-based, inclusive byte range. */
  attachResponse(value: string | Buffer): [first: number, last: number] {
    const bytes = typeof value === 'string' ? Buffer.from(value) : value;
    this.#responseBuffers.push(bytes);
    this.#responseBytes += bytes.length;
    return [this.#responseBytes - bytes.length + 1, this.#responseBytes];
  }

  /** Like `attach`, but deduplicates values that many entries repeat. */
  attachShared(json: string): number {
    return this.#sharedLineNumbers.get(json) ?? this.#sharedLineNumbers.getOrInsert(json, this.attach(json));
  }

  /** Sets the implicit arguments of the next entry. They are sent only if they differ from the previous entry's. */
  setContext(caller: string, limits: ResolvedLimits, usageRowJson: string): void {
    const previous = this.#context;
    if (previous?.limits === limits && previous.caller === caller && previous.usageRowJson === usageRowJson) return;
    this.#context = { caller, limits, usageRowJson };
    const accountLine = this.attachShared(limits.accountJson);
    const bucketsLine = this.attachShared(limits.bucketsJson);
    this.#appendEntry(['context', caller, accountLine, bucketsLine, this.attachShared(usageRowJson)]);
  }

  /** Removes and returns the at-most-once entries, so that a resend carries only the durable ones. */
  takeAtMostOnceEntries(): Entry[] {
    this.atMostOnceSection = EMPTY_SECTION;
    return this.atMostOnceEntries.splice(0);
  }

  #encodeSection(queue: Entry[], encodedEntries: Entry[]): Section {
    if (queue.length === 0) return EMPTY_SECTION;
    this.#fields = [];
    this.#context = undefined;
    this.#lines = '';
    const byteLimit = this.#responseBytes + MAX_BYTES;
    let count = 0;
    while (count < queue.length && count < MAX_ENTRIES && this.#responseBytes + this.#lines.length < byteLimit) {
      const entry = queue[count++] as Entry;
      const encoded = entry.encode(this);
      if (!encoded) continue;
      this.#appendEntry(encoded);
      encodedEntries.push(entry);
    }
    queue.splice(0, count);
    if (encodedEntries.length === 0) return EMPTY_SECTION;
    return { fields: `,${JSON.stringify(this.#fields).slice(1, -1)}`, lines: this.#lines };
  }

  /** Omits trailing absent arguments. */
  #appendEntry(encoded: EncodedEntry): void {
    const count = encoded.findLastIndex((field) => field !== false);
    this.#fields.push(encoded[0], count);
    for (let index = 1; index <= count; index++) this.#fields.push(encoded[index]);
  }
}
