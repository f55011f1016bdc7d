import { addTokens, countInputTokens } from '../../../pricing/billing-units.ts';
import type { Usage } from '../../../pricing/usage.ts';
import { asArray, asCount, asObject, asString, isObject, type JsonObject } from '../../json/values.ts';

/** The types of `iterations` entries that are billed in addition to the top-level counts. */
const SEPARATELY_BILLED_ITERATIONS = new Set<unknown>(['compaction', 'advisor_message']);

/** Merges a message's usage reports. In a stream, each report overwrites only the counts that it contains. */
export class UsageAccumulator {
  readonly #report: JsonObject = {};
  #hasExecutedCode = false;

  /** Returns whether a message, delta or block shows code execution, which usage reports do not count. */
  detectCodeExecution({ container, type, name }: JsonObject): boolean {
    const isDetected = isObject(container) || (type === 'server_tool_use' && asString(name).endsWith('code_execution'));
    this.#hasExecutedCode ||= isDetected;
    return isDetected;
  }

  /** Returns the usage so far, or undefined if the server has reported no input tokens. */
  update(report: unknown): Usage | undefined {
    if (!isObject(report)) return undefined;
    for (const name in report) this.#report[name] = report[name] ?? this.#report[name];
    const usage = readTokenCounts(this.#report);
    usage.searches = asCount(asObject(this.#report.server_tool_use).web_search_requests);
    if (this.#hasExecutedCode) usage.codeRuns = 1;
    const { speed, inference_geo } = this.#report;
    if (typeof speed === 'string') usage.priceContext = { speed };
    if (typeof inference_geo === 'string') usage.priceContext = { ...usage.priceContext, inference_geo };

    const total = addIterations(usage, asArray(this.#report.iterations));
    return countInputTokens(total) > 0 ? total : undefined;
  }

  get reasoningTokens(): number | undefined {
    return asCount(asObject(this.#report.output_tokens_details).thinking_tokens) || undefined;
  }
}

function readTokenCounts(report: JsonObject): Usage & { cacheWrite1h: number } {
  return {
    input: asCount(report.input_tokens),
    cacheRead: asCount(report.cache_read_input_tokens),
    cacheWrite: asCount(report.cache_creation_input_tokens),
    output: asCount(report.output_tokens),
    cacheWrite1h: asCount(asObject(report.cache_creation).ephemeral_1h_input_tokens),
  };
}

function addIterations(usage: Usage, iterations: readonly unknown[]): Usage {
  let total = usage;
  // In a stream, the top-level `cache_creation` breakdown by TTL covers only the first iteration.
  let cacheWrite1h = 0;
  for (const iteration of iterations.map(asObject)) {
    const counts = readTokenCounts(iteration);
    cacheWrite1h += counts.cacheWrite1h;
    if (!SEPARATELY_BILLED_ITERATIONS.has(iteration.type)) continue;
    total = addTokens(total, counts);
    const model = asString(iteration.model);
    if (model !== '') total.delegated = [...(total.delegated ?? []), { model, usage: counts }];
  }
  // Overwrites the sum from `addTokens`, which would count the first iteration's one-hour writes twice.
  total.cacheWrite1h = Math.max(usage.cacheWrite1h ?? 0, cacheWrite1h);
  return total;
}

export function writeUsage(usage: Usage, reasoningTokens?: number): JsonObject {
  return {
    input_tokens: usage.input,
    cache_creation_input_tokens: usage.cacheWrite,
    cache_read_input_tokens: usage.cacheRead,
    output_tokens: usage.output,
    output_tokens_details: reasoningTokens ? { thinking_tokens: reasoningTokens } : undefined,
  };
}
