/** Scans a Responses request for its input size, hosted tools and references to stored state. */

import { ApiError } from '../../../core/errors.ts';
import { JsonBody } from '../../json/json-body.ts';
import { getText } from '../../json/parse.ts';
import { scanJson } from '../../json/scanner.ts';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../json/values.ts';
import { RESOURCE_LIMITS } from '../../resource-limits.ts';
import type { StateReference } from '../request.ts';
import { UsageEstimator } from '../usage-estimate.ts';
import { createParamError, isPrivateUrl } from '../validation.ts';
import { HostedTools } from './hosted-tools.ts';

/** Longer than any server's ids, and short enough for a Redis key. */
export const MAX_ID_LENGTH = 2048;

/** Fields that reference a resource in the provider account, at any depth of an item or tool. */
const ACCOUNT_RESOURCE_FIELDS = new Set([
  'container_id',
  'file_id',
  'file_ids',
  'skill_id',
  'tunnel_id',
  'vector_store_ids',
]);
const MEDIA_URL_FIELDS = new Set(['audio_url', 'file_url', 'image_url', 'video_url']);
/** Fields that contain client data or past citations. The provider resolves no references in them. */
const OPAQUE_FIELDS = new Set(
  'annotations arguments env filters headers input_schema output_schema parameters results schema'.split(' '),
);
/** An item of these types that has none of the listed fields is only a reference to stored content. */
const CONTENT_FIELDS = new Map<unknown, string[]>([
  ['reasoning', ['encrypted_content', 'content']],
  ['image_generation_call', ['result']],
  ['mcp_call', ['output', 'error']],
]);
/** The provider may restore the results of these item types from its storage. */
const HOSTED_TOOL_CALLS = new Set<unknown>(['code_interpreter_call', 'file_search_call', 'web_search_call']);

export class ResponsesRequestScanner {
  readonly estimator: UsageEstimator;
  readonly hostedTools: HostedTools = new HostedTools();
  readonly storedState: StateReference[] = [];
  hasLongCacheTtl = false;
  readonly #body: JsonBody;
  readonly #removedIdIndexes: Set<number> = new Set();
  /** The path of the current value. It is formatted only for a reference or an error. */
  readonly #path: (string | number)[] = [];

  constructor(body: JsonBody) {
    this.#body = body;
    this.estimator = new UsageEstimator(body.bytes.length);
    const { previous_response_id, conversation, prompt, prompt_cache_options, input, tools, text } = body.value;
    if (isSet(previous_response_id)) this.#addIdReference('previous_response_id', previous_response_id);
    if (isSet(conversation)) this.#addReference({ param: 'conversation' });
    if (isSet(prompt)) this.#addReference({ param: 'prompt' });
    if (this.storedState.length > 0) this.estimator.addUnboundedInput();
    const { comparison_response_id, ttl } = asObject(prompt_cache_options);
    if (isSet(comparison_response_id)) {
      this.#addIdReference('prompt_cache_options.comparison_response_id', comparison_response_id);
    }
    if (ttl === '12h') this.hasLongCacheTtl = true;
    if (asObject(text).format) this.estimator.addHiddenPrompt();

    this.#scanValue('tools', tools);
    for (const [index, item] of asArray(input).entries()) this.#scanItem(item, index);
    // The results of a hosted tool are billed as input.
    if (this.hostedTools.hasTools) this.estimator.addUnboundedInput();
  }

