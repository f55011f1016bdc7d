import { globSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { CHART_DIRECTORY } from '../harness/cluster.ts';
import { createTempDirectory, REPOSITORY_ROOT } from '../harness/command.ts';
import { cluster, useSpendCluster } from './fixture.ts';

useSpendCluster();

/** Extracts fenced YAML blocks and kubectl here-documents. Those without a `title` are manifests. */
function extractExamples(file: string, text: string) {
  const buildExample = (match, yaml, title?) => ({
    location: `${file}:${text.slice(0, match.index).split('\n').length}`,
    yaml,
    title,
  });
  // Only a config file may take a credential from the environment. Every other field must be valid in a cluster.
  const clusterYaml = text.replaceAll(/\{ env: \w+ \}/g, '{secretRef: {name: provider, key: apiKey}}');
  if (!file.endsWith('.md')) return [{ location: file, yaml: clusterYaml, title: undefined }];
  return [
    ...[...text.matchAll(/^( *)```ya?ml(?: title="([^"]*)")?\n(.*?)^\1```/gms)].map((match) =>
      buildExample(match, match[3].replace(new RegExp(`^${match[1]}`, 'gm'), ''), match[2]),
    ),
    ...[...text.matchAll(/kubectl [^\n]*<<-?'?(\w+)'?\n(.*?)^\1$/gms)].map((match) => buildExample(match, match[2])),
  ];
}

const examples = globSync(['README.md', 'docs/**/*.md', 'examples/**/*.{md,yaml,yml}'], {
  cwd: REPOSITORY_ROOT,
}).flatMap((file) => extractExamples(file, readFileSync(join(REPOSITORY_ROOT, file), 'utf8')));

/** Returns the API server's validation errors, each with the location of its example. */
async function getValidationErrors(manifests) {
  const directory = createTempDirectory();
  for (const { location, yaml } of manifests)
    writeFileSync(join(directory, `${location.replaceAll('/', '_')}.yaml`), yaml);
  const documents = manifests.flatMap(({ yaml }) => parseAllDocuments(yaml).map((document) => document.toJS()));
  // A dry run creates no namespace, so the namespaces of the examples are created first.
  const namespaces = new Set(documents.flatMap((document) => document?.metadata?.namespace ?? []));
  for (const name of namespaces) {
    if (!(await cluster.api.find(`/api/v1/namespaces/${name}`))) await cluster.createNamespace(name);
  }
  const { stderr } = await cluster.tryKubectl(['create', '--dry-run=server', '--validate=strict', '-f', directory]);
  // AlreadyExists is reported only after the object has passed validation.
  return stderr.replace(/^(Warning: |Error from server \(AlreadyExists\)).*\n/gm, '');
}

describe('the examples in the docs', () => {
  test('are accepted by the API server', async () => {
    const manifests = examples.filter(({ title }) => title === undefined);
    expect(manifests.length).toBeGreaterThan(3);
    expect(await getValidationErrors(manifests)).toBe('');
  });

  test('are rejected if a field is misspelt', async () => {
    const page =
      '1. Do:\n  ```yaml\n  apiVersion: bursar.dev/v1alpha1\n  kind: Budget\n  metadata: {name: a}\n  spec: {amount: 1, period: day, warnat: [5]}\n  ```\n';
    expect(await getValidationErrors(extractExamples('page.md', page))).toMatch(/page.md:2.*warnat/);
  });

  test('that are Helm values are accepted by the chart', async () => {
    const values = examples.filter(({ title }) => title === 'values.yaml');
    expect(values).not.toEqual([]);
    for (const { location, yaml } of values) {
      const path = join(createTempDirectory(), 'values.yaml');
      writeFileSync(path, yaml);
      const { stderr } = await cluster.helm([
        'template',
        'bursar',
        CHART_DIRECTORY,
        '--kube-version=1.34.0',
        '-f',
        path,
      ]);
      expect({ location, stderr }).toEqual({ location, stderr: '' });
    }
  });
});
