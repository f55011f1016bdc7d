import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';

export function useDocumentTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Bursar`;
  }, [title]);
}

interface SectionProps {
  title: string;
  subtitle?: ComponentChildren;
  controls?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, subtitle, controls, children }: SectionProps): VNode {
  useDocumentTitle(title);
  return (
    <>
      <Heading subtitle={subtitle} controls={controls}>
        <h1>{title}</h1>
      </Heading>
      {children}
    </>
  );
}

export function Card({ title, subtitle, controls, children }: SectionProps): VNode {
  return (
    <section class="card stack" aria-label={title}>
      <Heading subtitle={subtitle} controls={controls}>
        <h2>{title}</h2>
      </Heading>
      {children}
    </section>
  );
}

export function Heading({ subtitle, controls, children }: Omit<SectionProps, 'title'>): VNode {
  return (
    <header class="heading">
      <div>
        {children}
        {subtitle && <p class="muted">{subtitle}</p>}
      </div>
      {controls && <div class="row">{controls}</div>}
    </header>
  );
}

export function Brand(): VNode {
  return (
    <span class="brand">
      <img src="/console/console.svg" alt="" width="26" height="26" />
      Bursar
    </span>
  );
}
