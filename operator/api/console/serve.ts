/** Serves the console's static assets. The page fetches all data from the management API with the user's token. */

import { type Request, type Response, Router } from 'express';
import type { Dependencies } from '../../dependencies.ts';
import { ASSET_NAMES, type Asset, HTML_ASSET_NAME, loadAsset } from './assets.ts';
import { createSignInRouter } from './sign-in.ts';

const SECURITY_HEADERS = {
  'Content-Security-Policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // With no Trusted Types policy allowed, the browser never parses a string as markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Referrer-Policy': 'no-referrer',
  'X-Content-Type-Options': 'nosniff',
};

export function serveConsole({ app, log, settings }: Dependencies<'app' | 'log' | 'settings'>): void {
  const assets = new Map<string, Asset>();
  const createAssetHandler = (name: string) => (request: Request, response: Response) => {
    const { uncompressed, gzipped, etag } = assets.getOrInsertComputed(name, loadAsset);
    response.type(name).set({ 'Cache-Control': 'no-cache', ETag: etag, Vary: 'Accept-Encoding' });
    if (request.acceptsEncodings('gzip')) response.set('Content-Encoding', 'gzip').send(gzipped);
    else response.send(uncompressed);
  };

  const router = Router();
  router.use((_request, response, next) => {
    response.set(SECURITY_HEADERS);
    next();
  });
  router.use('/sign-in', createSignInRouter({ log, settings }));
  for (const name of ASSET_NAMES) router.get(`/${name}`, createAssetHandler(name));
  // Any other path is a client-side route.
  router.get(/^/, createAssetHandler(HTML_ASSET_NAME));
  app.use('/console', router);
  app.get('/', (_request, response) => response.redirect('/console/'));
}
