/** Writes the chart's CRDs and docs/resources.md from the schemas in crds/. */

import { writeFileSync } from 'node:fs';
import { generateCrdFiles } from '../crds/definitions.ts';
import { generateResourceReference } from '../crds/reference.ts';

for (const [name, text] of Object.entries(generateCrdFiles())) {
  writeFileSync(new URL(`../charts/bursar/definitions/${name}`, import.meta.url), text);
}
writeFileSync(new URL('../docs/resources.md', import.meta.url), generateResourceReference());
