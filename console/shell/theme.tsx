import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Select } from '../components/select.tsx';

const THEME_STORAGE_KEY = 'bursar.theme';
const THEME_EVENT = 'themechange';
const THEME_LABELS = { system: 'System theme', light: 'Light', dark: 'Dark' };

const loadTheme = (): string => localStorage.getItem(THEME_STORAGE_KEY) ?? 'system';

export function applyTheme(): void {
  document.documentElement.dataset.theme = loadTheme();
  dispatchEvent(new Event(THEME_EVENT));
}

/** Calls `listener` when the selected or system theme changes. A canvas needs this, since CSS does not repaint it. */
export function onThemeChange(listener: () => void, signal: AbortSignal): void {
  addEventListener(THEME_EVENT, listener, { signal });
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', listener, { signal });
}

export function ThemeSelect(): VNode {
  const [theme, setTheme] = useState(loadTheme);
  const selectTheme = (selected: string): void => {
    localStorage.setItem(THEME_STORAGE_KEY, selected);
    setTheme(selected);
    applyTheme();
  };
  return <Select label="Theme" value={theme} options={Object.entries(THEME_LABELS)} onChange={selectTheme} />;
}
