/** Loading, empty and error states. */

import type { ComponentChildren, VNode } from 'preact';
import { type ApiError, queryClient } from '../api/client.ts';
import type { Query } from '../api/queries.ts';

export type Tone = 'success' | 'warning' | 'danger' | 'neutral';

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return (
    <p class={`notice ${tone}`} role={tone === 'danger' ? 'alert' : 'status'}>
      {children}
    </p>
  );
}

export function EmptyState({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="state">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

interface QueryBoundaryProps<Data> {
  query: Query<Data>;
  /** Replaces the API's error message for a 404 response. */
  notFoundMessage?: string;
  children(data: Data): ComponentChildren;
}

/** Renders `children` with the query's data. A failed refetch keeps stale data with a warning, except on 403 or 404. */
export function QueryBoundary<Data>({ query, notFoundMessage, children }: QueryBoundaryProps<Data>): VNode {
  const error = query.error as ApiError | null;
  if (error?.status === 404) return <EmptyState title="Not found">{notFoundMessage ?? error.message}</EmptyState>;
  if (error?.status === 403) return <EmptyState title="You do not have access to this">{error.message}</EmptyState>;
  if (query.data !== undefined) {
    return (
      <>
        {error && <Notice tone="warning">This may be out of date. {error.message}</Notice>}
        {children(query.data)}
      </>
    );
  }
  if (!error) return <div class="skeleton" role="status" aria-label="Loading" />;
  return (
    <div class="state" role="alert">
      <strong class="danger">This could not be loaded</strong>
      <p>{error.message.replace(/^./, (first) => first.toUpperCase())}</p>
      {error.requestId && <code class="small">{error.requestId}</code>}
      <button type="button" onClick={() => queryClient.refetchQueries({ type: 'active' })}>
        Try again
      </button>
    </div>
  );
}
