import { expect, test } from 'vitest';
import { type Client, expectError } from '../harness/client.ts';
import { waitUntil } from '../harness/poll.ts';
import { createErrorHandler, startStream } from '../harness/provider.ts';
import { buildModel, buildProvider } from '../harness/resources.ts';
import { useTestHarness } from '../harness/sidecar.ts';
import {
  buildMessageItem,
  buildResponse,
  buildResponseEvents,
  createJsonHandler,
  createRawHandler,
  createResponsesHandler,
  formatEventFrames,
} from './fixtures.ts';

const harness = useTestHarness();
const USER_MESSAGE = { role: 'user', content: 'And then?' };
const postResponses = (sidecar: Client, fields = {}, headers = {}, signal?: AbortSignal): Promise<Response> =>
  sidecar.post('/v1/responses', { model: 'smart', input: 'Hi', ...fields }, headers, signal);
const expectUnsupportedParameter = async (pendingResponse: Promise<Response>) =>
  (await expectError(pendingResponse, 400, 'unsupported_parameter')).param;

const REFERENCE_CASES: [object, string][] = [
  [{ previous_response_id: 'resp_1' }, 'previous_response_id'],
  [{ input: [{ type: 'item_reference', id: 'msg_1' }, USER_MESSAGE] }, 'input[0].id'],
  [{ input: [{ type: 'item_reference', id: 'msg_1', role: 'user', content: 'x' }] }, 'input[0].id'],
  [{ input: [USER_MESSAGE, { id: 'msg_1' }] }, 'input[1].id'],
  [{ input: [{ type: 'message', id: 'msg_1' }] }, 'input[0].id'],
  [{ input: [{ type: 'reasoning', id: 'msg_1', summary: [], content: [], encrypted_content: null }] }, 'input[0].id'],
  [
    { input: [{ type: 'mcp_approval_response', approval_request_id: 'msg_1', approve: true }] },
    'input[0].approval_request_id',
  ],
  [{ prompt_cache_options: { comparison_response_id: 'resp_1' } }, 'prompt_cache_options.comparison_response_id'],
];

/** The Model's second endpoint creates `resp_1` and `msg_1`, and then the first endpoint recovers. */
async function createStateOnBackup() {
  const backup = await harness.startFakeProvider(createResponsesHandler('1'));
  const sidecar = await harness.startSidecar([
    buildProvider('backup', backup.origin),
    buildModel('smart', ['main', 'backup']),
  ]);
  sidecar.upstream.handler = createErrorHandler(503);
  await postResponses(sidecar);
  sidecar.upstream.handler = createResponsesHandler('other');
  return { sidecar, backup };
}

test("an organization's ids are routed to the endpoint that created them, from any of its sidecars", async () => {
  const { sidecar } = await createStateOnBackup();
  const otherSidecar = await harness.startSidecarWith(sidecar.manifests, { namespace: sidecar.namespace });
  for (const [fields] of [...REFERENCE_CASES, [{ input: [buildMessageItem('msg_1'), USER_MESSAGE] }]]) {
    expect((await postResponses(otherSidecar, fields)).headers.get('x-bursar-provider'), JSON.stringify(fields)).toBe(
      'backup',
    );
  }
  expect((await postResponses(otherSidecar)).headers.get('x-bursar-provider')).toBe('main');
});

test('a request with a stored id does not fall back, and cannot be served by another Provider', async () => {
  const { sidecar, backup } = await createStateOnBackup();
  backup.handler = createErrorHandler(503);
  await expectError(postResponses(sidecar, { previous_response_id: 'resp_1' }), 503, 'overloaded');
  await sidecar.apply(buildModel('smart', ['main']));
  expect(await expectUnsupportedParameter(postResponses(sidecar, { previous_response_id: 'resp_1' }))).toBe(
    'previous_response_id',
  );
  expect(sidecar.upstream.received).toHaveLength(1);
});

test("another organization's ids are rejected, even on the same provider account", async () => {
  const { sidecar, backup } = await createStateOnBackup();
  const foreignSidecar = await harness.startSidecarWith(sidecar.manifests);
  for (const [fields, param] of REFERENCE_CASES)
    expect(await expectUnsupportedParameter(postResponses(foreignSidecar, fields))).toBe(param);
  expect([sidecar.upstream.received.length, backup.received.length]).toEqual([1, 1]);
});

test('a self-contained item keeps its id if the organization owns it, and otherwise has only the id removed', async () => {
  const sidecar = await harness.startSidecar();
  sidecar.upstream.handler = createResponsesHandler();
  await postResponses(sidecar);
  const foreignSidecar = await harness.startSidecarWith(sidecar.manifests);
  const formatBody = (messageIdField: string, reasoningIdField: string) =>
    `{"model":"smart","input":[{${messageIdField}"role":"assistant","content":"é \\"id\\":"}, ` +
    `{"type":"reasoning",${reasoningIdField}"encrypted_content":"gAAA","n":12345678901234567890}]}`;
  const getLastUpstreamBody = () =>
    sidecar.upstream.received.at(-1)?.bytes.toString().replace('upstream-model', 'smart');
  const bodyWithIds = formatBody('"id":"msg_1",', '"\\u0069d":"rs_unknown",');

  expect((await sidecar.post('/v1/responses', bodyWithIds)).status).toBe(200);
  expect(getLastUpstreamBody()).toBe(formatBody('"id":"msg_1",', '').replace('}, {', '},{'));
  sidecar.upstream.handler = createResponsesHandler('2');
  expect((await foreignSidecar.post('/v1/responses', bodyWithIds)).status).toBe(200);
  expect(getLastUpstreamBody()).toBe(formatBody('', '').replace('}, {', '},{'));
  expect(await expectUnsupportedParameter(postResponses(foreignSidecar, { input: [{ id: 'msg_1' }] }))).toBe(
    'input[0].id',
  );
});

