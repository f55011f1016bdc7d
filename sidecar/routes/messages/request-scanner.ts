/** Scans a Messages request for its possible usage and its references to stored state. */

import type { JsonBody } from '../../json/json-body.ts';
import { getText } from '../../json/parse.ts';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../json/values.ts';
import type { DelegatedModel, StateReference } from '../../protocols/request.ts';
import { type UsageEstimate, UsageEstimator } from '../../protocols/usage-estimate.ts';
import {
  createParamError,
  isPrivateUrl,
  parseNonEmptyArray,
  parseNonEmptyString,
  parseOptionalArray,
  parseOptionalInteger,
  parseOptionalObject,
} from '../../protocols/validation.ts';

/** Tool types that the provider defines and the client executes. The provider executes all other typed tools. */
const CLIENT_TOOL_TYPE = /^(bash|browser|computer|memory|text_editor|wait)_/;
/** Tokens held for the definition of each such tool, which is not in the request body. */
const TOOL_DEFINITION_TOKENS = 8192;
/** The search count assumed for the hold if a search tool has no `max_uses`. */
const DEFAULT_MAX_SEARCHES = 10;
/** Code execution is free with web tools of this version or later. */
const MIN_FREE_CODE_EXECUTION_VERSION = 20260209;
/** Bounds the model lookups for a request's advisor tools. It is higher than the API's own limit. */
const MAX_ADVISORS = 16;

export class MessagesRequestScanner {
  readonly storedState: StateReference[] = [];
  delegatedModels: DelegatedModel[] | undefined;
  readonly #estimator: UsageEstimator;
  #cacheWrite1h = false;
  #clientToolCount = 0;
  #searchCount = 0;
  #hasCodeExecution = false;
  #isCodeExecutionFree = false;
  #hasCompaction = false;

  constructor({ value, bytes }: JsonBody) {
    this.#estimator = new UsageEstimator(bytes.length);
    for (const [index, message] of parseNonEmptyArray(value.messages, 'messages').entries()) {
      if (!isObject(message)) throw createParamError(`messages[${index}]`, 'an object');
      if (typeof message.role !== 'string')
        throw createParamError(`messages[${index}].role`, 'a string, such as "user"');
      if (getText(message, 'content') === undefined) this.#scanContent(message.content, `messages[${index}].content`);
    }
    if (getText(value, 'system') === undefined) this.#scanContent(value.system, 'system');
    for (const [index, tool] of (parseOptionalArray(value.tools, 'tools') ?? []).entries())
      this.#scanTool(tool, `tools[${index}]`);
    this.#scanOptions(value);
  }

  /** Adds a reference for `diagnostics.previous_message_id`, without which the request can also be forwarded. */
  scanDiagnostics(body: JsonBody): void {
    const diagnostics = asObject(body.value.diagnostics);
    if (diagnostics.previous_message_id == null) return;
    const param = 'diagnostics.previous_message_id';
    const id = parseNonEmptyString(diagnostics.previous_message_id, param).slice(0, 256);
    const removeId = (): void =>
      body.overrideField('diagnostics', () => JSON.stringify({ ...diagnostics, previous_message_id: null }));
    this.storedState.push({ param, id, removeId, isHint: true });
  }

