/** Signs requests with SigV4 and the Provider's keys. There is no credential chain, so no ambient key is used. */

import { Sha256 } from '@smithy/core/checksum';
import { SignatureV4 } from '@smithy/signature-v4';
import type { ProviderConfig } from '../../../config/sidecar-config.ts';

/** The builder returns the headers of a JSON request, credentials included, as alternating names and values. */
export function createSigV4HeaderBuilder(
  credentials: NonNullable<ProviderConfig['awsCredentials']>,
  region: string,
  { protocol, hostname, host }: URL,
): (path: string, body: Buffer[]) => Promise<string[]> {
  const signer = new SignatureV4({ service: 'bedrock', region, credentials, sha256: Sha256 });
  return async (path, body) => {
    const headers = { host, 'content-type': 'application/json' };
    const signed = await signer.sign({ method: 'POST', protocol, hostname, path, headers, body: Buffer.concat(body) });
    // The connection writes the Host header.
    return Object.entries(signed.headers).flatMap((header) => (header[0] === 'host' ? [] : header));
  };
}
