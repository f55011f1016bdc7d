import type { VNode } from 'preact';
import { Link, useLocation } from 'wouter-preact';
import { queryClient } from '../api/client.ts';
import { isPending, useApprovals, useCurrentUser, useOrganizations } from '../api/queries.ts';
import { Brand } from '../components/page.tsx';
import { Select } from '../components/select.tsx';
import { buildHref, useSearchParam } from '../routing.ts';
import { setSession } from '../session/session.ts';
import { ThemeSelect } from './theme.tsx';

const SECTIONS = { '': 'Overview', budgets: 'Budgets', requests: 'Requests', approvals: 'Approvals' };

function signOut(): void {
  setSession({ token: null });
  queryClient.clear();
}

export function Sidebar({ organization }: { organization: string }): VNode {
  const [path, navigate] = useLocation();
  const [, setOrganization] = useSearchParam('organization');
  const [, section = '', detailSegment] = path.split('/');
  const readableNames = useOrganizations().data?.items.map(({ name }) => name) ?? [];
  const names = [...new Set([...(readableNames.length === 1 ? [] : ['']), ...readableNames, organization])];
  const pendingCount = useApprovals(organization).data?.filter(isPending).length ?? 0;
  const username = useCurrentUser().data?.username;

  return (
    <header class="sidebar">
      <Brand />
      <Select
        label="Organization"
        value={organization}
        options={names.map((name) => [name, name || 'All organizations'])}
        onChange={(name) => (detailSegment ? navigate(buildHref(name, section)) : setOrganization(name))}
      />
      <nav aria-label="Sections">
        {Object.entries(SECTIONS).map(([segment, title]) => (
          <Link
            key={segment}
            href={buildHref(organization, segment)}
            aria-current={segment === section ? 'page' : undefined}
          >
            {title}
            {segment === 'approvals' && pendingCount > 0 && (
              <span class="count-badge">
                {pendingCount}
                <span class="visually-hidden"> waiting</span>
              </span>
            )}
          </Link>
        ))}
      </nav>
      <div class="account">
        <p class="small">
          <span class="muted">Signed in as</span> <bdi class="name">{username}</bdi>
        </p>
        <ThemeSelect />
        <button type="button" onClick={signOut}>
          Sign out
        </button>
      </div>
    </header>
  );
}
