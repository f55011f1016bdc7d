import { describe, expect, test } from 'vitest';
import { waitUntil } from '../harness/poll.ts';
import {
  cluster,
  getRegion,
  IS_SKIPPED,
  issuer,
  openConsole,
  openSignedIn,
  readText,
  signInAtIssuer,
  submitToken,
  useConsole,
} from './fixture.ts';

useConsole();

describe.skipIf(IS_SKIPPED)('console sign-in', () => {
  test('accepts a pasted token, stores it for the tab only, and clears it on sign-out', async () => {
    const page = await openConsole('budgets/shop/everything');
    await submitToken(page, 'not-a-known-token');
    await waitUntil(async () =>
      expect(await readText(page.getByRole('alert'))).toContain('does not accept this token'),
    );
    await submitToken(page, 'abc…');
    await waitUntil(async () => expect(await readText(page.getByRole('alert'))).toContain('That is not a token'));
    await submitToken(page, ` "Bearer ${cluster.getToken('approver').replace(/^.{8}/, '$& ')}" `);
    await waitUntil(async () => expect(await readText(getRegion(page, 'Spent'))).toContain('$5.00'));

    await page.reload();
    await waitUntil(async () => expect(await readText(getRegion(page, 'Spent'))).toContain('$5.00'));
    expect(await page.context().storageState()).toEqual({ cookies: [], origins: [] });
    const otherTab = await page.context().newPage();
    await otherTab.goto(cluster.operators.url);
    await waitUntil(async () => expect(await readText(otherTab.getByRole('heading'))).toBe('Sign in'));

    await page.getByRole('button', { name: 'Sign out' }).click();
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
    await submitToken(page, cluster.getToken('viewer'));
    await waitUntil(async () =>
      expect(await readText(page.getByRole('main'))).toContain('no access to its organization'),
    );
  });

  test('redirects through the issuer with PKCE, and returns to the original URL', async () => {
    const page = await openConsole('?organization=shop&range=7d');
    const originalUrl = page.url();
    await signInAtIssuer(page);
    await waitUntil(async () =>
      expect(await readText(page.getByRole('alert'))).toBe(
        'Sign-in failed: the identity provider rejected the sign-in: not assigned',
      ),
    );
    await signInAtIssuer(page, { sub: 'controller', groups: ['finance'], aud: 'another-api' });
    await waitUntil(async () => expect(await readText(page.getByRole('alert'))).toContain('check its audience'));
    await signInAtIssuer(page, { sub: 'controller', groups: ['finance'] });
    await waitUntil(async () => expect(await readText(getRegion(page, 'Last 7 days'))).toContain('$5.00'));
    await waitUntil(async () => expect(await readText(page.getByRole('banner'))).toContain('Signed in as controller'));
    expect(page.url()).toBe(originalUrl);
  });

  test('rejects a callback with another state, and reports an unavailable issuer', async () => {
    const page = await openConsole('callback?code=other&state=other');
    await waitUntil(async () => expect(await readText(page.getByRole('alert'))).toContain('not started in this tab'));
    await page.route(`${issuer.url}/authorize?*`, (route) =>
      route.continue({ url: route.request().url().replace('state=', 'state=other') }),
    );
    await signInAtIssuer(page, { sub: 'controller', groups: ['finance'] });
    await waitUntil(async () => expect(await readText(page.getByRole('alert'))).toContain('"state"'));

    issuer.state.available = false;
    try {
      await signInAtIssuer(page);
      await waitUntil(async () => expect(await readText(page.getByRole('alert'))).toContain('identity provider'));
    } finally {
      issuer.state.available = true;
    }
  });

  test('returns to sign-in with an error message once the token has expired', async () => {
    const page = await openSignedIn('approver', 'budgets');
    const { token } = await issuer.issueToken({ sub: 'controller', scope: 'bursar:read', exp: 1 });
    await page.evaluate((expiredToken) => sessionStorage.setItem('bursar.token', expiredToken), token);
    await page.reload();
    await waitUntil(async () => expect(await readText(page.getByRole('alert'))).toContain('Your session has expired'));
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
    await submitToken(page, cluster.getToken('approver'));
    await waitUntil(async () => expect(await readText(page.getByRole('heading', { level: 1 }))).toBe('Budgets'));
  });

  test('is served with a Content Security Policy that forbids inline and cross-origin content', async () => {
    const response = await (await openConsole()).reload();
    const policy = response.headers()['content-security-policy'];
    expect(policy).toMatch(/^default-src 'none'; .*frame-ancestors 'none'/);
    expect(new Set(policy.split('; ').map((directive) => directive.replace(/^\S+ /, '')))).toEqual(
      new Set(["'none'", "'self'", "'script'"]),
    );
  });
});
