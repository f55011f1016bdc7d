export interface Indexed {
  /** The item's index in its `IndexedSet`, which alone sets it. An item can be in only one set at a time. */
  indexInSet?: number | undefined;
}

/**
 * A set for items that are added and deleted thousands of times a second. Under such churn a `Set` or `Map` rehashes
 * repeatedly and each old table references the next, so V8 retains every item until a full collection.
 */
export class IndexedSet<Item extends Indexed> {
  readonly #items: Item[] = [];

  get size(): number {
    return this.#items.length;
  }

  has(item: Item): boolean {
    return item.indexInSet !== undefined;
  }

  add(item: Item): void {
    item.indexInSet ??= this.#items.push(item) - 1;
  }

  delete(item: Item): void {
    const index = item.indexInSet;
    if (index === undefined) return;
    const last = this.#items.pop() as Item;
    if (last !== item) {
      last.indexInSet = index;
      this.#items[index] = last;
    }
    item.indexInSet = undefined;
  }

  toArray(): Item[] {
    return [...this.#items];
  }
}
