/** Serves a request in another API format from the Gemini API or Vertex AI. */

import { type GeminiCapabilities, getGeminiCapabilities } from '../../../pricing/capabilities/gemini.ts';
import { writeJson } from '../../json/text.ts';
import type { JsonObject } from '../../json/values.ts';
import type { UpstreamRequest } from '../exchange.ts';
import { splitExtraParameters } from '../extra-parameters.ts';
import type { MappedParameters, ProviderCodec, RequestOptions, UnsupportedFeature } from '../translation/codecs.ts';
import type { Conversation, MediaPart } from '../translation/conversation.ts';
import { mapSchemas } from '../translation/json-schema.ts';
import { mapParameters } from './parameters.ts';
import { readResponseBody, readResponseStream } from './read-response.ts';
import { writeContents } from './write-messages.ts';

/** The `extraParameters` that belong at the top level of the request. All others go in `generationConfig`. */
const TOP_LEVEL_FIELDS = /^(labels|safety_?settings|model_?armor_?config)$/i;
const FUNCTION_CALLING_MODES = { auto: 'AUTO', none: 'NONE', required: 'ANY' };

export interface GeminiCodecOptions {
  /** Differs between the Gemini API and Vertex, which are not known to accept each other's signatures. */
  signer: string;
  /** Vertex accepts frequency and presence penalties. The Gemini API rejects them. */
  supportsPenalties: boolean;
  allowStoredState: boolean;
}

export function createGeminiProviderCodec(
  { signer, supportsPenalties, allowStoredState }: GeminiCodecOptions,
  buildRequest: (model: string, method: string, body: Buffer[]) => Promise<UpstreamRequest>,
): ProviderCodec {
  return {
    getSigner: () => signer,
    prepareRequest(conversation, options) {
      const { model, stream } = options;
      const capabilities = getGeminiCapabilities(model);
      const unsupported = findUnsupportedFeature(conversation, capabilities, allowStoredState);
      if (unsupported) return unsupported;
      const parameters = mapParameters(conversation, options, supportsPenalties);
      const method = stream ? 'streamGenerateContent?alt=sse' : 'generateContent';
      return {
        ...parameters,
        buildRequest: () => buildRequest(model, method, writeJson(writeRequest(conversation, options, parameters))),
      };
    },
    parseResponse: readResponseBody,
    createStreamReader: readResponseStream,
  };
}

function findUnsupportedFeature(
  { media, tools, format }: Conversation,
  capabilities: GeminiCapabilities,
  allowStoredState: boolean,
): UnsupportedFeature | undefined {
  if (!allowStoredState && media.some(isStoredAtProvider)) {
    return {
      reason: 'reads files in its own account only if allowStoredState is set',
      feature: 'turns',
      requiresStoredState: true,
    };
  }
  // Gemini would process the data by its media type, and bill far more tokens than the hold allows for an image.
  if (media.some(({ type, source }) => type === 'image' && 'data' in source && !/^image\//.test(source.mediaType))) {
    return { reason: 'accepts only images in image parts; send other media as a file', feature: 'turns' };
  }
  if (format && tools.length > 0 && !capabilities.supportsToolsWithOutputFormat) {
    return { reason: 'cannot combine tools with an output format on models before Gemini 3', feature: 'format' };
  }
  return undefined;
}

/** Google fetches `gs:` URLs and uploaded files with the Provider's permissions. */
function isStoredAtProvider({ source }: MediaPart): boolean {
  if (!('url' in source)) return false;
  const url = URL.parse(source.url);
  return !url || !/^https?:$/.test(url.protocol) || /^generativelanguage\./.test(url.hostname);
}

function writeRequest(conversation: Conversation, options: RequestOptions, parameters: MappedParameters): JsonObject {
  const { system, turns, tools, format } = conversation;
  const capabilities = getGeminiCapabilities(options.model);
  const { top, nested } = splitExtraParameters(options.extraParameters, TOP_LEVEL_FIELDS);
  const functionDeclarations = tools.map(({ name, description, schema }) => ({
    name,
    description,
    parametersJsonSchema: writeSchema(schema),
  }));
  const instructions = system.map(({ text }) => ({ text }));
  const contents = writeContents(turns, capabilities.validatesThoughtSignatures);
  return {
    ...top,
    // Gemini requires a turn, so a system prompt without one is sent as the user turn.
    systemInstruction: system.length > 0 && contents.length > 0 ? { parts: instructions } : undefined,
    contents: contents.length > 0 ? contents : [{ role: 'user', parts: instructions }],
    tools: tools.length > 0 ? [{ functionDeclarations }] : undefined,
    toolConfig: writeToolConfig(conversation, capabilities.supportsValidatedMode),
    generationConfig: {
      ...parameters.fields,
      responseMimeType: format && 'application/json',
      responseJsonSchema: format?.schema && writeSchema(format.schema),
      ...nested,
      // The hold depends on these two fields, so `extraParameters` must not override them.
      maxOutputTokens: parameters.outputCap,
      responseModalities: ['TEXT'],
    },
  };
}

function writeToolConfig({ tools, toolChoice }: Conversation, supportsValidatedMode: boolean): JsonObject | undefined {
  if (typeof toolChoice === 'object') {
    return { functionCallingConfig: { mode: 'ANY', allowedFunctionNames: [toolChoice.name] } };
  }
  const isValidated = (toolChoice ?? 'auto') === 'auto' && supportsValidatedMode && tools.some(({ strict }) => strict);
  const mode = isValidated ? 'VALIDATED' : toolChoice && FUNCTION_CALLING_MODES[toolChoice];
  return mode ? { functionCallingConfig: { mode } } : undefined;
}

/** Gemini does not support `const`, so it is written as the equivalent single-value `enum`. */
function writeSchema({ $schema: _, ...schema }: JsonObject): JsonObject {
  return mapSchemas(schema, ({ const: value, ...node }) => (value === undefined ? node : { ...node, enum: [value] }));
}
