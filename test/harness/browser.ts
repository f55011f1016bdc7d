/** The host's Chromium, driven by Playwright. */

import { type Browser, chromium } from 'playwright-core';
import { searchPath } from '../../cli/dev/program-resolver.ts';

const EXECUTABLE_NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

export const CHROMIUM_MISSING_MESSAGE = `none of ${EXECUTABLE_NAMES.join(', ')} is on PATH; install one, or set CHROMIUM to its path`;

export const chromiumPath: string | undefined = process.env.CHROMIUM || EXECUTABLE_NAMES.flatMap(searchPath)[0];

export function startBrowser(): Promise<Browser> {
  if (!chromiumPath) throw new Error(CHROMIUM_MISSING_MESSAGE);
  // The resolver rule blocks Chromium's background requests to external hosts.
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  return chromium.launch({ executablePath: chromiumPath, args });
}
