import './sign-in.css';
import { useMutation, useQuery } from '@tanstack/preact-query';
import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type { SignInMethods } from '../../core/api/sign-in.ts';
import { fetchJson, signIn } from '../api/client.ts';
import { Brand, useDocumentTitle } from '../components/page.tsx';
import { Notice } from '../components/states.tsx';
import { startSignIn } from './oidc.ts';

/** A token copied from a terminal may contain line breaks, quotes or a `Bearer` prefix. */
async function signInWithPastedToken(text: string): Promise<void> {
  const token = text.replace(/^\W*Bearer\s/i, '').replace(/[\s"']/g, '');
  if (!/^[!-~]+$/.test(token)) throw new Error('That is not a token. Paste the whole of it, and nothing else.');
  await signIn(token, 'The cluster does not accept this token. It may have expired, or be for another cluster.');
}

export function SignInPage({ notice }: { notice: string | undefined }): VNode {
  useDocumentTitle('Sign in');
  const tokenInput = useRef<HTMLInputElement>(null);
  const methods = useQuery({ queryKey: ['sign-in'], queryFn: () => fetchJson<SignInMethods>('/console/sign-in') });
  const signInMutation = useMutation({ mutationFn: (method: () => Promise<void>) => method() });
  const issuer = methods.data?.issuer;
  const errorMessage = signInMutation.error?.message ?? methods.error?.message ?? notice;

  return (
    <main class="sign-in">
      <Brand />
      <div class="card stack">
        <h1>Sign in</h1>
        {errorMessage && <Notice tone="danger">{errorMessage}</Notice>}
        {issuer && (
          <>
            <button type="button" class="primary" onClick={() => signInMutation.mutate(startSignIn)}>
              Continue with {new URL(issuer).hostname}
            </button>
            <p class="divider">or</p>
          </>
        )}
        <form
          class="stack"
          onSubmit={(event) => {
            event.preventDefault();
            signInMutation.mutate(() => signInWithPastedToken(tokenInput.current?.value ?? ''));
          }}
        >
          <label>
            Kubernetes token
            <input ref={tokenInput} type="password" autocomplete="off" required />
          </label>
          <button type="submit" class={issuer ? '' : 'primary'} disabled={signInMutation.isPending}>
            Sign in with token
          </button>
        </form>
        <p class="muted small">
          <code>kubectl create token SERVICE_ACCOUNT</code> prints one. You get the access that it has in the cluster,
          and it is forgotten when this tab closes.
        </p>
      </div>
    </main>
  );
}
