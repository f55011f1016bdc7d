/** The rows of docs/support.md: a sample request for each feature of each route. */

/** Detects each feature in a recording's path and request body, in any API format. */
export const FEATURE_PATTERNS = {
  Text: /^/,
  Streaming: /"stream":true|streamGenerateContent|converse-stream/,
  'System prompt': /"role":"(system|developer)"|"(system|systemInstruction|instructions)":(\[?\{|"[^"])/,
  'Image data': /data:image\/|"(media_type|mimeType|mime_type)":"image\/|"image":\{"format"/,
  'Image URL':
    /"image_url":(\{[^}]*"url":)?"http|"url":"http[^}]*\},"type":"image"|"(fileUri|file_uri)":"http[^}]*"image\//,
  PDF: /application\/pdf|"format":"pdf"/,
  'Audio input': /"input_audio"|"(mimeType|mime_type)":"audio\/|"audio":\{"format"/,
  Tools: /"tool_call_id"|"tool_result"|"functionResponse"|"toolResult"|"function_call_output"/,
  'Forced tool call': /"tool_choice":("required"|\{"type":"any")|"mode":"ANY"|"toolChoice":\{"any"/,
  'JSON schema': /"json_schema"|"responseJsonSchema"/,
  Reasoning: /"reasoning_effort"|"reasoning":\{|"thinking":\{|"thinkingConfig"/,
  'Cache breakpoints': /"cache_control"|"cachePoint"/,
  'Stop sequences': /"(stop|stop_sequences|stopSequences)":\[/,
  'Web search': /"web_search|"googleSearch"/,
  '`seed`': /"seed":/,
  '`top_k`': /"(top_k|topK)":/,
  'Stored responses': /"previous_response_id"/,
  Base64: /"encoding_format":"base64"/,
  '`dimensions`': /"dimensions":/,
  'Token ids': /"input":\[+\d/,
};

export type Feature = keyof typeof FEATURE_PATTERNS;

const schema = {
  type: 'object',
  properties: { city: { type: 'string' } },
  required: ['city'],
  additionalProperties: false,
};
const BASE64_DATA = 'AAAA';
const IMAGE_URL = 'https://example.com/a.png';
const buildPartFields = (part: object) => ({
  messages: [{ role: 'user', content: [{ type: 'text', text: 'Hi' }, part] }],
});
const cachedPart = { type: 'text', text: 'Hi', cache_control: { type: 'ephemeral' } };
const chatTools = [{ type: 'function', function: { name: 'weather', parameters: schema } }];
const messagesTools = [{ name: 'weather', input_schema: schema }];
const USER_MESSAGES = [{ role: 'user', content: 'Hi' }];

/** Each feature's fields are added to those of `Text`. */
export const SAMPLES: Record<string, Partial<Record<Feature, object>>> = {
  '/v1/chat/completions': {
    Text: { messages: USER_MESSAGES },
    Streaming: { stream: true },
    'System prompt': { messages: [{ role: 'system', content: 'Be brief' }, ...USER_MESSAGES] },
    'Image data': buildPartFields({ type: 'image_url', image_url: { url: `data:image/png;base64,${BASE64_DATA}` } }),
    'Image URL': buildPartFields({ type: 'image_url', image_url: { url: IMAGE_URL } }),
    PDF: buildPartFields({
      type: 'file',
      file: { filename: 'a.pdf', file_data: `data:application/pdf;base64,${BASE64_DATA}` },
    }),
    'Audio input': buildPartFields({ type: 'input_audio', input_audio: { data: BASE64_DATA, format: 'wav' } }),
    Tools: { tools: chatTools },
    'Forced tool call': { tools: chatTools, tool_choice: 'required' },
    'JSON schema': { response_format: { type: 'json_schema', json_schema: { name: 'place', schema } } },
    Reasoning: { reasoning_effort: 'low' },
    'Stop sequences': { stop: ['END'] },
    'Web search': { web_search_options: {} },
    '`seed`': { seed: 1 },
  },
  '/v1/messages': {
    Text: { messages: USER_MESSAGES, max_tokens: 4096 },
    Streaming: { stream: true },
    'System prompt': { system: 'Be brief' },
    'Image data': buildPartFields({
      type: 'image',
      source: { type: 'base64', media_type: 'image/png', data: BASE64_DATA },
    }),
    'Image URL': buildPartFields({ type: 'image', source: { type: 'url', url: IMAGE_URL } }),
    PDF: buildPartFields({
      type: 'document',
      source: { type: 'base64', media_type: 'application/pdf', data: BASE64_DATA },
    }),
    Tools: { tools: messagesTools },
    'Forced tool call': { tools: messagesTools, tool_choice: { type: 'any' } },
    'JSON schema': { output_config: { format: { type: 'json_schema', schema } } },
    Reasoning: { thinking: { type: 'enabled', budget_tokens: 2048 } },
    'Cache breakpoints': buildPartFields(cachedPart),
    'Stop sequences': { stop_sequences: ['END'] },
    'Web search': { tools: [{ type: 'web_search_20250305', name: 'web_search' }] },
    '`top_k`': { top_k: 5 },
  },
  '/v1/messages/count_tokens': { Text: { messages: USER_MESSAGES } },
  '/v1/responses': {
    Text: { input: 'Hi' },
    Streaming: { stream: true },
    'Image URL': { input: [{ role: 'user', content: [{ type: 'input_image', image_url: IMAGE_URL }] }] },
    Tools: { tools: [{ type: 'function', name: 'weather', parameters: schema }] },
    'JSON schema': { text: { format: { type: 'json_schema', name: 'place', schema } } },
    Reasoning: { reasoning: { effort: 'low' } },
    'Web search': { tools: [{ type: 'web_search' }] },
    'Stored responses': { previous_response_id: 'resp_1' },
  },
  '/v1/embeddings': {
    Text: { input: ['Hi', 'there'] },
    Base64: { encoding_format: 'base64' },
    '`dimensions`': { dimensions: 256 },
    'Token ids': { input: [1, 2] },
  },
  '/v1/images/generations': { Text: { prompt: 'A cat' }, Streaming: { stream: true } },
  '/v1/audio/speech': { Text: { input: 'Hi', voice: 'alloy' }, Streaming: { stream_format: 'sse' } },
  '/v1/audio/transcriptions': { Text: {}, Streaming: { stream: 'true' } },
};
