/** The import order of the source tree. `npm run layers` writes it to biome.layers.json, as rules for the linter. */

import { writeFileSync } from 'node:fs';

/**
 * For each parent directory, its layers from highest to lowest. An entry may import only the entries of later layers,
 * so entries that share a layer may not import each other. Directories end in a slash.
 */
export const LAYERS: Record<string, string[][]> = {
  '': [
    ['test/'],
    ['cli/'],
    ['console/', 'operator/', 'sidecar/'],
    ['kube/'],
    ['ledger/'],
    ['pricing/'],
    ['config/'],
    ['crds/'],
    ['core/'],
  ],
  'operator/': [
    ['main.ts'],
    ['controllers/', 'webhooks/', 'api/', 'config-server/', 'probes.ts'],
    ['dependencies.ts'],
    ['services/'],
    ['scheduler.ts'],
    ['settings.ts'],
  ],
  'sidecar/': [
    ['managed/'],
    ['main.ts'],
    ['router.ts', 'admin-server.ts'],
    ['pipeline.ts', 'lookups.ts'],
    ['admission/', 'upstream/'],
    ['context.ts'],
    ['telemetry/', 'idempotency/'],
    ['metering/'],
    ['routing/'],
    ['providers/', 'routes/'],
    ['protocols/'],
    ['http/', 'json/'],
    ['gc-trigger.ts'],
    ['resource-limits.ts'],
  ],
};

/** Import patterns that a top-level directory may not use although the layers would allow them. */
const EXCLUDED_IMPORTS: Record<string, string[]> = {
  'console/': ['kube/', 'ledger/', 'pricing/', 'config/', 'crds/'].map(toImportPattern),
  'sidecar/': [toImportPattern('kube/'), '@kubernetes/client-node'],
};

function toGlob(entry: string): string {
  return entry.endsWith('/') ? `${entry}**` : entry;
}

function toImportPattern(entry: string): string {
  return `**/../${toGlob(entry)}`;
}

/** Biome applies only the last override that matches a file, so nested entries repeat their parent's patterns. */
function buildOverrides(parent: string, inheritedPatterns: string[]): object[] {
  const layers = LAYERS[parent] ?? [];
  return layers.flatMap((layer, layerIndex) =>
    layer.flatMap((entry) => {
      const path = parent + entry;
      if (path === 'test/') return [];
      const forbidden = layers.slice(0, layerIndex + 1).flatMap((entries) => entries.filter((name) => name !== entry));
      const patterns = forbidden.map((name) => (entry.endsWith('/') ? toImportPattern(name) : `./${toGlob(name)}`));
      const group = [...inheritedPatterns, ...patterns, ...(EXCLUDED_IMPORTS[path] ?? [])];
      const message = `${path} may import only lower layers; see scripts/layers.ts.`;
      const noRestrictedImports = { level: 'error', options: { patterns: [{ group, message }] } };
      const linter = { rules: { style: { noRestrictedImports } } };
      return [{ includes: [toGlob(path), '!**/*.test.ts'], linter }, ...buildOverrides(path, group)];
    }),
  );
}

export function generateLayerConfig(): string {
  const overrides = buildOverrides('', []).map((override) => JSON.stringify(override));
  return `{"overrides": [\n${overrides.join(',\n')}\n]}\n`;
}

if (import.meta.main) writeFileSync(new URL('../biome.layers.json', import.meta.url), generateLayerConfig());
