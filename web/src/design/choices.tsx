import type { KeyboardEvent, ReactNode } from "react";

interface Props<T extends string> {
  label: string;
  options: readonly (readonly [T, ReactNode])[];
  value: T;
  onChange: (value: T) => void;
}

export function Tabs<T extends string>({ label, options, value, onChange }: Props<T>) {
  function move({ key, target }: KeyboardEvent) {
    const tab = target as HTMLElement;
    const next = { ArrowLeft: tab.previousElementSibling, ArrowRight: tab.nextElementSibling }[key];
    if (next instanceof HTMLElement) {
      next.focus();
      next.click();
    }
  }
  return (
    <div className="tabs" role="tablist" aria-label={label} onKeyDown={move}>
      {options.map(([option, shown]) => (
        <button
          key={option}
          type="button"
          role="tab"
          aria-selected={option === value}
          tabIndex={option === value ? 0 : -1}
          onClick={() => onChange(option)}
        >
          {shown}
        </button>
      ))}
    </div>
  );
}

export function Segments<T extends string>({ label, options, value, onChange }: Props<T>) {
  return (
    <div className="segments" role="group" aria-label={label}>
      {options.map(([option, shown]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {shown}
        </button>
      ))}
    </div>
  );
}

export function Select({ label, options, value, onChange }: Props<string>) {
  return (
    <select className="input fit" aria-label={label} value={value} onChange={(event) => onChange(event.target.value)}>
      {options.map(([option, shown]) => (
        <option key={option} value={option}>
          {shown}
        </option>
      ))}
    </select>
  );
}
