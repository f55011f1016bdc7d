/** Small presentational components for numbers, statuses and times. */

import type { ComponentChild, ComponentChildren, VNode } from 'preact';
import { formatDateTime, formatRelativeTime } from '../format.ts';
import { Card } from './page.tsx';
import type { Tone } from './states.tsx';

export function Tile({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <section class="card tile" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

type KeyFigureProps = { value: string; tone?: Tone; children?: ComponentChildren };

export function KeyFigure({ value, tone, children }: KeyFigureProps): VNode {
  return (
    <>
      <p class={`figure ${tone ?? ''}`}>{value}</p>
      <p class="muted small">{children}</p>
    </>
  );
}

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** The bar is hidden from screen readers, because `text` has the same value. */
export function Meter({ text, fraction, tone = 'success' }: { text: string; fraction: number; tone?: Tone }): VNode {
  return (
    <>
      {text}{' '}
      <span class={`meter ${tone}`} aria-hidden="true">
        <span style={{ width: `${Math.min(1, Math.max(0, fraction)) * 100}%` }} />
      </span>
    </>
  );
}

export function RelativeTime({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={formatDateTime(at, 'minute')}>
      {formatRelativeTime(at)}
    </time>
  );
}

/** Omits entries whose value is falsy. */
export function DescriptionCard({ title, entries }: { title: string; entries: Record<string, ComponentChild> }): VNode {
  const visibleEntries = Object.entries(entries).filter(([, value]) => value);
  return (
    <Card title={title}>
      <dl class="description-list">
        {visibleEntries.map(([name, value]) => (
          <div key={name}>
            <dt class="muted">{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}
