import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, ApiError, got, queries, type Schemas } from "../api/client";
import { Badge } from "../design/Badge";
import { Button } from "../design/Button";
import { Data } from "../design/Data";
import { Card, Field, Section } from "../design/layout";
import { blank, type Schema, SchemaForm } from "../design/SchemaForm";
import { Notice } from "../design/states";
import { complain, toast } from "../design/toast";
import { edits, isObject } from "../design/values";
import { Arguments, Effects } from "./context";
import { CHOICES, KINDS, type Request } from "./kinds";

type Choice = Schemas["Decision"]["decision"];
type Edits = Record<string, unknown> | undefined;

const TYPING_MS = 250;
const CLOSED = ["not_open", "late"];
const NEGATIVE = ["rejected", "fail", "stop"];

/** The calls as they would be made with the edits. */
function Foreseen({ request: { run, id, revision, effects }, edited }: { request: Request; edited: Edits }) {
  const [data, setData] = useState(edited);
  const written = JSON.stringify(edited);
  useEffect(() => {
    const timer = setTimeout(() => setData(edited), TYPING_MS);
    return () => clearTimeout(timer);
  }, [written]);
  const preview = useQuery({
    queryKey: ["preview", run, id, revision, data],
    queryFn: () =>
      data === undefined
        ? effects
        : got(api.POST("/api/runs/{run}/preview", { params: { path: { run } }, body: { request: id, data } })),
    placeholderData: keepPreviousData,
  });
  if (edited === undefined) return <Effects effects={effects} />;
  const behind = preview.isPlaceholderData || written !== JSON.stringify(data);
  return (
    <Effects
      effects={preview.data ?? effects}
      aside={behind ? "Updating…" : preview.data ? "With your edits" : "Without your edits"}
    />
  );
}

function Form({ request, stale, onEdited }: { request: Request; stale: boolean; onEdited: () => void }) {
  const { run, id, revision, kind, data, choices } = request;
  const schema = request.accepts as Schema | null;
  const editable = kind === "approval" && !!schema && isObject(data) && Object.keys(data).length > 0;
  const [value, setValue] = useState(() => (editable ? data : blank(schema ?? {})));
  const [comment, setComment] = useState("");
  const edited = editable ? (edits(data, value) as Edits) : undefined;
  const { data: shown, form } = KINDS[kind];

  const decide = useMutation({
    async mutationFn(decision: Choice) {
      const given = decision !== choices[0] ? undefined : form ? value : edited;
      const body = { request: id, decision, revision, comment: comment || undefined, data: given };
      const receipt = await got(api.POST("/api/runs/{run}/decisions", { params: { path: { run } }, body }));
      if (receipt.status === "refused")
        throw new ApiError(409, receipt.code ?? "", receipt.reason ?? "It was refused.");
      if (receipt.status === "counted" && edited !== undefined) onEdited();
      if (receipt.status === "queued") toast("Stored. It will be judged when a worker is running.", "warn");
      else toast("Your decision counted.");
    },
    // The form is about to go, and would take its error with it.
    onError: (error) => error instanceof ApiError && CLOSED.includes(error.code) && complain(error),
    onSettled: () => Promise.all([["inbox"], ["run", run]].map((queryKey) => queries.invalidateQueries({ queryKey }))),
  });

  // The server lets a run's starter answer its questions, and knows who that is.
  const needs = kind === "approval" ? "approve" : kind === "ask" || kind === "confirm" ? "view" : "admin";
  const empty = data == null || (isObject(data) && !Object.keys(data).length);
  return (
    <>
      {request.effects.length > 0 && <Foreseen request={request} edited={edited} />}
      <Card title="Your decision" aside={edited !== undefined && <Badge tone="violet">Edited</Badge>}>
        <form className="stack padded" onSubmit={(event) => event.preventDefault()}>
          {!editable && !empty && (
            <Section title={shown}>{isObject(data) ? <Arguments of={data} /> : <Data value={data} />}</Section>
          )}
          {(editable || form) && (
            <SchemaForm label={form ?? shown} schema={schema ?? {}} value={value} onChange={setValue} />
          )}
          {kind !== "ask" && (
            <Field label="Comment">
              {(id) => (
                <textarea
                  id={id}
                  className="input"
                  rows={1}
                  dir="auto"
                  placeholder="Optional. It goes in the audit trail."
                  value={comment}
                  onChange={({ target }) => setComment(target.value)}
                />
              )}
            </Field>
          )}
          {decide.error && <Notice tone="bad">{decide.error.message}</Notice>}
          <div className="row wrap choices">
            {(choices as Choice[]).map((choice, at) => (
              // No button submits: Enter in a field must not approve.
              <Button
                key={choice}
                look={at === 0 ? "primary" : NEGATIVE.includes(choice) ? "danger" : "plain"}
                needs={needs}
                busy={decide.isPending && decide.variables === choice}
                disabled={stale || decide.isPending}
                onClick={({ currentTarget }) =>
                  (at > 0 || currentTarget.form!.reportValidity()) && decide.mutate(choice)
                }
              >
                {CHOICES[choice]}
                {at === 0 && edited !== undefined && " with edits"}
              </Button>
            ))}
          </div>
        </form>
      </Card>
    </>
  );
}

/** The data never changes under the reader's hand: after an edit by someone else, they must ask to see it. */
export function Decide({ request }: { request: Request }) {
  const [seen, setSeen] = useState(request);
  const [own, setOwn] = useState<number>();
  const stale = seen.revision !== request.revision;
  if (stale && request.revision === own) setSeen(request);
  return (
    <>
      {stale && (
        <Notice tone="warn" action={<Button onClick={() => setSeen(request)}>Show it</Button>}>
          The data has been edited since you opened this.
        </Notice>
      )}
      <Form key={seen.revision} request={seen} stale={stale} onEdited={() => setOwn(seen.revision + 1)} />
    </>
  );
}