test('ids are usable after the stream that returned them was truncated', async () => {
  const sidecar = await harness.startSidecar();
  sidecar.upstream.handler = createRawHandler(
    'text/event-stream',
    formatEventFrames(buildResponseEvents().slice(0, 4)),
  );
  expect(await (await postResponses(sidecar, { stream: true })).text()).toContain('response.failed');
  sidecar.upstream.handler = createResponsesHandler('2');
  expect((await postResponses(sidecar, { previous_response_id: 'resp_1', input: [{ id: 'msg_1' }] })).status).toBe(200);
});

test('ids are usable while the stream that returned them is draining after a client disconnect', async () => {
  const sidecar = await harness.startSidecar();
  sidecar.upstream.handler = (response) => startStream(response, formatEventFrames(buildResponseEvents().slice(0, 4)));
  const abortController = new AbortController();
  const response = await postResponses(sidecar, { stream: true }, {}, abortController.signal);
  abortController.abort();
  await waitUntil(async () => expect((await sidecar.getRecord(response)).estimated).toBe(true));
  sidecar.upstream.handler = createResponsesHandler('2');
  expect((await postResponses(sidecar, { previous_response_id: 'resp_1', input: [{ id: 'msg_1' }] })).status).toBe(200);
});

test('a code interpreter call and its container are accepted only from the organization that created them', async () => {
  const sidecar = await harness.startSidecar();
  const interpreterCall = { type: 'code_interpreter_call', id: 'ci_1', code: '1', container_id: 'cntr_1' };
  sidecar.upstream.handler = createJsonHandler(buildResponse('1', { output: [interpreterCall] }));
  await postResponses(sidecar);
  expect((await postResponses(sidecar, { input: [interpreterCall, USER_MESSAGE] })).status).toBe(200);
  expect(
    await expectUnsupportedParameter(
      postResponses(await harness.startSidecarWith(sidecar.manifests), { input: [interpreterCall, USER_MESSAGE] }),
    ),
  ).toBe('input[0].container_id');
});

test('other provider-side state requires allowStoredState, in every field that references it', async () => {
  const buildPartFields = (part: object) => ({ input: [{ role: 'user', content: [part] }] });
  const buildToolFields = (tool: object) => ({ tools: [tool] });
  const fileSearchTool = { type: 'file_search', vector_store_ids: ['vs_1'] };
  const cases: [object, string][] = [
    [{ conversation: { id: 'conv_1' } }, 'conversation'],
    [{ prompt: { id: 'pmpt_1' }, input: undefined }, 'prompt'],
    [{ previous_response_id: 'resp_elsewhere' }, 'previous_response_id'],
    [buildPartFields({ type: 'input_image', file_id: 'file-1' }), 'input[0].content[0].file_id'],
    [
      { input: [{ type: 'function_call_output', output: [{ type: 'input_file', file_id: 'file-1' }] }] },
      'input[0].output[0].file_id',
    ],
    [{ input: [{ type: 'additional_tools', tools: [fileSearchTool] }] }, 'input[0].tools[0].vector_store_ids'],
    [buildToolFields(fileSearchTool), 'tools[0].vector_store_ids'],
    [buildToolFields({ type: 'code_interpreter', container: 'cntr_1' }), 'tools[0].container'],
    [
      buildToolFields({ type: 'code_interpreter', container: { type: 'auto', file_ids: ['file-1'] } }),
      'tools[0].container.file_ids',
    ],
    [
      buildToolFields({ type: 'shell', environment: { type: 'container_reference', container_id: 'c' } }),
      'tools[0].environment.container_id',
    ],
    [
      buildToolFields({ type: 'shell', environment: { type: 'container_auto', skills: [{ skill_id: 's' }] } }),
      'tools[0].environment.skills[0].skill_id',
    ],
    [
      buildToolFields({ type: 'image_generation', input_image_mask: { file_id: 'file-1' } }),
      'tools[0].input_image_mask.file_id',
    ],
    [buildToolFields({ type: 'mcp', tunnel_id: 'tunnel_1' }), 'tools[0].tunnel_id'],
  ];
  const sidecar = await harness.startSidecar();
  sidecar.upstream.handler = createResponsesHandler();
  for (const [fields, param] of cases)
    expect(await expectUnsupportedParameter(postResponses(sidecar, fields))).toBe(param);

  await sidecar.apply(
    buildProvider('own', sidecar.upstream.origin, { allowStoredState: true }),
    buildModel('smart', ['main', 'own']),
  );
  for (const [fields] of cases)
    expect((await postResponses(sidecar, fields)).headers.get('x-bursar-provider')).toBe('own');
});
