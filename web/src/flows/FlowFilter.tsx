import { useFlows } from "../api/queries";
import { Select } from "../design/choices";

/** Chooses among the names that runs show. The chosen one is offered even when its file is gone. */
export function FlowFilter({ value = "", onChange }: { value?: string; onChange: (flow: string) => void }) {
  const names = new Set([...(useFlows().data ?? []).map(({ flow, name }) => flow ?? name), value].filter(Boolean));
  return (
    <Select
      label="Flow"
      options={[["", "All flows"], ...[...names].map((name) => [name, name] as const)]}
      value={value}
      onChange={onChange}
    />
  );
}
