import { Workflow } from "lucide-react";
import { useOpened } from "./draft";
import { More } from "./inputs";
import { Labelled, type Schema, Settings } from "./Setting";
import { TypedFields } from "./TypeField";
import { Pairs } from "./Value";

const FIRST = ["name", "description"];
const APART = [...FIRST, "inputs", "nodes", "outputs"];

/** The flow's own settings, shown while no node is selected. */
export function FlowPanel() {
  const { editing, library } = useOpened();
  const { data, problems: all } = editing.use().draft;
  const schema: Schema = library.flow;
  const problems = all.filter(({ node }) => !node.length);
  const about = (key: string) => problems.filter(({ setting }) => setting === key);
  const form = { schema, place: [], value: data, problems };
  return (
    <>
      <header>
        <div className="row">
          <span className="tile" data-tone="accent">
            <Workflow />
          </span>
          <h2>Flow</h2>
        </div>
        <p className="muted small clip">{editing.file}</p>
      </header>
      <div className="settings">
        <Settings {...form} keys={FIRST} roleOf={() => undefined} />
        <Labelled label="Inputs" hint="What a run starts with" problems={about("inputs")}>
          <TypedFields label="Input" noun="input" place={["inputs"]} value={data?.inputs} />
        </Labelled>
        <Labelled label="Outputs" hint="What a run gives back" problems={about("outputs")}>
          <Pairs label="Output" noun="output" role="template" place={["outputs"]} value={data?.outputs} />
        </Labelled>
        <More title="More settings">
          <Settings
            {...form}
            keys={Object.keys(schema.properties!).filter((key) => !APART.includes(key))}
            roleOf={(key) => (key === "on_failure" ? "template" : undefined)}
          />
        </More>
      </div>
    </>
  );
}
