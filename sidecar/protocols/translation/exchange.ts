/** The exchange that connects any client codec to any provider codec. */

import { asObject } from '../../json/values.ts';
import type { Exchange, Unsupported, UpstreamTarget } from '../exchange.ts';
import { getExtraParameters } from '../extra-parameters.ts';
import type { UsageMeter } from '../meter.ts';
import type { ParsedRequest } from '../request.ts';
import { type ClientCodec, type DecodedRequest, type ProviderCodec, UntranslatableRequest } from './codecs.ts';
import type { Turn } from './conversation.ts';
import { hasRoundedInteger, tryParseLossless } from './embedded-json.ts';
import { ModelResponse, type ResponseEncoder } from './response.ts';
import { ResponseNormalizer } from './response-normalizer.ts';
import { removeForeignSignatures } from './signatures.ts';

const ROUTE_SUGGESTION = '; use /v1/chat/completions or /v1/messages';

/** Implements an adapter's `createExchange` for a route that its provider does not serve natively. */
export function createTranslatedExchange(
  request: ParsedRequest,
  target: UpstreamTarget,
  providerCodec: ProviderCodec,
): Exchange | Unsupported {
  const { codec: clientCodec, path, operation, isFree } = request.route;
  if (!clientCodec)
    return { reason: `does not serve ${path}${operation === 'chat' && !isFree ? ROUTE_SUGGESTION : ''}` };
  const { value } = request.body;
  request.decoded ??= decodeRequest(clientCodec, request);
  if ('reason' in request.decoded) return request.decoded;

  const { model } = target;
  const signer = providerCodec.getSigner(model);
  const prepared = providerCodec.prepareRequest(removeForeignSignatures(signer, request.decoded), {
    model,
    stream: request.stream,
    outputCap: request.estimate.outputCap ?? target.outputCap,
    extraParameters: getExtraParameters(request, target),
  });
  if ('reason' in prepared) return { ...prepared, param: clientCodec.getFieldName(prepared.feature, value) };

  const droppedFields = prepared.dropped.map((setting) => clientCodec.getFieldName(setting, value));
  const createNormalizer = (encoder: ResponseEncoder, meter: UsageMeter, stream: boolean): ResponseNormalizer =>
    new ResponseNormalizer(encoder, meter, { model, signer, stream, estimate: request.estimate });
  return {
    droppedParameters: [...new Set([...request.decoded.droppedParameters, ...droppedFields])],
    outputCap: prepared.outputCap,
    buildRequest: prepared.buildRequest,
    parseResponse(body, _headers, meter) {
      const response = new ModelResponse();
      const events = createNormalizer(response, meter, false);
      providerCodec.parseResponse(body, events);
      events.end();
      const json = JSON.stringify(clientCodec.encodeResponse(response));
      return { contentType: 'application/json', body: Buffer.from(json) };
    },
    createStreamReader: (sink, meter) =>
      providerCodec.createStreamReader(createNormalizer(clientCodec.createStreamEncoder(sink, value), meter, true)),
  };
}

function decodeRequest(clientCodec: ClientCodec, { body }: ParsedRequest): DecodedRequest | Unsupported {
  try {
    const decoded = clientCodec.decodeRequest(body.value);
    if (!decoded.conversation.turns.some(hasRoundedInput)) return decoded;
    const { messages } = asObject(tryParseLossless(body.bytes.toString()));
    return clientCodec.decodeRequest({ ...body.value, messages });
  } catch (error) {
    if (error instanceof UntranslatableRequest) return error;
    throw error;
  }
}

function hasRoundedInput({ parts }: Turn): boolean {
  return parts.some((part) => part.type === 'tool-call' && hasRoundedInteger(part.input));
}
