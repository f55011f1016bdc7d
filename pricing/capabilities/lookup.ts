/** Resolves a model name against a capability table. Each sibling file holds the table of one vendor. */

/** The fields that every vendor's table has. */
interface ModelCapabilities {
  /** The largest output cap that the model accepts, or `Infinity` if unknown. */
  maxOutputTokens: number;
}

/** A regular expression, or another predicate on the model name. */
export type ModelPattern = Pick<RegExp, 'test'>;

export interface CapabilityTable<Capabilities extends ModelCapabilities> {
  defaults: Capabilities;
  /** Every matching row applies, and later rows override earlier ones. */
  rows: [ModelPattern, Partial<NoInfer<Capabilities>>][];
}

/** Clients choose the model names that match a Provider's patterns, so the cache must be bounded. */
const MAX_CACHE_ENTRIES = 256;

export function createCachedLookup<Capabilities extends ModelCapabilities>(
  table: CapabilityTable<Capabilities>,
  applyOverrides?: (capabilities: Capabilities, model: string) => void,
): (model: string) => Readonly<Capabilities> {
  const cache = new Map<string, Capabilities>();
  return (model) => {
    const cached = cache.get(model);
    if (cached) return cached;
    const capabilities = { ...table.defaults };
    for (const [pattern, row] of table.rows) if (pattern.test(model)) Object.assign(capabilities, row);
    applyOverrides?.(capabilities, model);
    if (cache.size >= MAX_CACHE_ENTRIES) cache.clear();
    cache.set(model, capabilities);
    return capabilities;
  };
}
