/** Unmodified SDKs, which are unaware of signatures, complete a streamed tool loop on any sequence of vendors. */

import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { jsonSchema, type LanguageModel, stepCountIs, streamText, tool } from 'ai';
import { describe, expect, test } from 'vitest';
import type { Client } from '../harness/client.ts';
import { API_KEY } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import { chatApi, createAnthropicClient, TOOL, USER_PROMPT } from './client-apis.ts';
import { setUpVendors, TEXT_RESPONSE, USAGE } from './vendor-setup.ts';
import { VENDORS } from './vendors/index.ts';
import type { MockResponse, NormalizedRequest } from './vendors/vendor.ts';

const harness = useTestHarness();

const TOOL_CALLS = ['北京', 'Oslo'].map((city) => ({ name: TOOL.name, input: { city } }));
const TOOL_CALL_RESPONSE: MockResponse = {
  reasoning: 'Two cities.',
  signature: 'c2lnbmVk+/==',
  calls: TOOL_CALLS,
  usage: USAGE,
};
const EXPECTED_SECOND_REQUEST = {
  texts: [USER_PROMPT],
  calls: TOOL_CALLS,
  results: TOOL_CALLS.map(({ name, input }) => ({ name, text: expect.stringContaining(getWeather(input)) })),
};

function getWeather({ city }: { city: string }): string {
  return `sunny in ${city}`;
}

async function runVercelLoop(model: LanguageModel): Promise<string> {
  const result = streamText({
    model,
    prompt: USER_PROMPT,
    maxOutputTokens: 2000,
    maxRetries: 0,
    tools: { [TOOL.name]: tool({ inputSchema: jsonSchema(TOOL.schema), execute: getWeather }) },
    stopWhen: stepCountIs(2),
  });
  for await (const part of result.fullStream) if (part.type === 'error') throw part.error;
  return result.text;
}

/** Each function runs its SDK's tool loop, and returns the final text. */
const TOOL_LOOPS: Record<string, (sidecar: Client) => Promise<string | null>> = {
  openai: (sidecar) => {
    const runnableFunction = { name: TOOL.name, parameters: TOOL.schema, parse: JSON.parse, function: getWeather };
    return sidecar.openai.chat.completions
      .runTools(chatApi.buildBody({ stream: true, tools: [{ type: 'function', function: runnableFunction }] }))
      .finalContent();
  },
  '@anthropic-ai/sdk': async (sidecar) => {
    const { content } = await createAnthropicClient(sidecar).beta.messages.toolRunner({
      model: 'smart',
      max_tokens: 2000,
      stream: true,
      messages: [{ role: 'user', content: USER_PROMPT }],
      tools: [{ name: TOOL.name, input_schema: TOOL.schema, parse: (input) => input, run: getWeather }],
    });
    return content.map((block) => block.text ?? '').join('');
  },
  'ai through chat': ({ url }) => runVercelLoop(createOpenAI({ baseURL: `${url}/v1`, apiKey: API_KEY }).chat('smart')),
  'ai through messages': ({ url }) => runVercelLoop(createAnthropic({ baseURL: url, apiKey: API_KEY })('smart')),
};

const selectResponse = ({ results }: NormalizedRequest): MockResponse =>
  results.length === 0 ? TOOL_CALL_RESPONSE : TEXT_RESPONSE;

describe.each(VENDORS)('a tool loop that starts on $name', (vendor) => {
  test('completes on the same vendor, which receives its signature', async () => {
    const { sidecar, first } = await setUpVendors(harness, [vendor]);
    first.setResponse(selectResponse);
    for (const [name, runLoop] of Object.entries(TOOL_LOOPS)) {
      expect(await runLoop(sidecar), name).toBe(TEXT_RESPONSE.text);
      const signatures = vendor.signsReasoning ? [TOOL_CALL_RESPONSE.signature] : [];
      expect(first.requests.at(-1), name).toMatchObject({ ...EXPECTED_SECOND_REQUEST, stream: true, signatures });
    }
    expect(first.requests).toHaveLength(2 * Object.keys(TOOL_LOOPS).length);
  });

  test.each(VENDORS.filter((otherVendor) => otherVendor !== vendor))(
    "completes on $name, which receives no other model's signature",
    async (otherVendor) => {
      const { sidecar, first, second } = await setUpVendors(harness, [vendor, otherVendor]);
      // Claude accepts its own signatures on every host.
      const isSameModel = [vendor, otherVendor].every(({ model }) => model.includes('claude'));
      const signatures = isSameModel ? [TOOL_CALL_RESPONSE.signature] : [];
      for (const [name, runLoop] of Object.entries(TOOL_LOOPS)) {
        first.setResponse(() => {
          first.setError('overload');
          return TOOL_CALL_RESPONSE;
        });
        expect(await runLoop(sidecar), name).toBe(TEXT_RESPONSE.text);
        expect(second.requests.pop(), name).toMatchObject({ ...EXPECTED_SECOND_REQUEST, signatures });
        expect(second.upstream.received.at(-1).bytes.toString(), name).not.toMatch(
          isSameModel ? /__bursar_/ : /__bursar_|c2lnbmVk|Two cities/,
        );
      }
    },
  );
});
