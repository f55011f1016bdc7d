/** Serves a request in another API format from Bedrock's Converse API. */

import { getBedrockCapabilities } from '../../../pricing/capabilities/bedrock.ts';
import { getClaudeCapabilities } from '../../../pricing/capabilities/claude.ts';
import { writeJson } from '../../json/text.ts';
import type { JsonObject } from '../../json/values.ts';
import type { UpstreamRequest } from '../exchange.ts';
import { splitExtraParameters } from '../extra-parameters.ts';
import { findUnsupportedPrefill } from '../messages/provider-codec.ts';
import { isStrictModeDropped } from '../messages/schema.ts';
import { ANTHROPIC_SIGNER } from '../messages/signatures.ts';
import { type MappedParameters, omitSettings, type ProviderCodec, type RequestOptions } from '../translation/codecs.ts';
import { type Conversation, isBlankTextPart } from '../translation/conversation.ts';
import { getUnsupportedMediaReason } from './media.ts';
import { mapParameters } from './parameters.ts';
import { readResponseBody, readResponseStream } from './read-response.ts';
import { adaptTools, writeOutputConfig, writeToolConfig } from './tools.ts';
import { writeCachePoint, writeMessages } from './write-messages.ts';

/** The `extraParameters` that belong at the top level. All others go in `additionalModelRequestFields`. */
const TOP_LEVEL_FIELDS = /^(guardrailConfig|performanceConfig|requestMetadata)$/;

export type RequestBuilder = (model: string, action: string, body: Buffer[]) => Promise<UpstreamRequest>;

export function createConverseProviderCodec(buildRequest: RequestBuilder): ProviderCodec {
  return {
    // Claude's signatures are valid on every platform that serves Claude.
    getSigner: (model) => (getBedrockCapabilities(model).family === 'claude' ? ANTHROPIC_SIGNER : 'bedrock'),
    prepareRequest(conversation, options) {
      const { model, stream } = options;
      const capabilities = getBedrockCapabilities(model);
      for (const part of conversation.media) {
        const reason = getUnsupportedMediaReason(part, capabilities);
        if (reason) return { reason, feature: 'turns' };
      }
      const isClaude = capabilities.family === 'claude';
      const unsupported = isClaude && findUnsupportedPrefill(conversation, getClaudeCapabilities(model));
      if (unsupported) return unsupported;
      const adapted = adaptTools(conversation, capabilities);
      if ('reason' in adapted) return adapted;
      const parameters = mapParameters(adapted, options);
      if (isStrictModeDropped(conversation, adapted, capabilities)) parameters.dropped.push('strict');
      const action = stream ? 'converse-stream' : 'converse';
      return {
        ...parameters,
        buildRequest: () => buildRequest(model, action, writeJson(writeRequest(adapted, options, parameters))),
      };
    },
    parseResponse: readResponseBody,
    createStreamReader: readResponseStream,
  };
}

function writeRequest(conversation: Conversation, options: RequestOptions, parameters: MappedParameters): JsonObject {
  const capabilities = getBedrockCapabilities(options.model);
  const { temperature, topP, stop } = omitSettings(conversation.settings, parameters.dropped);
  const { top, nested } = splitExtraParameters(options.extraParameters, TOP_LEVEL_FIELDS);
  const modelFields = { ...parameters.fields, ...nested };
  const hasModelFields = Object.values(modelFields).some((value) => value !== undefined);
  const system = conversation.system.flatMap((part) =>
    isBlankTextPart(part) ? [] : [{ text: part.text }, ...writeCachePoint(part.cache, capabilities)],
  );
  return {
    ...top,
    system: system.length > 0 ? system : undefined,
    messages: writeMessages(conversation, capabilities),
    inferenceConfig: { maxTokens: parameters.outputCap, temperature, topP, stopSequences: stop },
    toolConfig: writeToolConfig(conversation, capabilities),
    outputConfig: writeOutputConfig(conversation),
    additionalModelRequestFields: hasModelFields ? modelFields : undefined,
  };
}
