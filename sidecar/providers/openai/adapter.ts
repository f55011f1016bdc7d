/** The adapter shared by OpenAI, Azure OpenAI and compatible servers. It selects the exchange for each route. */

import type { Operation } from '../../../config/sidecar-config.ts';
import type { Adapter } from '../../protocols/adapter.ts';
import { SPEECH_API } from '../../protocols/audio/speech.ts';
import { TRANSCRIPTIONS_API } from '../../protocols/audio/transcriptions.ts';
import { ChatPassthroughExchange } from '../../protocols/chat/passthrough.ts';
import { createChatProviderCodec } from '../../protocols/chat/provider-codec.ts';
import { EMBEDDINGS_API } from '../../protocols/embeddings/passthrough.ts';
import type { Exchange, Unsupported, UpstreamTarget } from '../../protocols/exchange.ts';
import { IMAGES_API } from '../../protocols/images/passthrough.ts';
import { parseErrorResponse } from '../../protocols/openai/errors.ts';
import { buildPassthroughRequest, type PassthroughApi } from '../../protocols/openai/passthrough.ts';
import type { OpenAiServer } from '../../protocols/openai/server.ts';
import type { ParsedRequest } from '../../protocols/request.ts';
import { RESPONSES_API } from '../../protocols/responses/passthrough.ts';
import { createTranslatedExchange } from '../../protocols/translation/exchange.ts';

const API_BY_PATH: Record<string, PassthroughApi> = {
  '/v1/responses': RESPONSES_API,
  '/v1/embeddings': EMBEDDINGS_API,
  '/v1/images/generations': IMAGES_API,
  '/v1/audio/speech': SPEECH_API,
  '/v1/audio/transcriptions': TRANSCRIPTIONS_API,
};

const OPERATION_BY_MODEL: [RegExp, Operation][] = [
  [/embed|(^|\/)(voyage|bge|gte)-/i, 'embedding'],
  [/^(dall-e|gpt-image|chatgpt-image)/, 'image'],
  [/(^|-)tts(-|$)/, 'speech'],
  [/whisper|transcribe/, 'transcription'],
];

export function createOpenAiAdapter(origin: string, server: OpenAiServer): Adapter {
  return {
    origin,
    createExchange: (request, target) => createExchange(server, request, target),
    parseFailure: parseErrorResponse,
    inferOperation: (model) => OPERATION_BY_MODEL.find(([pattern]) => pattern.test(model))?.[1],
  };
}

function createExchange(server: OpenAiServer, request: ParsedRequest, target: UpstreamTarget): Exchange | Unsupported {
  const { path } = request.route;
  if (path === '/v1/chat/completions') return new ChatPassthroughExchange(server, request, target);
  if (path === '/v1/messages') return createTranslatedExchange(request, target, createChatProviderCodec(server));
  const api = API_BY_PATH[path];
  if (!api) return { reason: `does not serve ${path}` };
  if (request.stream && api.nonStreaming?.models.test(target.model)) {
    return { reason: 'cannot stream this model', param: api.nonStreaming.param };
  }
  return {
    droppedParameters: [],
    isRouteOptional: api.isRouteOptional,
    buildRequest: () => (api.buildRequest ?? buildPassthroughRequest)(server, request, target),
    // A repeated header arrives as an array.
    parseResponse: (body, headers, meter) =>
      api.parseResponse(request, body, meter, headers['content-type']?.toString()),
    createStreamReader: (sink, meter) => api.createStreamReader(request, sink, meter),
  };
}
