/** What a request consumed. Every count here is a billing unit, and needs a row in billing-units.ts to compile. */
export interface Usage extends NonTokenUsage {
  /** These four token counts do not overlap. `output` includes reasoning tokens. */
  input: number;
  cacheRead: number;
  cacheWrite: number;
  output: number;
  /** The part of `cacheWrite` that has a one-hour TTL. */
  cacheWrite1h?: number | undefined;
  /** The parts of `input` and `output` that have their own rates. */
  inputAudio?: number | undefined;
  inputImage?: number | undefined;
  outputAudio?: number | undefined;
  outputImage?: number | undefined;
  /** The parts of the token counts that another model consumed on this model's behalf. */
  delegated?: { model: string; usage: Usage }[] | undefined;
  priceContext?: PriceContext | undefined;
}

export interface NonTokenUsage {
  /** `images`, `characters` and `seconds` cost nothing if the model is priced by tokens instead. */
  images?: number | undefined;
  characters?: number | undefined;
  seconds?: number | undefined;
  /** Web searches. */
  searches?: number | undefined;
  /** Containers in which Anthropic ran code. */
  codeRuns?: number | undefined;
  tools?: HostedToolUsage | undefined;
}

/** Hosted tools, other than web search, that the provider bills separately from the model's tokens. */
export interface HostedToolUsage {
  fileSearches: number;
  containerGigabytes: number;
  imageTokens: number;
}

/** Attributes of a request that select a price variant, such as `{service_tier: 'priority'}`. */
export type PriceContext = Record<string, string>;

/** An upper bound on the usage of a request. */
export interface UsageBound extends NonTokenUsage {
  inputTokens: number;
  outputTokens: number;
  /** Whether tokens may be billed at audio or image rates. */
  media?: boolean | undefined;
  /** Whether input may be billed at the one-hour cache write rate. */
  cacheWrite1h?: boolean | undefined;
  priceContext?: PriceContext | undefined;
}

export const NO_USAGE: Usage = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0 };
