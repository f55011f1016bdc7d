/** The sidecar's documented limits on sizes, counts and durations. Each exceeds what typical clients need. */

const MIB = 1024 * 1024;

/** The memory that the sidecar needs besides request and response bodies. */
const BASE_MEMORY_BYTES = 96 * MIB;
/** Assumed outside a container. It is the chart's default. */
const DEFAULT_MEMORY_LIMIT_BYTES = 384 * MIB;

// Without a container limit, Node reports 0 or a value near 2^64.
const containerLimitBytes = process.constrainedMemory();
const hasContainerLimit = containerLimitBytes > 0 && containerLimitBytes <= 8192 * MIB;
const memoryLimitBytes = hasContainerLimit ? containerLimitBytes : DEFAULT_MEMORY_LIMIT_BYTES;
const availableBytes = Math.max(16 * MIB, memoryLimitBytes - BASE_MEMORY_BYTES);
const floorToMib = (bytes: number): number => Math.floor(bytes / MIB) * MIB;
const computeMaxOpenRequests = (bytesPerRequest: number): number =>
  hasContainerLimit ? Math.min(10_000, Math.floor(availableBytes / bytesPerRequest)) : 10_000;

export const RESOURCE_LIMITS = {
  /** The container's memory limit, from which the size limits below are derived. */
  memoryLimitBytes,
  /** 32 MiB is Anthropic's limit, the largest of any provider's JSON routes. It is lower only in a small container. */
  maxBodyBytes: Math.min(32 * MIB, floorToMib(availableBytes / 5)),
  /** Non-ASCII text takes two bytes per character once parsed, and a translation copies it twice more. */
  maxNonAsciiBodyBytes: hasContainerLimit ? floorToMib(availableBytes / 10) : Number.POSITIVE_INFINITY,
  maxHeaderBytes: 32 * 1024,
  /** Requests queued behind the active request on a single connection. */
  maxPipelinedRequests: 128,
  /** Sufficient for any tool's JSON schema. */
  maxJsonDepth: 128,
  maxTopLevelFields: 256,
  /** A parsed value takes up to 30 times the size of its text. An embeddings request has at most 300,000 tokens. */
  maxJsonValues: 500_000,
  maxUploadParts: 1000,
  /** Ids and other references to provider-side state in one request. */
  maxStateReferences: 20_000,
  /** The timeout for receiving the request headers. */
  headersTimeoutMs: 10_000,
  /** The timeout for receiving the whole request. */
  requestTimeoutMs: 60_000,
  /** The timeout for a client to read buffered response bytes. */
  writeTimeoutMs: 60_000,
  /** An open stream takes up to 56 KiB, counting the garbage of streams that have just ended. */
  maxOpenRequests: computeMaxOpenRequests(56 * 1024),
  /** Replaces `maxOpenRequests` if any Provider uses TLS, whose state takes another 72 KiB per connection. */
  maxOpenTlsRequests: computeMaxOpenRequests(128 * 1024),
  /** Provider responses that are still read, for their usage, after the client has disconnected. */
  maxDrainingRequests: 1000,
  /** Request and response bodies in memory at once. A body takes up to four times its size once parsed and rewritten. */
  maxBufferedBytes: floorToMib(availableBytes / 4),
  maxResponseBytes: 64 * MIB,
  /** A generated image arrives as a single frame. */
  maxFrameBytes: 16 * MIB,
  maxStoredResponseBytes: 8 * MIB,
  /** How long the initial frames of a stream are buffered while its first content is awaited. */
  firstContentTimeoutMs: 15_000,
  /** How long a request waits for funds that other requests hold. */
  contentionTimeoutMs: 5000,
  /** How long a sidecar keeps serving with a config that the operator has replaced. */
  staleConfigTimeoutMs: 300_000,
};

export type ResourceLimits = typeof RESOURCE_LIMITS;
