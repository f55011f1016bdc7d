/** Authenticates tokens with the TokenReview API. Any client can trigger a review, so concurrency is limited. */

import { ApiError } from '../core/errors.ts';
import { KubeClient } from './client.ts';

export interface TokenReviewStatus {
  authenticated?: boolean;
  audiences?: string[];
  user?: { username: string; uid?: string; groups?: string[]; extra?: Record<string, string[]> };
}

const MAX_PENDING_REVIEWS = 256;

export class TokenReviewer {
  readonly #kube: KubeClient;
  #pendingCount = 0;

  constructor({ config }: KubeClient) {
    // A separate connection pool, so that a flood of reviews cannot delay Lease renewals or webhooks.
    this.#kube = new KubeClient(config);
  }

  /** Without `audiences`, `token` must have the API server's audience. */
  async reviewToken(token: string, audiences?: string[]): Promise<TokenReviewStatus> {
    if (this.#pendingCount >= MAX_PENDING_REVIEWS) {
      const message = `${MAX_PENDING_REVIEWS} token reviews are already pending`;
      throw new ApiError('overloaded', message, { retryAfterMs: 1000 });
    }
    this.#pendingCount++;
    try {
      const path = '/apis/authentication.k8s.io/v1/tokenreviews';
      return (await this.#kube.create<{ status: TokenReviewStatus }>(path, { spec: { token, audiences } })).status;
    } finally {
      this.#pendingCount--;
    }
  }
}
