/** Parses and formats Redis, Sentinel and Cluster URLs. Errors omit the URL, which may contain a password. */

export interface Address {
  host: string;
  port: number;
}

export interface RedisTarget {
  topology: 'single' | 'sentinel' | 'cluster';
  tls: boolean;
  /** The server, the sentinels, or some of the cluster's nodes. */
  addresses: [Address, ...Address[]];
  masterName: string | undefined;
  db: number;
  username?: string | undefined;
  password?: string | undefined;
  parameters: Partial<Record<(typeof PARAMETERS)[number], string>>;
}

const PARAMETERS = ['ca', 'servername', 'sentinelUsername', 'sentinelPassword', 'answerStorageMiB'] as const;
const URL_PATTERN = /^redis(s?)(?:\+(sentinel|cluster))?:\/\/(?:([^?]*)@)?([^/?@]+)(?:\/([^?]*))?(?:\?(.*))?$/i;
const ADDRESS_PATTERN = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i;

export function parseRedisUrl(url: string): RedisTarget {
  const [matched, tlsSuffix, topologyName, userInfo = '', hosts = '', path = '', query] =
    URL_PATTERN.exec(url.trim()) ?? [];
  if (!matched)
    throwUrlError('must look like redis://HOST:PORT; the schemes are redis and rediss, with +sentinel or +cluster');
  const topology = (topologyName?.toLowerCase() ?? 'single') as RedisTarget['topology'];
  const addresses = hosts.split(',').map((text) => parseAddress(text, topology === 'sentinel' ? 26379 : 6379));
  if (topology === 'single' && addresses.length > 1)
    throwUrlError('has several hosts, so it needs +sentinel or +cluster');

  const segments = path.split('/').filter(Boolean);
  const masterName = topology === 'sentinel' ? decodeComponent(segments.shift() ?? '') : undefined;
  if (masterName === '') throwUrlError('must name the master, as in redis+sentinel://HOST:26379/mymaster');
  if (!/^\d*$/.test(segments.join('/'))) throwUrlError('may end only in a database number');
  const db = Number(segments[0] ?? 0);
  if (topology === 'cluster' && db !== 0) throwUrlError('names a database, and Redis Cluster has only database 0');

  // "+" is common in generated passwords, so it is not decoded as a space.
  const parameters = Object.fromEntries(new URLSearchParams(query?.replaceAll('+', '%2B')));
  if (!Object.keys(parameters).every((name) => (PARAMETERS as readonly string[]).includes(name)))
    throwUrlError(`has an unknown parameter; it takes ${PARAMETERS.join(', ')}. In a password, write "?" as %3F`);
  if (!tlsSuffix && (parameters.ca || parameters.servername))
    throwUrlError('has TLS parameters, so it must start with rediss');
  if (!/^[1-9]\d*$/.test(parameters.answerStorageMiB ?? '1')) throwUrlError('needs a whole number as answerStorageMiB');

  const [username = '', ...password] = userInfo.split(':');
  return {
    topology,
    tls: tlsSuffix !== '',
    addresses: addresses as RedisTarget['addresses'],
    masterName,
    db,
    username: decodeComponent(username) || undefined,
    password: decodeComponent(password.join(':')) || undefined,
    parameters,
  };
}

export function formatRedisUrl(target: RedisTarget): string {
  const { topology, tls, addresses, masterName, db, username = '', password, parameters } = target;
  const scheme = `redis${tls ? 's' : ''}${topology === 'single' ? '' : `+${topology}`}`;
  const userInfo = password ? `${encodeURIComponent(username)}:${encodeURIComponent(password)}@` : '';
  const hosts = addresses.map(({ host, port }) => `${host.includes(':') ? `[${host}]` : host}:${port}`);
  const path = [masterName, db].flatMap((segment) => (segment ? `/${encodeURIComponent(segment)}` : []));
  const query = Object.entries(parameters).flatMap(([name, value]) =>
    value ? `${name}=${encodeURIComponent(value)}` : [],
  );
  return `${scheme}://${userInfo}${hosts.join(',')}${path.join('')}${query.length > 0 ? '?' : ''}${query.join('&')}`;
}

/** Returns `url` with another user's credentials, which also replace any Sentinel credentials. */
export function replaceCredentials(url: string, username: string | undefined, password: string): string {
  const target = parseRedisUrl(url);
  if (target.parameters.sentinelPassword)
    Object.assign(target.parameters, { sentinelUsername: username, sentinelPassword: password });
  return formatRedisUrl({ ...target, username, password });
}

function parseAddress(text: string, defaultPort: number): Address {
  const [, ipv6Host, name, port = defaultPort] = ADDRESS_PATTERN.exec(text) ?? [];
  const host = ipv6Host ?? name;
  if (!host || Number(port) > 65_535)
    throwUrlError('has a host that is not HOST or HOST:PORT. In a password, write "?" as %3F');
  return { host, port: Number(port) };
}

function decodeComponent(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return throwUrlError('has a "%" that starts no escape; write it as %25');
  }
}

function throwUrlError(reason: string): never {
  throw new Error(`the Redis URL ${reason}`);
}
