/** Serves a Messages client from a provider with another API format. */

import type { ClientCodec, FeatureOrParameter } from '../translation/codecs.ts';
import { readRequest } from './read-request.ts';
import { hasEnvelopeInBlocks, stripMessageEnvelopes } from './signatures.ts';
import { MessagesStreamWriter, writeResponseBody } from './write-response.ts';

const FIELD_NAMES: Partial<Record<FeatureOrParameter, string>> = {
  turns: 'messages',
  toolChoice: 'tool_choice',
  format: 'output_config.format',
  topP: 'top_p',
  topK: 'top_k',
  stop: 'stop_sequences',
  reasoning: 'thinking',
  serialToolCalls: 'tool_choice.disable_parallel_tool_use',
  user: 'metadata',
  cacheMarks: 'cache_control',
  cachePrompt: 'cache_control',
};

export const messagesClientCodec: ClientCodec = {
  decodeRequest: readRequest,
  getFieldName: (name, body) =>
    name === 'reasoning' && !body.thinking ? 'output_config.effort' : (FIELD_NAMES[name] ?? name),
  encodeResponse: writeResponseBody,
  createStreamEncoder: (sink) => new MessagesStreamWriter(sink),
  hasEnvelope: hasEnvelopeInBlocks,
  stripEnvelopes: stripMessageEnvelopes,
};
