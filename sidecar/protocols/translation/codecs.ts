/** Codec interfaces. Any client codec works with any provider codec, through `Conversation` and `ModelResponse`. */

import { quoteTruncated } from '../../../core/errors.ts';
import { asString, type JsonObject } from '../../json/values.ts';
import type { FrameSink, StreamReader, Unsupported, UpstreamRequest } from '../exchange.ts';
import type { Conversation, Setting, Settings } from './conversation.ts';
import type { ModelResponse, ResponseEncoder, ResponseEvents } from './response.ts';

/** The parts of a `Conversation`, other than settings, that a provider may not support. */
export type Feature = 'turns' | 'tools' | 'toolChoice' | 'format';

/** `strict` is the guarantee that output matches its schema, which an endpoint may not support. */
export type FeatureOrParameter = Feature | Setting | 'strict';

export interface ClientCodec {
  /** Throws an `UntranslatableRequest` if only a provider with the same API format can serve the request. */
  decodeRequest(body: JsonObject): DecodedRequest;
  /** Returns the client's request field that corresponds to `name`. */
  getFieldName(name: FeatureOrParameter, body: JsonObject): string;
  encodeResponse(response: ModelResponse): JsonObject;
  createStreamEncoder(sink: FrameSink, requestBody: JsonObject): ResponseEncoder;
  /** Whether `message` contains a `SignatureEnvelope` from another vendor. */
  hasEnvelope(message: unknown): boolean;
  /** Returns `messages` without other vendors' signatures, for a provider that uses this API format natively. */
  stripEnvelopes(messages: readonly unknown[]): unknown[];
}

export interface DecodedRequest {
  conversation: Conversation;
  /** The client's optional parameters that `Conversation` cannot represent. */
  droppedParameters: readonly string[];
  /** The signers of all signatures in the conversation. */
  signers: ReadonlySet<string>;
}

export interface ProviderCodec {
  /** Identifies the service that verifies `model`'s signatures. Endpoints with compatible signatures share a signer. */
  getSigner(model: string): string;
  /** Called for every candidate endpoint of every request, so building the body is deferred to `buildRequest`. */
  prepareRequest(conversation: Conversation, options: RequestOptions): PreparedRequest | UnsupportedFeature;
  /** Emits `events` for a complete 2xx response. Throws a `ProviderFailure` if it is an error or malformed. */
  parseResponse(body: Buffer, events: ResponseEvents): void;
  createStreamReader(events: ResponseEvents): StreamReader;
}

export interface RequestOptions {
  model: string;
  stream: boolean;
  /** The output token cap, including reasoning, from the request or else from the Model. */
  outputCap: number | undefined;
  /** The request fields that the endpoint's `extraParameters` allows, to be sent unchanged. */
  extraParameters: JsonObject | undefined;
}

export interface MappedParameters {
  dropped: (Setting | 'strict')[];
  /** The maximum billable output tokens, if different from the requested `outputCap`. The hold uses this value. */
  outputCap: number | undefined;
  /** The provider's request fields that come from the settings. */
  fields: JsonObject;
}

export interface PreparedRequest extends Omit<MappedParameters, 'fields'> {
  buildRequest(): UpstreamRequest | Promise<UpstreamRequest>;
}

/** Content, tools and output format are never dropped: an endpoint that lacks support is excluded from the plan. */
export interface UnsupportedFeature {
  /** Completes the sentence "Provider NAME …", such as "cannot take audio". */
  reason: string;
  feature: Feature;
  requiresStoredState?: boolean | undefined;
}

export class UntranslatableRequest implements Unsupported {
  readonly reason: string;
  readonly param: string;

  constructor(param: string, description: string) {
    this.reason = `uses a different API format, which has no equivalent of ${description}`;
    this.param = param;
  }
}

export function createUnknownValueError(param: string, label: string, value: unknown): UntranslatableRequest {
  return new UntranslatableRequest(param, `${label} ${quoteTruncated(asString(value))}`);
}

export function listUnsupportedSettings({ settings }: Conversation, supported: ReadonlySet<Setting>): Setting[] {
  return (Object.keys(settings) as Setting[]).filter((setting) => !supported.has(setting));
}

export function omitSettings(settings: Settings, dropped: readonly string[]): Settings {
  return Object.fromEntries(Object.entries(settings).filter(([name]) => !dropped.includes(name)));
}
