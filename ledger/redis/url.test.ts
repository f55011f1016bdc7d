import { expect, test } from 'vitest';
import { parseRedisUrl, replaceCredentials } from './url.ts';

test.each([
  ['redis://cache\n', { topology: 'single', tls: false, addresses: [{ host: 'cache', port: 6379 }], db: 0 }],
  [
    'rediss://me:p%40ss@[::1]:7000/3',
    { tls: true, username: 'me', password: 'p@ss', addresses: [{ host: '::1' }], db: 3 },
  ],
  ['redis://:a/b+c=@d:e#@cache/', { username: undefined, password: 'a/b+c=@d:e#', addresses: [{ host: 'cache' }] }],
  ['redis+cluster://a,b:7001', { topology: 'cluster', addresses: [{ port: 6379 }, { port: 7001 }] }],
  [
    'rediss+sentinel://a,b/main/1?sentinelPassword=x+y',
    {
      addresses: [{ port: 26379 }, { port: 26379 }],
      masterName: 'main',
      db: 1,
      parameters: { sentinelPassword: 'x+y' },
    },
  ],
])('parses %j', (url, target) => {
  expect(parseRedisUrl(url)).toMatchObject(target);
});

test.each([
  ['user:hidden@cache:6379', 'must look like'],
  ['redis://:hidden@a,b', 'needs +sentinel or +cluster'],
  ['redis+sentinel://:hidden@a', 'must name the master'],
  ['redis+cluster://:hidden@a/1', 'only database 0'],
  ['redis://:hidden@a/main', 'database number'],
  ['redis://:hidden@a?ca=ca.pem', 'must start with rediss'],
  ['redis://:hidden@a?tls=true', 'unknown parameter'],
  ['redis://:hidden?@a', '%3F'],
  ['redis://:hidden%@a', '%25'],
  ['redis://:hidden@a:70000', 'HOST:PORT'],
  ['redis://:hidden@a?answerStorageMiB=1g', 'whole number'],
])('rejects %s without revealing the password', (url, expectedMessage) => {
  expect(() => parseRedisUrl(url)).toThrow(expectedMessage);
  expect(() => parseRedisUrl(url)).not.toThrow('hidden');
});

test('replaceCredentials also replaces the Sentinel credentials', () => {
  const url = 'rediss+sentinel://admin:hidden@[::1],b/main/1?sentinelPassword=hidden&servername=cache';
  expect(replaceCredentials(url, 'shop', 'p@ss')).toBe(
    'rediss+sentinel://shop:p%40ss@[::1]:26379,b:26379/main/1?sentinelPassword=p%40ss&servername=cache&sentinelUsername=shop',
  );
});
