import type { ComponentProps } from "react";
import type { Schemas } from "../api/client";
import { compact, count, duration, money, percent, plural, tokens } from "../design/format";
import type { Tone } from "../design/tone";
import { Chart } from "./Chart";

type Day = Schemas["DayFigure"];

const dayName = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

/** A sum that leaves calls out says so. */
export const costOf = ({ cost, unpriced_calls }: Pick<Day, "cost" | "unpriced_calls">) =>
  !unpriced_calls ? money(cost) : cost ? `≥ ${money(cost)}` : "unknown";

function Measure({
  title,
  value,
  note,
  ...chart
}: { title: string; value: string; note: string } & ComponentProps<typeof Chart>) {
  return (
    <section className="card measure" aria-label={title}>
      <h3>{title}</h3>
      <div className="row">
        <strong>{value}</strong>
        <span className="muted small clip">{note}</span>
      </div>
      <Chart {...chart} />
    </section>
  );
}

export function Measures({ figures: { total, days, running, waiting } }: { figures: Schemas["Dashboard"] }) {
  const labels = days.map(({ day }) => dayName.format(new Date(day)));
  const of = (name: string, tone: Tone, read: (day: Day) => number | null) => ({ name, tone, values: days.map(read) });
  return (
    <div className="measures">
      <Measure
        title="Runs ended"
        value={count(total.count)}
        note={`${count(running)} running, ${count(waiting)} waiting`}
        labels={labels}
        format={compact}
        series={[
          of("Completed", "accent", (day) => day.completed),
          of("Failed", "bad", (day) => day.failed),
          of("Cancelled", "neutral", (day) => day.cancelled),
        ]}
      />
      <Measure
        line
        top={1}
        title="Success"
        value={percent(total.success)}
        note={`${count(total.failed)} failed`}
        labels={labels}
        format={percent}
        series={[of("Success", "good", (day) => day.success)]}
      />
      <Measure
        line
        title="Time, p95"
        value={duration(total.p95_seconds)}
        note={`median ${duration(total.p50_seconds)}`}
        labels={labels}
        format={duration}
        series={[of("p95", "accent", (day) => day.p95_seconds), of("Median", "neutral", (day) => day.p50_seconds)]}
      />
      <Measure
        line
        top={1}
        title="Tool success"
        value={percent(total.tool_success)}
        note={`of ${plural(total.tool_calls, "call")}`}
        labels={labels}
        format={percent}
        series={[of("Tool success", "teal", (day) => day.tool_success)]}
      />
      <Measure
        title="Tokens"
        value={compact(tokens(total))}
        note={`in ${plural(total.model_calls, "model call")}`}
        labels={labels}
        format={compact}
        series={[of("In", "violet", (day) => day.input_tokens), of("Out", "teal", (day) => day.output_tokens)]}
      />
      <Measure
        title="Cost"
        value={costOf(total)}
        note={
          total.unpriced_calls
            ? `${plural(total.unpriced_calls, "call")} had no price`
            : total.count
              ? `${money(total.cost / total.count)} a run`
              : ""
        }
        labels={labels}
        format={money}
        series={[of("Cost", "accent", (day) => day.cost)]}
      />
    </div>
  );
}
