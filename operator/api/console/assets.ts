import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';

export const HTML_ASSET_NAME = 'console.html';
export const ASSET_NAMES: string[] = [HTML_ASSET_NAME, 'console.js', 'console.css', 'console.svg'];

export interface Asset {
  uncompressed: Buffer;
  gzipped: Buffer;
  etag: string;
}

/** The build writes the assets to the directory of the bundled module. */
export function loadAsset(name: string): Asset {
  const uncompressed = readFileSync(new URL(name, import.meta.url));
  return { uncompressed, gzipped: gzipSync(uncompressed), etag: `W/"${hash('sha256', uncompressed, 'base64url')}"` };
}
