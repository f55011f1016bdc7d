/** Types for the client-facing side: the routes and the requests that they parse. */

import type { IncomingHttpHeaders } from 'node:http';
import type { Operation } from '../../config/sidecar-config.ts';
import type { BodyEdits } from '../json/json-body.ts';
import type { JsonObject } from '../json/values.ts';
import type { Unsupported } from './exchange.ts';
import type { ClientCodec, DecodedRequest } from './translation/codecs.ts';
import type { UsageEstimate } from './usage-estimate.ts';

export interface Route {
  path: string;
  aliases?: string[];
  operation: Operation;
  /** The route requires no funds and is not charged. */
  isFree?: boolean;
  /** The known top-level body fields. Any other field must be allowed by `extraParameters`. */
  fields: ReadonlySet<string>;
  /** The field that most affects the size of the hold, named in 402 responses. */
  costField: string;
  /** Throws an `ApiError` for a malformed request. */
  parseRequest(bytes: Buffer, headers: IncomingHttpHeaders): ParsedRequest | Promise<ParsedRequest>;
  /** Fields that the route's error bodies have in addition to `error`. */
  errorEnvelope?: JsonObject;
  /** If unset, a stream is stored for replay frame by frame. */
  createCompactor?(): Compactor;
  /** If set, requests can be translated for providers that use another API format. */
  codec?: ClientCodec;
  /** Builds a response body from the local estimate, for when no provider serves the route. */
  buildEstimateResponse?(request: ParsedRequest): JsonObject;
}

export interface RequestBody {
  readonly value: JsonObject;
  readonly fields: readonly string[];
  /** The bytes that are compared to decide whether two idempotent requests are identical. */
  readonly bytes: Buffer;
  /** The content type of the serialized body, if it is not JSON. */
  readonly contentType?: string;
  /** Returns the body with `edits` applied, in chunks, for a provider that uses the client's API format. */
  serialize(edits: BodyEdits): Buffer[];
}

export interface ParsedRequest {
  route: Route;
  headers: IncomingHttpHeaders;
  body: RequestBody;
  model: string;
  stream: boolean;
  estimate: UsageEstimate;
  /** The request's references to state that is stored at a provider. */
  storedState: StateReference[];
  /** Additional models that the request asks the provider to invoke, such as advisors. */
  delegatedModels?: DelegatedModel[];
  /** Caches the provider-neutral form of the request, which is decoded when an endpoint first needs it. */
  decoded?: DecodedRequest | Unsupported;
}

export interface DelegatedModel {
  param: string;
  /** The provider's name for the model. */
  model: string;
  maxUses: number;
  /** The output token cap per use. */
  outputCap: number | undefined;
}

export interface StateReference {
  param: string;
  /** Set for the kinds of id that this organization's earlier requests can have created. */
  id?: string;
  /** Removes the id from the request. Set only if the request is also valid without the id. */
  removeId?(): void;
  /** Set with `removeId` if the response does not depend on the state, so any endpoint can serve the request. */
  isHint?: boolean;
}

/** Incrementally merges a stream's adjacent deltas. */
export interface Compactor {
  /** `frame` is one complete SSE frame, including its terminating blank line. */
  add(frame: string): void;
  /** The approximate length of the string that `finish` would return. */
  readonly size: number;
  finish(): string;
}
