import type { VNode } from 'preact';

interface SelectProps {
  label: string;
  value: string;
  options: [value: string, text: string][];
  onChange(value: string): void;
}

export function Select({ label, value, options, onChange }: SelectProps): VNode {
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
      {options.map(([optionValue, text]) => (
        <option key={optionValue} value={optionValue}>
          {text}
        </option>
      ))}
    </select>
  );
}
