import { type ReactNode, useId } from "react";

interface PageProps {
  title: string;
  /** Shown in place of the title, which still names the browser's tab. */
  heading?: ReactNode;
  about?: ReactNode;
  actions?: ReactNode;
  /** The content takes the whole window and scrolls by itself. */
  fill?: boolean;
  children: ReactNode;
}

export function Page({ title, heading, about, actions, fill, children }: PageProps) {
  return (
    <div className={fill ? "page fill" : "page"}>
      <title>{`${title} · Perdure`}</title>
      <header className="page-header">
        <div className="page-title">
          {heading ?? <h1>{title}</h1>}
          {about && <div className="muted">{about}</div>}
        </div>
        {actions && <div className="row wrap">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

export function Card({ title, aside, children }: { title?: string; aside?: ReactNode; children: ReactNode }) {
  return (
    <section className="card" aria-label={title}>
      {title && (
        <header>
          <h2 className="grow">{title}</h2>
          {aside}
        </header>
      )}
      {children}
    </section>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className="stack tight" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

/** Labelled values on a line. Those with nothing to show are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of).map(([name, value]) =>
        value ? (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ) : null,
      )}
    </dl>
  );
}

export function Field({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: ReactNode;
  children: (id: string) => ReactNode;
}) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children(id)}
      {hint && <span className="muted small">{hint}</span>}
    </div>
  );
}
