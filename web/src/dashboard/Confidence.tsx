import { useState } from "react";
import type { Schemas } from "../api/client";
import { compact, percent, plural } from "../design/format";
import { Card, Section } from "../design/layout";
import { Chart } from "./Chart";

const TICKS = ["0", "0.5", "1"];

/** How sure a `classify` has been, and what each `min_confidence` would have handed off. */
export function Confidence({
  node,
  of: { count, hand_off, spread, thresholds },
}: {
  node: string;
  of: Schemas["Confidence"];
}) {
  const [at, setAt] = useState(thresholds.length >> 1);
  const least = thresholds.map(({ threshold }) => threshold.toFixed(2));
  return (
    <Card
      title={`Confidence of ${node}`}
      aside={
        <span className="muted small">
          {percent(hand_off)} of {plural(count, "answer")} were handed off
        </span>
      }
    >
      <div className="stack loose padded">
        <div className="halves">
          <Section title="Answers by confidence">
            <Chart
              ticks={TICKS}
              labels={spread.map((_, bin) => `${least[bin]} to ${least[bin + 1]}`)}
              format={compact}
              series={[{ name: "Answers", tone: "violet", values: spread }]}
              toneAt={(bin) => (bin < at ? "warn" : "violet")}
            />
          </Section>
          <Section title="Hand-off rate by threshold">
            <Chart
              top={1}
              ticks={TICKS}
              labels={least}
              format={percent}
              series={[{ name: "Handed off", tone: "neutral", values: thresholds.map((one) => one.hand_off) }]}
              toneAt={(bin) => (bin === at ? "warn" : "neutral")}
            />
          </Section>
        </div>
        <div className="row wrap threshold">
          <input
            type="range"
            aria-label={`Threshold of ${node}`}
            aria-valuetext={least[at]}
            min={0}
            max={thresholds.length - 1}
            value={at}
            onChange={({ target }) => setAt(target.valueAsNumber)}
          />
          <p>
            <code>min_confidence: {least[at]}</code> would hand off{" "}
            <span className="strong">{percent(thresholds[at]!.hand_off)}</span>
          </p>
        </div>
      </div>
    </Card>
  );
}
