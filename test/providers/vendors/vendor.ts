/** The interface through which the shared provider suites simulate one vendor's server. */

import type { ServerResponse } from 'node:http';
import type { CapturedRequest } from '../../harness/provider.ts';
import type { Manifest } from '../../harness/resources.ts';

export interface Vendor {
  name: string;
  /** Builds the Provider manifest for a simulated server at `origin`. Its credential is `PROVIDER_KEY`. */
  buildProvider(name: string, origin: string): Manifest;
  /** The name of a model that supports tools and, if `signsReasoning`, signed reasoning. */
  model: string;
  /** Whether a response's `reasoning` and `signature` are sent, and must be returned in the next request. */
  signsReasoning: boolean;
  /** Throws if the real server would reject `request`: a wrong path or key, or a malformed history. */
  parseRequest(request: CapturedRequest): NormalizedRequest;
  /** Builds the JSON body of a non-streamed response. */
  buildResponse(mockResponse: MockResponse): unknown;
  /** Default: `text/event-stream`. */
  streamContentType?: string;
  /** Suites truncate the stream, or insert an error, between these three groups. `content` has no stop reason. */
  buildStreamFrames(mockResponse: MockResponse): { opening: Frame[]; content: Frame[]; closing: Frame[] };
  /** A frame that reports an overload after the 200. */
  overloadFrame: Frame;
  /** Builds the vendor's error response for each class, with `message` as its text. */
  errors: Record<ErrorClass, (message: string) => HttpError>;
}

export type Frame = string | Uint8Array;
export type ErrorClass = 'bad-request' | 'bad-key' | 'no-credit' | 'no-model' | 'rate-limit' | 'internal' | 'overload';

export interface HttpError {
  status: number;
  headers?: Record<string, string>;
  body: unknown;
}

export interface ToolCall {
  name: string;
  input: object;
}

/** A model's turn: reasoning, then text, then tool calls. The vendor generates tool call ids if its API has them. */
export interface MockResponse {
  reasoning?: string;
  signature?: string;
  text?: string;
  calls?: ToolCall[];
  /** Whether the response reached the output cap. */
  truncated?: boolean;
  /** The three counts do not overlap. */
  usage: { input: number; cacheRead: number; output: number };
}

/** A vendor-independent view of a request. Each list is in conversation order. */
export interface NormalizedRequest {
  stream: boolean;
  outputCap: number | undefined;
  system: string[];
  /** The text of the user's and the model's turns. */
  texts: string[];
  /** Base64 data of images and documents. */
  media: string[];
  /** The names of the declared tools. */
  tools: string[];
  calls: ToolCall[];
  /** `name` is the name of the called tool; `text` contains its output. */
  results: { name: string; text: string }[];
  signatures: string[];
}

export function startVendorStream(vendor: Vendor, response: ServerResponse, frames: Frame[]): ServerResponse {
  response.writeHead(200, { 'content-type': vendor.streamContentType ?? 'text/event-stream' }).flushHeaders();
  for (const frame of frames) response.write(frame);
  return response;
}

/** Splits `text` into two chunks, so that the receiver of a stream must concatenate them. */
export function splitInHalf(text = ''): string[] {
  const middle = Math.ceil(text.length / 2);
  return [text.slice(0, middle), text.slice(middle)].filter((chunk) => chunk !== '');
}
