import type { BodyEdits } from '../json/json-body.ts';
import { asArray } from '../json/values.ts';
import type { UpstreamTarget } from './exchange.ts';
import type { ParsedRequest } from './request.ts';

/** Returns the edits that every body needs when the provider uses the client's API format. */
export function buildTargetEdits(
  request: ParsedRequest,
  target: UpstreamTarget,
  codec = request.route.codec,
): BodyEdits {
  const edits: BodyEdits = new Map();
  if (target.model !== request.model) edits.set('model', JSON.stringify(target.model));
  for (const field of target.omittedFields) edits.set(field, null);
  const messages = asArray(request.body.value.messages);
  if (codec && messages.some(codec.hasEnvelope)) edits.set('messages', JSON.stringify(codec.stripEnvelopes(messages)));
  return edits;
}
