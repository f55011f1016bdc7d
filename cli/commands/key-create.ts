import { stringify } from 'yaml';
import { API_VERSION, resourceNameSchema } from '../../crds/resources/fields.ts';
import { generateKey, hashKey } from '../api-key.ts';

export function createKey(name: string, { namespace }: { namespace?: string }): void {
  if (!resourceNameSchema.safeParse(name).success) {
    throw new Error(
      `${JSON.stringify(name)} is not a valid key name; use up to 253 lower-case letters, digits, "-" and "."`,
    );
  }
  const key = generateKey();
  const spec = { sha256: hashKey(key) };
  const apiKey = { apiVersion: API_VERSION, kind: 'ApiKey', metadata: { name, namespace }, spec };
  process.stderr.write(`Your key, shown only this once: ${key}\n`);
  // kubectl reads YAML 1.1, where a bare `no` is a boolean. The leading newline lets `>>` append to any file.
  process.stdout.write(`\n---\n${stringify(apiKey, { version: '1.1' })}`);
}
