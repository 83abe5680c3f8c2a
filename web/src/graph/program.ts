import type { Schemas } from "../api/client";

interface Written {
  nodes?: Record<string, Written>;
  flow?: string;
}

interface Program {
  root: string;
  flows: Record<string, Written>;
  links: Record<string, Record<string, string>>;
}

/** A drawn node's settings as they are written, and the `place` by which a diff names it. It may be in a sub-flow. */
export function locate(version: Schemas["FlowVersion"], path: string) {
  const { root, flows, links } = version.program as unknown as Program;
  let [key, settings, place] = [root, flows[root], ""];
  for (const name of path.split(".")) {
    if (settings?.flow) {
      key = links[key]![settings.flow]!;
      [settings, place] = [flows[key], `flow ${key}.`];
    }
    [settings, place] = [settings?.nodes?.[name], `${place}nodes.${name}.`];
  }
  return { settings, place };
}
