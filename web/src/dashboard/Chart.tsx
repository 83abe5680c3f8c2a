import type { Tone } from "../design/tone";

export interface Series {
  name: string;
  tone: Tone;
  /** Null where there is nothing to tell, which is not the same as zero. */
  values: (number | null)[];
}

interface Props {
  labels: string[];
  series: Series[];
  format: (value: number | null) => string;
  /** A line for each series, in place of stacked bars. */
  line?: boolean;
  top?: number;
  /** Paints one bar in another tone. */
  toneAt?: (at: number) => Tone;
  /** The ends and the middle of the axis, if they are not those of `labels`. */
  ticks?: string[];
}

/** The next round number whose half is round too. */
function ceiling(value: number) {
  if (value <= 0) return 2;
  const unit = 10 ** Math.floor(Math.log10(value));
  return [2, 4, 6, 8, 10].find((times) => times * unit >= value)! * unit;
}

/** Drawn with the page's own colours, so it follows the theme, and with its numbers as text. */
export function Chart({ labels, series, format, line, top, toneAt, ticks }: Props) {
  const sums = labels.map((_, at) =>
    series.map(({ values }) => values[at] ?? 0).reduce((a, b) => (line ? Math.max(a, b) : a + b)),
  );
  const most = top ?? ceiling(Math.max(...sums));
  const share = (value: number) => (100 * value) / most;
  const points = ({ values }: Series) =>
    values.flatMap((value, at) => (value === null ? [] : `${at + 0.5},${100 - share(value)}`)).join(" ");
  return (
    <figure className="chart">
      <div className="chart-scale" aria-hidden>
        {[most, most / 2, 0].map((value) => (
          <span key={value}>{format(value)}</span>
        ))}
      </div>
      <div className="chart-plot">
        {line && (
          <svg viewBox={`0 0 ${labels.length} 100`} preserveAspectRatio="none" aria-hidden>
            {series.map((one) => (
              <polyline key={one.name} data-tone={one.tone} points={points(one)} />
            ))}
          </svg>
        )}
        {labels.map((label, at) => (
          <div key={label} className="chart-column">
            {series.map(({ name, tone, values }) => {
              const value = values[at] ?? null;
              if (value === null || (!line && !value)) return null;
              return (
                <i
                  key={name}
                  className={line ? "dot" : undefined}
                  data-tone={toneAt?.(at) ?? tone}
                  style={{ [line ? "bottom" : "height"]: `${share(value)}%` }}
                />
              );
            })}
            <div className={at < labels.length / 2 ? "chart-tip" : "chart-tip before"}>
              <div className="strong">{label}</div>
              {series.map(({ name, values }) => (
                <div key={name} className="row">
                  <span className="grow muted">{name}</span> {format(values[at] ?? null)}
                </div>
              ))}
            </div>
          </div>
        ))}
      </div>
      <div className="chart-axis" aria-hidden>
        {(ticks ?? [labels[0], labels[labels.length >> 1], labels.at(-1)]).map((label, at) => (
          <span key={at}>{label}</span>
        ))}
      </div>
    </figure>
  );
}
