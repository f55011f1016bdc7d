/** The differences between servers that implement OpenAI's API. */
export interface OpenAiServer {
  /** `operationPath` is OpenAI's path without the `/v1` prefix, such as `/chat/completions`. */
  buildPath(operationPath: string, model: string): string;
  /** Returns a new array of alternating header names and values. */
  buildAuthHeaders(): string[];
  getOutputCapField(model: string): 'max_tokens' | 'max_completion_tokens';
  /** The server ignores or rejects `max_completion_tokens`, so a client's value is sent as `max_tokens`. */
  requiresMaxTokens?: boolean;
  /** Streams include usage without `stream_options.include_usage`. */
  alwaysReportsUsage: boolean;
}
