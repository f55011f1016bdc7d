/** All view state, such as filters, is in the URL, so that a shared link opens the same view. */

import { useSearchParams } from 'wouter-preact';

/** Returns a query parameter and its setter. Setting an empty value removes the parameter. */
export function useSearchParam(name: string): [string, (value: string) => void] {
  const [parameters, setParameters] = useSearchParams();
  const setValue = (value: string): void => {
    const next = new URLSearchParams(parameters);
    if (value) next.set(name, value);
    else next.delete(name);
    setParameters(next);
  };
  return [parameters.get(name) ?? '', setValue];
}

/** Joins `segments` into a route path, and adds `organization` as a query parameter unless it is empty. */
export function buildHref(organization: string, ...segments: string[]): string {
  const path = `/${segments.filter(Boolean).map(encodeURIComponent).join('/')}`;
  return organization ? `${path}?${new URLSearchParams({ organization })}` : path;
}
