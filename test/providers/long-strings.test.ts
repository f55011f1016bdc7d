/** The sidecar forwards long strings as raw bytes. The upstream request must be the same as with short strings. */

import { expect, test } from 'vitest';
import { LONG_STRING_BYTES } from '../../sidecar/json/scanner.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import { chatApi, messagesApi, TOOL } from './client-apis.ts';
import { setUpVendors } from './vendor-setup.ts';
import { VENDORS } from './vendors/index.ts';

const harness = useTestHarness();

const FILLER = 'Zm9v'.repeat(LONG_STRING_BYTES);

/** Builds a request body for each client API, with `filler` in every text or data field. */
function buildBodies(filler: string) {
  const text = `\n"北京" \\ 😀${filler} `;
  const part = { type: 'text', text };
  const blankPart = { type: 'text', text: ' \n'.repeat(filler.length + 1) };
  const tool = { name: TOOL.name, description: text };
  const schema = { type: 'object', properties: { city: { type: 'string', description: text } } };
  const functionCall = { name: TOOL.name, arguments: JSON.stringify({ city: text }) };
  const media = [`AB/C${filler}`, `DE/F${filler}`];
  return new Map([
    [
      chatApi,
      chatApi.buildBody({ tools: [{ type: 'function', function: { ...tool, parameters: schema } }] }, [
        { role: 'system', content: text },
        {
          role: 'assistant',
          content: [part, part],
          tool_calls: [{ id: 'a', type: 'function', function: functionCall }],
        },
        { role: 'tool', tool_call_id: 'a', content: [part, part] },
        chatApi.buildMediaMessage(...media),
        { role: 'assistant', content: text },
        { role: 'user', content: [blankPart, part] },
      ]),
    ],
    [
      messagesApi,
      messagesApi.buildBody({ system: text, tools: [{ ...tool, input_schema: schema }] }, [
        { role: 'assistant', content: [part, { type: 'tool_use', id: 'a', name: TOOL.name, input: { city: text } }] },
        { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', content: text, is_error: true }] },
        messagesApi.buildMediaMessage(...media),
        { role: 'assistant', content: text },
        { role: 'user', content: [{ type: 'search_result', title: 'A', source: 'B', content: [part] }, part] },
      ]),
    ],
  ]);
}

test.each(VENDORS)('$name receives the same request for long strings as for short ones', async (vendor) => {
  const { sidecar, first } = await setUpVendors(harness, [vendor]);
  first.setError('bad-request');
  for (const api of [chatApi, messagesApi]) {
    const captureUpstreamBody = async (filler: string) => {
      first.upstream.received.length = 0;
      // Escape slashes, as PHP's json_encode does.
      const json = JSON.stringify(buildBodies(filler).get(api)).replaceAll('/', '\\/');
      await (await sidecar.post(api.path, json)).text();
      return JSON.stringify(first.upstream.received[0].json);
    };
    const [shortBody, longBody] = [await captureUpstreamBody('_fill_'), await captureUpstreamBody(FILLER)];
    const stripBlanks = (json: string) => json.replace(/( \\n)+/g, '');
    expect(stripBlanks(longBody.replaceAll(FILLER, '_fill_'))).toBe(stripBlanks(shortBody));
  }
});
