/** Generates docs/support.md from the adapters. `vitest run test/routes/support --update` rewrites it. */

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { ProviderType } from '../../config/sidecar-config.ts';
import type { Route } from '../../sidecar/protocols/request.ts';
import { ADAPTER_LOADERS } from '../../sidecar/providers/index.ts';
import { ROUTES } from '../../sidecar/routes/index.ts';
import { HAS_RECORDINGS, loadRecordings } from '../harness/recordings.ts';
import { buildProvider, compileManifests } from '../harness/resources.ts';
import { encodeUpload } from './fixtures.ts';
import { FEATURE_PATTERNS, type Feature, SAMPLES } from './support-samples.ts';

const PAGE_PATH = join(import.meta.dirname, '../../docs/support.md');

/** `chatFile` names the recordings in the type's chat API format. `host` selects the type's recordings in any file. */
const COLUMNS: Record<ProviderType, { model: string; embeddingModel?: string; chatFile: string; host: RegExp }> = {
  openai: { model: 'gpt-5.4', chatFile: 'openai-chat', host: /^api\.openai\.com$/ },
  azure: { model: 'gpt-5.4', chatFile: 'openai-chat', host: /azure\.com$/ },
  anthropic: { model: 'claude-sonnet-4-6', chatFile: 'anthropic-messages', host: /^api\.anthropic\.com$/ },
  gemini: {
    model: 'gemini-2.5-pro',
    embeddingModel: 'gemini-embedding-001',
    chatFile: 'gemini',
    host: /^generativelanguage/,
  },
  vertex: { model: 'gemini-2.5-pro', embeddingModel: 'gemini-embedding-001', chatFile: 'gemini', host: /aiplatform/ },
  bedrock: {
    model: 'us.anthropic.claude-sonnet-4-6',
    embeddingModel: 'amazon.titan-embed-text-v2:0',
    chatFile: 'bedrock-converse',
    host: /^bedrock-runtime/,
  },
};
const PROVIDER_TYPES = Object.keys(COLUMNS) as ProviderType[];
const CHAT_MODELS = [...new Set(PROVIDER_TYPES.map((type) => `\`${COLUMNS[type].model}\``))];

const LEGEND = [
  ['Cell', 'Meaning'],
  ['recorded', 'Supported. The tests replay a real exchange with this vendor that used the feature'],
  ['docs', "Supported, based only on the vendor's documentation or SDK"],
  [
    'dropped',
    'Served without the parameter, which `X-Bursar-Dropped-Parameters` names. Strict mode excludes the endpoint',
  ],
  ['no', 'The endpoint is excluded from the plan. If none remains, the response is 422'],
];

const INTRODUCTION = `# What each provider supports

Each cell shows how the adapter for that Provider \`type\` handles a sample request. No cell was checked against a
live provider.

${formatTable(LEGEND)}
The recordings come from the [Pydantic AI](https://github.com/pydantic/pydantic-ai) project. For a translated request
they verify how the vendor's response is parsed, not that the vendor accepts the request that Bursar generates.

Where a request passes through, Bursar forwards every feature and support depends on the server: compatible servers,
which use the \`openai\` type, often lack a route. Support also varies by model. The chat samples use these models:
${CHAT_MODELS.join(', ')}.

This page is generated: \`npx vitest run test/routes/support --update\`, with the recordings in \`../shared/recordings\`.
`;

/** Formats a Markdown table, with columns aligned as the formatter aligns them. */
function formatTable([header, ...rows]: string[][]): string {
  const widths = header.map((title, index) => Math.max(title.length, ...rows.map((cells) => cells[index].length)));
  return [header, widths.map((width) => '-'.repeat(width)), ...rows]
    .map((cells) => `| ${cells.map((cell, index) => cell.padEnd(widths[index])).join(' | ')} |\n`)
    .join('');
}

function listRecordedRequests(type: ProviderType, { path, codec }: Route): string[] {
  const { chatFile, host } = COLUMNS[type];
  const file = codec ? chatFile : { '/v1/responses': 'openai-responses', '/v1/embeddings': 'openai-embeddings' }[path];
  return (file ? loadRecordings(file) : [])
    .filter((recording) => recording.status === 200 && host.test(recording.host))
    .map((recording) => recording.path + JSON.stringify(recording.request));
}

async function buildColumn(type: ProviderType, route: Route): Promise<string[]> {
  const manifest = buildProvider('sample', 'http://127.0.0.1', { type, region: 'us-east-1', models: ['*'] });
  const adapter = await (await ADAPTER_LOADERS[type]?.())?.createAdapter(
    compileManifests([manifest], 'sample').providers[0],
  );
  const { model: chatModel, embeddingModel = chatModel } = COLUMNS[type];
  const model = route.operation === 'embedding' ? embeddingModel : chatModel;
  const recordedRequests = listRecordedRequests(type, route);
  const samples = SAMPLES[route.path];

  const cells = Object.entries(samples).map(async ([feature, sample]) => {
    const fields = { model, ...samples.Text, ...sample };
    const { body, headers } =
      route.operation === 'transcription'
        ? await encodeUpload(fields)
        : { body: Buffer.from(JSON.stringify(fields)), headers: {} };
    const parsedRequest = await route.parseRequest(body, headers);
    expect(parsedRequest.body.fields.filter((field) => !route.fields.has(field))).toEqual([]);
    const exchange = adapter?.createExchange(parsedRequest, {
      model,
      outputCap: undefined,
      extraFields: [],
      omittedFields: [],
    });
    if (!exchange || 'reason' in exchange) return 'no';
    if (exchange.droppedParameters.length > 0) return 'dropped';
    return recordedRequests.some((request) => FEATURE_PATTERNS[feature as Feature].test(request)) ? 'recorded' : 'docs';
  });
  return Promise.all(cells);
}

async function formatSection(route: Route): Promise<string> {
  const columns = await Promise.all(PROVIDER_TYPES.map((type) => buildColumn(type, route)));
  const rows = [
    ['Feature', ...PROVIDER_TYPES.map((type) => `\`${type}\``)],
    ...Object.keys(SAMPLES[route.path]).map((feature, rowIndex) => [
      feature === 'Text' ? 'The route' : feature,
      ...columns.map((cells) => cells[rowIndex]),
    ]),
  ];
  return `\n## \`${route.path}\`\n\n${formatTable(rows)}`;
}

test('docs/support.md matches what the adapters support', async () => {
  const page = INTRODUCTION + (await Promise.all(ROUTES.map(formatSection))).join('');
  if (HAS_RECORDINGS) return expect(page).toMatchFileSnapshot(PAGE_PATH);
  const normalizePage = (text: string) => text.replaceAll('| recorded ', '| docs ').replace(/([ -])\1+/g, '$1');
  expect(normalizePage(readFileSync(PAGE_PATH, 'utf8'))).toBe(normalizePage(page));
});
