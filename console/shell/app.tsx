/** The root component: the sign-in page, or the layout and the current route. */

import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import { Link, Route, Switch, useLocation } from 'wouter-preact';
import { useOrganizations } from '../api/queries.ts';
import { ApprovalPage, ApprovalsPage } from '../approvals/approvals-page.tsx';
import { BudgetPage } from '../budgets/budget-page.tsx';
import { BudgetsPage } from '../budgets/budgets-page.tsx';
import { EmptyState, QueryBoundary } from '../components/states.tsx';
import { RequestPage } from '../requests/request-page.tsx';
import { RequestsPage } from '../requests/requests-page.tsx';
import { useSearchParam } from '../routing.ts';
import { useSession } from '../session/session.ts';
import { SignInPage } from '../session/sign-in-page.tsx';
import { OverviewPage } from '../spend/overview-page.tsx';
import { Sidebar } from './sidebar.tsx';

export function App(): VNode {
  const { token, notice } = useSession();
  return token ? <Layout /> : <SignInPage notice={notice} />;
}

function Layout(): VNode {
  const [path] = useLocation();
  const [selectedOrganization] = useSearchParam('organization');
  const organizations = useOrganizations();
  const readable = organizations.data?.items;
  // If the user can read only one organization, select it.
  const organization = selectedOrganization || (readable?.length === 1 && readable[0]?.name) || '';

  // On navigation, scroll to the top and move the focus to <main> for keyboard and screen reader users.
  const mainRef = useRef<HTMLElement>(null);
  const previousPath = useRef(path);
  useEffect(() => {
    if (previousPath.current === path) return;
    previousPath.current = path;
    scrollTo(0, 0);
    mainRef.current?.focus({ preventScroll: true });
  }, [path]);

  return (
    <div class="layout">
      <button type="button" class="skip-link" onClick={() => mainRef.current?.focus()}>
        Skip to content
      </button>
      <Sidebar organization={organization} />
      <main ref={mainRef} tabIndex={-1} class="stack">
        {!readable && !selectedOrganization ? (
          <QueryBoundary query={organizations}>{() => null}</QueryBoundary>
        ) : readable?.length === 0 && !selectedOrganization ? (
          <EmptyState title="No organizations to show">
            No namespace that you may read has a Wallet or a Budget. A cluster admin can add one, or bind the
            ClusterRole bursar-view to you.
          </EmptyState>
        ) : (
          <ErrorBoundary key={`${path} ${organization}`}>
            <Routes organization={organization} />
          </ErrorBoundary>
        )}
      </main>
    </div>
  );
}

function Routes({ organization }: { organization: string }): VNode {
  return (
    <Switch>
      <Route path="/">{() => <OverviewPage organization={organization} />}</Route>
      <Route path="/budgets">{() => <BudgetsPage organization={organization} />}</Route>
      <Route path="/budgets/:name">{({ name }) => <BudgetPage organization="" name={name} />}</Route>
      <Route path="/budgets/:owner/:name">{({ owner, name }) => <BudgetPage organization={owner} name={name} />}</Route>
      <Route path="/requests">{() => <RequestsPage organization={organization} />}</Route>
      <Route path="/requests/:id">{({ id }) => <RequestPage id={id} />}</Route>
      <Route path="/approvals">{() => <ApprovalsPage organization={organization} />}</Route>
      <Route path="/approvals/:owner/:id">{({ owner, id }) => <ApprovalPage organization={owner} id={id} />}</Route>
      <Route>
        <EmptyState title="There is no such page">
          <Link href="/">Go to the overview</Link>
        </EmptyState>
      </Route>
    </Switch>
  );
}

function ErrorBoundary({ children }: { children: ComponentChildren }): ComponentChildren {
  const [error] = useErrorBoundary(reportError);
  return error ? <EmptyState title="This page could not be shown">{String(error)}</EmptyState> : children;
}
