import './shell/theme.css';
import './shell/shell.css';
import './components/components.css';
import { QueryClientProvider } from '@tanstack/preact-query';
import { render } from 'preact';
import { Router } from 'wouter-preact';
import { queryClient } from './api/client.ts';
import { finishSignIn } from './session/oidc.ts';
import { App } from './shell/app.tsx';
import { applyTheme } from './shell/theme.tsx';

applyTheme();
await finishSignIn();
render(
  <QueryClientProvider client={queryClient}>
    <Router base="/console">
      <App />
    </Router>
  </QueryClientProvider>,
  document.body,
);