  #scanItem(item: unknown, index: number): void {
    if (!isObject(item)) throw createParamError(`input[${index}]`, 'an object');
    if (item.type === 'item_reference' || isSet(item.id)) {
      const param = `input[${index}].id`;
      const hasContent = !isReferenceOnly(item);
      if (!hasContent || HOSTED_TOOL_CALLS.has(item.type)) this.estimator.addUnboundedInput();
      if (hasContent)
        this.#addReference({ param, id: parseId(item.id, param), removeId: () => this.#removeItemId(index) });
      else this.#addIdReference(param, item.id);
    }
    this.#path.push('input');
    this.#scanValue(index, item);
    this.#path.pop();
  }

  #removeItemId(index: number): void {
    this.#removedIdIndexes.add(index);
    this.#body.overrideField('input', () => removeItemIds(this.#body.getRawField('input'), this.#removedIdIndexes));
  }

  #scanValue(key: string | number, value: unknown): void {
    if (typeof value !== 'object' || value === null) return;
    this.#path.push(key);
    if (Array.isArray(value)) {
      if (key === 'tools' && value.length > 0) this.estimator.addHiddenPrompt();
      for (let index = 0; index < value.length; index++) this.#scanValue(index, value[index]);
    } else {
      this.#scanObject(value as JsonObject);
    }
    this.#path.pop();
  }

  #scanObject(object: JsonObject): void {
    this.#measurePart(object);
    this.hostedTools.addTool(object, () => this.#formatParam('output_format'));
    for (const key in object) {
      if (OPAQUE_FIELDS.has(key)) continue;
      if (key === 'approval_request_id' || (key === 'container_id' && object.type === 'code_interpreter_call')) {
        if (isSet(object[key])) this.#addIdReference(this.#formatParam(key), object[key]);
      } else if (ACCOUNT_RESOURCE_FIELDS.has(key) || (key === 'container' && !isObject(object[key]))) {
        const value = object[key];
        if (Array.isArray(value) ? value.length > 0 : isSet(value))
          this.#addReference({ param: this.#formatParam(key) });
      } else {
        const text = getText(object, key);
        if (text === undefined) this.#scanValue(key, object[key]);
        else if (MEDIA_URL_FIELDS.has(key) && isPrivateUrl(text)) this.#addReference({ param: this.#formatParam(key) });
      }
    }
  }

  #measurePart(part: JsonObject): void {
    const { type } = part;
    if (part.ttl === '12h') this.hasLongCacheTtl = true;
    if (type === 'input_image' || type === 'computer_screenshot' || part.image_url) {
      this.estimator.addImage(getText(part, 'image_url'));
    } else if (type === 'image_generation_call') {
      this.estimator.addImage(getText(part, 'result'));
    } else if (part.audio_url || (asString(type).startsWith('input_') && type !== 'input_text')) {
      this.estimator.addUnboundedInput(
        getText(part, 'file_data') ?? getText(part, 'audio_url') ?? getText(asObject(part.input_audio), 'data'),
      );
    }
  }

  #addIdReference(param: string, id: unknown): void {
    this.#addReference({ param, id: parseId(id, param) });
  }

  #addReference(reference: StateReference): void {
    const { maxStateReferences } = RESOURCE_LIMITS;
    if (this.storedState.push(reference) <= maxStateReferences) return;
    throw new ApiError('request_too_large', `the body has more than ${maxStateReferences} item and file ids`);
  }

  #formatParam(key: string): string {
    const path = [...this.#path, key].map((segment) => (typeof segment === 'number' ? `[${segment}]` : `.${segment}`));
    return path.join('').slice(1, 101);
  }
}

/** Returns the JSON array `input` without the ids of the items at `indexes`. All other bytes are unchanged. */
function removeItemIds(input: Buffer, indexes: Set<number>): string {
  const { boundaries } = scanJson(input, Number.POSITIVE_INFINITY);
  const items = boundaries.slice(1).map((end, index) => {
    const item = input.subarray((boundaries[index] as number) + 1, end);
    return indexes.has(index) ? new JsonBody(item).serialize(new Map([['id', null]])).join('') : item.toString();
  });
  return `[${items.join(',')}]`;
}

function isSet(value: unknown): boolean {
  return value !== undefined && value !== null && value !== '';
}

function isReferenceOnly(item: JsonObject): boolean {
  if (item.type === 'item_reference' || (!isSet(item.type) && !isSet(item.role))) return true;
  const contentFields = CONTENT_FIELDS.get(item.type);
  if (contentFields) return !contentFields.some((key) => isSet(item[key]) && (item[key] as unknown[]).length !== 0);
  return item.type !== 'compaction_trigger' && Object.keys(item).every((key) => ['id', 'type', 'status'].includes(key));
}

function parseId(id: unknown, param: string): string {
  if (typeof id === 'string' && id.length <= MAX_ID_LENGTH) return id;
  throw createParamError(param, `a string of at most ${MAX_ID_LENGTH} characters`);
}