  buildEstimate(outputCap: number): UsageEstimate {
    const estimate = this.#estimator.buildEstimate(outputCap);
    estimate.maxInputTokens += this.#clientToolCount * TOOL_DEFINITION_TOKENS;
    if (this.#cacheWrite1h) estimate.cacheWrite1h = true;
    if (this.#searchCount > 0) estimate.searches = this.#searchCount;
    if (this.#hasCodeExecution && !this.#isCodeExecutionFree) estimate.upperBounds = { codeRuns: 1 };
    if (this.#hasCompaction && outputCap > 0) estimate.extraOutputTokens = outputCap;
    return estimate;
  }

  #scanContent(content: unknown, param: string): void {
    if (content == null) return;
    if (!Array.isArray(content)) throw createParamError(param, 'a string or an array of blocks');
    for (const [index, block] of content.entries()) {
      if (!isObject(block)) throw createParamError(`${param}[${index}]`, 'an object');
      this.#scanBlock(block, `${param}[${index}]`);
    }
  }

  #scanTool(tool: unknown, param: string): void {
    if (!isObject(tool)) throw createParamError(param, 'an object');
    this.#estimator.addHiddenPrompt();
    this.#scanCacheControl(tool.cache_control);
    this.#scanCacheControl(tool.caching);
    const type = asString(tool.type);
    if (type === '' || type === 'custom') return;
    if (CLIENT_TOOL_TYPE.test(type)) this.#clientToolCount++;
    else this.#estimator.addUnboundedInput();
    if (type.startsWith('code_execution')) this.#hasCodeExecution = true;
    if (Number(/^web_(?:search|fetch)_(\d+)$/.exec(type)?.[1]) >= MIN_FREE_CODE_EXECUTION_VERSION)
      this.#isCodeExecutionFree = true;
    if (type.startsWith('web_search')) {
      this.#searchCount += parseOptionalInteger(tool.max_uses, `${param}.max_uses`, 0, 1e6) ?? DEFAULT_MAX_SEARCHES;
    } else if (type.startsWith('advisor')) {
      this.delegatedModels ??= [];
      if (this.delegatedModels.length === MAX_ADVISORS)
        throw createParamError(param, `one of at most ${MAX_ADVISORS} advisors`);
      this.delegatedModels.push({
        param: `${param}.model`,
        model: parseNonEmptyString(tool.model, `${param}.model`).slice(0, 256),
        maxUses: parseOptionalInteger(tool.max_uses, `${param}.max_uses`, 0, 1e6) || 1,
        outputCap: parseOptionalInteger(tool.max_tokens, `${param}.max_tokens`, 0, 1e6),
      });
    }
  }

  #scanOptions(body: JsonObject): void {
    this.#scanCacheControl(body.cache_control);
    const format = parseOptionalObject(body.output_config, 'output_config')?.format ?? body.output_format;
    if (format || body.thinking || body.compaction) this.#estimator.addHiddenPrompt();
    if (asArray(body.mcp_servers).length > 0) this.#estimator.addUnboundedInput();
    // A compaction is a second generation, which reads the whole prompt and is billed in addition to the first.
    this.#hasCompaction = asArray(asObject(body.context_management).edits).some(isCompaction);
    if (this.#hasCompaction) this.#estimator.addUnboundedInput();

    const { container, resumption } = body;
    if (container) this.#hasCodeExecution = true;
    if (typeof container === 'string' || asObject(container).id) this.#addReference('container');
    if (asArray(asObject(container).skills).some((skill) => asObject(skill).type !== 'anthropic')) {
      this.#addReference('container.skills');
    }
    if (asObject(resumption).token) this.#addReference('resumption.token');
  }

  /** Recurses, because blocks nest in tool results, fetched pages and documents, and any level can contain media. */
  #scanBlock(block: JsonObject, param: string): void {
    this.#scanCacheControl(block.cache_control);
    if (block.type === 'text') return;
    // Some providers need definitions for the tools used in the history, even if the request declares none.
    if (block.type === 'tool_use') this.#estimator.addHiddenPrompt();
    const source = asObject(block.source);
    if (source.file_id) this.#addReference(`${param}.source.file_id`);
    else if (isPrivateUrl(getText(source, 'url'))) this.#addReference(`${param}.source.url`);
    else if (block.type === 'container_upload') this.#addReference(`${param}.file_id`);
    else if (block.type === 'image') this.#estimator.addImage(getText(source, 'data') ?? getText(source, 'url'));
    else if (source.type === 'base64' || source.type === 'url')
      this.#estimator.addUnboundedInput(getText(source, 'data') ?? getText(source, 'url'));
    else if (block.type === 'tool_addition' && asObject(block.tool).definition) {
      this.#scanTool(asObject(block.tool).definition, `${param}.tool.definition`);
    }

    if (getText(block, 'content') !== undefined) return;
    const nestedContent = block.content ?? source.content;
    const nestedParam = block.content ? `${param}.content` : `${param}.source.content`;
    if (isObject(nestedContent)) this.#scanBlock(nestedContent, nestedParam);
    else if (Array.isArray(nestedContent)) this.#scanContent(nestedContent, nestedParam);
  }

  #addReference(param: string): void {
    this.storedState.push({ param });
    this.#estimator.addUnboundedInput();
  }

  #scanCacheControl(control: unknown): void {
    if (asObject(control).ttl === '1h') this.#cacheWrite1h = true;
  }
}

function isCompaction(edit: unknown): boolean {
  return asString(asObject(edit).type).startsWith('compact');
}
