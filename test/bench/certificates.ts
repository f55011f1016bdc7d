/** Certificates for TLS between the proxies and the mock provider. */

import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createAuthority, issueCertificate } from '../../operator/services/tls/authority.ts';
import { OUTPUT_DIRECTORY } from './processes.ts';

const CA_FILE = join(OUTPUT_DIRECTORY, 'authority.pem');

export const formatOrigin = (port: number, tls = false): string => `${tls ? 'https' : 'http'}://127.0.0.1:${port}`;

/** Returns the environment variables that make Node trust the CA of the most recently started provider. */
export const getCaEnv = (tls: boolean | undefined) => (tls ? { NODE_EXTRA_CA_CERTS: CA_FILE } : {});

/** Issues a certificate from a new CA, and returns the path of a PEM file with the certificate and its key. */
export async function writeProviderCertificate(): Promise<string> {
  const authority = await createAuthority();
  const { cert, key } = await issueCertificate(authority, ['127.0.0.1']);
  const file = join(OUTPUT_DIRECTORY, 'provider.pem');
  mkdirSync(OUTPUT_DIRECTORY, { recursive: true });
  writeFileSync(CA_FILE, authority.cert);
  writeFileSync(file, `${cert}\n${key}`);
  return file;
}
