/** Collects a request's hosted tools, which the provider executes, and bounds their usage. */

import { asObject, asString, type JsonObject } from '../../json/values.ts';
import { getMaxImageTokens, rejectSvgOutput } from '../images/image-tokens.ts';
import type { UsageEstimate } from '../usage-estimate.ts';

/** The counts assumed for the hold if the request has no `max_tool_calls`. */
const DEFAULT_MAX_TOOL_CALLS = 10;
const DEFAULT_MAX_IMAGES = 2;

export class HostedTools {
  hasTools = false;
  #hasWebSearch = false;
  #hasFileSearch = false;
  #containerGigabytes = 0;
  #tokensPerImage = 0;

  /** Accepts any object in the request and ignores non-tools, since tools can also appear inside `input`. */
  addTool(tool: JsonObject, getFormatParam: () => string): void {
    const type = asString(tool.type);
    if (type.startsWith('web_search') && type !== 'web_search_call') {
      this.#hasWebSearch = true;
    } else if (type === 'file_search') {
      this.#hasFileSearch = true;
    } else if (type === 'image_generation') {
      rejectSvgOutput(tool, getFormatParam());
      this.#tokensPerImage = Math.max(this.#tokensPerImage, getMaxImageTokens(tool));
    } else if (isContainerTool(tool)) {
      this.#containerGigabytes += getContainerGigabytes(tool);
    } else if (type !== 'mcp') {
      return;
    }
    this.hasTools = true;
  }

  getUpperBounds(maxToolCalls: number | undefined): UsageEstimate['upperBounds'] {
    const callCount = maxToolCalls ?? DEFAULT_MAX_TOOL_CALLS;
    return {
      searches: this.#hasWebSearch ? callCount : 0,
      tools: {
        fileSearches: this.#hasFileSearch ? callCount : 0,
        containerGigabytes: this.#containerGigabytes,
        imageTokens: this.#tokensPerImage * (maxToolCalls ?? DEFAULT_MAX_IMAGES),
      },
    };
  }
}

export function isContainerTool({ type, environment }: JsonObject): boolean {
  if (type === 'code_interpreter') return true;
  return type === 'shell' && asString(asObject(environment).type).startsWith('container');
}

/** Parses a `memory_limit` such as "4g". Defaults to 1. */
export function getContainerGigabytes(tool: JsonObject): number {
  const memoryLimit = asString(asObject(tool.container ?? tool.environment).memory_limit);
  return Number(/^([1-9]\d{0,2})g$/.exec(memoryLimit)?.[1] ?? 1);
}
