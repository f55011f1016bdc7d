/** Tracks a response's usage and stored ids item by item, so that a truncated stream is also accounted for. */

import { type HostedToolUsage, NO_USAGE, type Usage } from '../../../pricing/usage.ts';
import { asArray, asCount, asObject, asString, type JsonObject } from '../../json/values.ts';
import { estimateImageTokens } from '../images/image-tokens.ts';
import type { UsageMeter } from '../meter.ts';
import type { ParsedRequest } from '../request.ts';
import { getContainerGigabytes, isContainerTool } from './hosted-tools.ts';
import { MAX_ID_LENGTH } from './request-scanner.ts';

export class ResponseUsageTracker {
  readonly #request: ParsedRequest;
  readonly #meter: UsageMeter;
  #hasDeltas = false;
  #itemCount = 0;
  #searchCount = 0;
  readonly #tools: HostedToolUsage = { fileSearches: 0, containerGigabytes: 0, imageTokens: 0 };

  constructor(request: ParsedRequest, meter: UsageMeter) {
    this.#request = request;
    this.#meter = meter;
  }

  recordStoredId(id: unknown): void {
    if (typeof id !== 'string' || id === '' || id.length > MAX_ID_LENGTH) return;
    this.#meter.storedIds ??= new Set();
    this.#meter.storedIds.add(id);
  }

  recordDelta(text: string): void {
    this.#hasDeltas = true;
    this.#meter.observeOutput(text);
  }

  /** Records a completed output item. */
  recordItem(item: JsonObject): void {
    this.#itemCount++;
    this.recordStoredId(item.id);
    const text = this.#hasDeltas ? '' : extractText(item);
    if (text !== '') this.#meter.observeOutput(text);
    if (this.#countTool(item))
      this.#meter.reportUsage({ ...NO_USAGE, searches: this.#searchCount, tools: this.#tools }, false);
  }

  recordResponse(response: JsonObject): void {
    this.recordStoredId(response.id);
    const output = asArray(response.output).map(asObject);
    for (const item of output) this.recordStoredId(item.id);
    for (const item of output.slice(this.#itemCount)) this.recordItem(item);

    const report = asObject(response.usage);
    const promptTokens = asCount(report.input_tokens);
    // A prompt is never empty, so 0 means that the server does not report usage.
    if (promptTokens === 0) return;
    const details = asObject(report.input_tokens_details);
    const cacheRead = Math.min(promptTokens, asCount(details.cached_tokens));
    const cacheWrite = Math.min(promptTokens - cacheRead, asCount(details.cache_write_tokens));
    const { web_search, image_gen } = asObject(response.tool_usage);
    const usage: Usage = {
      input: promptTokens - cacheRead - cacheWrite,
      cacheRead,
      cacheWrite,
      // Some servers exclude reasoning from `output_tokens` but include it in `total_tokens`.
      output: Math.max(asCount(report.output_tokens), asCount(report.total_tokens) - promptTokens),
      cacheWrite1h: asCount(asObject(details.cache_write_tokens_details).ttl_12h_tokens),
      searches: asCount(asObject(web_search).num_requests) || this.#searchCount,
      tools: { ...this.#tools, imageTokens: asCount(asObject(image_gen).output_tokens) || this.#tools.imageTokens },
      priceContext: typeof response.service_tier === 'string' ? { service_tier: response.service_tier } : undefined,
    };
    this.#meter.reportUsage(usage, true);
  }

  /** Returns whether `item` is a tool call that is billed separately from tokens. */
  #countTool(item: JsonObject): boolean {
    const containerId = item.container_id ?? asObject(item.environment).container_id;
    // Only the `search` action is billed; opening a result page is free.
    if (item.type === 'web_search_call' && (asObject(item.action).type ?? 'search') === 'search') this.#searchCount++;
    else if (item.type === 'file_search_call') this.#tools.fileSearches++;
    else if (item.type === 'image_generation_call' && item.result) this.#tools.imageTokens += estimateImageTokens(item);
    else if (typeof containerId === 'string') this.#countContainer(containerId);
    else return false;
    return true;
  }

  /** A container is billed once, to the request that starts it. */
  #countContainer(id: string): void {
    const { body, estimate } = this.#request;
    if (!this.#meter.storedIds?.has(id) && !body.bytes.includes(id)) {
      const tool = asArray(body.value.tools).map(asObject).find(isContainerTool);
      this.#tools.containerGigabytes += tool
        ? getContainerGigabytes(tool)
        : estimate.upperBounds?.tools?.containerGigabytes || 1;
    }
    this.recordStoredId(id);
  }
}

function extractText(item: JsonObject): string {
  const parts = [...asArray(item.content), ...asArray(item.summary)].map(asObject);
  return parts.map(({ text, refusal }) => asString(text ?? refusal)).join('') + asString(item.arguments ?? item.input);
}
