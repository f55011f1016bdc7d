/** The config feed's wire format: one long-lived GET whose response has one JSON line per update. */

import type { PodIdentity, SidecarConfig } from './sidecar-config.ts';

export const FEED_PATH = '/sidecar/config';

/** Audience of the pod's projected token, so that feed tokens and API server tokens are not interchangeable. */
export const FEED_AUDIENCE = 'bursar.dev/sidecar';

/** Interval of the empty lines that prevent load balancer idle timeouts and let a sidecar detect a dead feed. */
export const FEED_HEARTBEAT_MS = 10_000;

export interface RedisAccess {
  url: string;
  /** CA certificates, in PEM. */
  ca?: string | undefined;
}

/** The part of an update that is the same for all of an organization's sidecars. */
export interface OrganizationUpdate {
  version: string;
  config: SidecarConfig;
  redis: RedisAccess;
}

export interface PodUpdate {
  /** Absent when the pod was not injected, and so has no per-pod API key. */
  pod?: PodIdentity | undefined;
  /** The end of the termination grace period. Set once the pod is being deleted. */
  killedAtMs?: number | undefined;
}

/** `checkpoint` is the number of the latest checkpoint at connection time. The sidecar rejects older Redis data. */
export type ConfigUpdate = OrganizationUpdate & PodUpdate & { checkpoint: number };
