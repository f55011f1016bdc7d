/** The operator's certificate authority, which the API server and every sidecar trust. */

import 'reflect-metadata';
import { createPrivateKey, KeyObject, type webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { DAY_MS } from '../../../core/periods.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { getOrCreateSecret, getSecretValue } from '../../../kube/secrets.ts';
import type { Settings } from '../../settings.ts';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
/** The CA certificate is injected into each pod at creation, so it must outlive every pod. */
const CA_VALIDITY_MS = 20 * 365 * DAY_MS;

/** A certificate and its private key, both PEM-encoded. */
export interface Certificate {
  cert: string;
  key: string;
}

export async function loadAuthority(kube: KubeClient, { namespace, name }: Settings): Promise<Certificate> {
  const secret = await getOrCreateSecret(kube, { namespace, name: `${name}-ca` }, async () => {
    const { cert, key } = await createAuthority();
    return { 'tls.crt': cert, 'tls.key': key };
  });
  const [cert, key] = [getSecretValue(secret, 'tls.crt'), getSecretValue(secret, 'tls.key')];
  if (!cert || !key) throw new Error(`Secret ${name}-ca lacks tls.crt or tls.key; delete it to generate a new CA`);
  return { cert, key };
}

export async function createAuthority(): Promise<Certificate> {
  const keys = await generateKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: 'CN=Bursar CA',
    keys,
    signingAlgorithm: ALGORITHM,
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + CA_VALIDITY_MS),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toPem(certificate, keys);
}

/** Issues a server certificate. Each replica issues its own at startup and keeps the private key only in memory. */
export async function issueCertificate(authority: Certificate, hosts: string[]): Promise<Certificate> {
  const issuer = new x509.X509Certificate(authority.cert);
  const issuerKey = createPrivateKey(authority.key).export({ format: 'der', type: 'pkcs8' });
  const keys = await generateKeys();
  const certificate = await x509.X509CertificateGenerator.create({
    subject: 'CN=Bursar operator',
    issuer: issuer.subject,
    publicKey: keys.publicKey,
    signingKey: await crypto.subtle.importKey('pkcs8', issuerKey, ALGORITHM, false, ['sign']),
    signingAlgorithm: ALGORITHM,
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: issuer.notAfter,
    extensions: [
      new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }))),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
    ],
  });
  return toPem(certificate, keys);
}

function generateKeys(): Promise<webcrypto.CryptoKeyPair> {
  return crypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
}

function toPem(certificate: x509.X509Certificate, { privateKey }: webcrypto.CryptoKeyPair): Certificate {
  const key = KeyObject.from(privateKey).export({ format: 'pem', type: 'pkcs8' }).toString();
  return { cert: `${certificate.toString('pem')}\n`, key };
}
