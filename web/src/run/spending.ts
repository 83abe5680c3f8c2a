import type { Schemas } from "../api/client";
import { count, money, tokens } from "../design/format";

/** Usage as facts. A model without a price has an unknown cost, which is not a cost of nothing. */
export const spending = (usage: Schemas["Usage"] | null | undefined) =>
  usage && tokens(usage)
    ? {
        Tokens: `${count(usage.input_tokens)} in, ${count(usage.output_tokens)} out`,
        Cost: usage.cost == null ? "unknown" : money(usage.cost),
      }
    : {};
