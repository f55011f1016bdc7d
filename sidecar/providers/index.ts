import type { ProviderType } from '../../config/sidecar-config.ts';
import type { AdapterFactory } from '../protocols/adapter.ts';

/** Each adapter is imported lazily, when a Provider of its type is configured. */
export const ADAPTER_LOADERS: Record<ProviderType, () => Promise<{ createAdapter: AdapterFactory }>> = {
  anthropic: () => import('./anthropic/index.ts'),
  azure: () => import('./azure/index.ts'),
  bedrock: () => import('./bedrock/index.ts'),
  gemini: () => import('./gemini/index.ts'),
  openai: () => import('./openai/index.ts'),
  vertex: () => import('./vertex/index.ts'),
};
