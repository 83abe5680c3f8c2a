import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { api, got, queries, type Schemas } from "../api/client";
import { useCan } from "../api/session";
import { Segments } from "../design/choices";
import { Dialog } from "../design/Dialog";
import { shortVersion } from "../design/format";
import { Field } from "../design/layout";
import { toast } from "../design/toast";
import { Hash } from "./parts";
import { Report } from "./Report";
import { ACTIONS, type Change, type Release, releasePath } from "./words";

interface Props {
  release: Release;
  onClose: () => void;
}

async function changed(answer: Promise<{ data?: Change }>) {
  const change = await got(answer);
  await queries.invalidateQueries({ queryKey: ["releases"] });
  if (change.action === "refused") return change;
  const unjudged = change.report?.verdict === "unjudged";
  toast(
    `${ACTIONS[change.action]} ${shortVersion(change.version)}.${unjudged ? " The gate could not judge it." : ""}`,
    unjudged ? "warn" : "good",
  );
  return change;
}

function Share({ value, onChange }: { value: number; onChange: (share: number) => void }) {
  return (
    <Field label="Share of new runs, in percent">
      {(id) => (
        <input
          id={id}
          className="input"
          type="number"
          required
          min={1}
          max={99}
          defaultValue={value}
          onChange={({ target }) => onChange(target.valueAsNumber)}
        />
      )}
    </Field>
  );
}

function Reason({ required, onChange }: { required?: boolean; onChange: (reason: string) => void }) {
  return (
    <Field label="Reason">
      {(id) => (
        <input
          id={id}
          className="input"
          required={required}
          maxLength={500}
          placeholder="It goes in the history."
          onChange={({ target }) => onChange(target.value)}
        />
      )}
    </Field>
  );
}

export function DeployDialog({
  flow,
  first,
  onClose,
}: {
  flow: Schemas["FlowFile"];
  first: boolean;
  onClose: () => void;
}) {
  const [to, setTo] = useState<"all" | "canary">("all");
  const [share, setShare] = useState(10);
  const [refusal, setRefusal] = useState<Schemas["GateReport"] | null>();
  const [accept, setAccept] = useState(false);
  const [reason, setReason] = useState<string>();
  const admin = useCan("admin");
  async function deploy() {
    const body = { canary: to === "canary" ? share : undefined, accept, reason: accept ? reason : undefined };
    const change = await changed(api.POST("/api/flows/{name}/deploy", { params: { path: { name: flow.name } }, body }));
    if (change.action !== "refused") return navigate(releasePath(change.flow));
    setRefusal(change.report);
    throw new Error("The gate refused it, so nothing was deployed.");
  }
  return (
    <Dialog
      title={`Deploy ${flow.file}`}
      verb={accept ? "Deploy anyway" : "Check and deploy"}
      danger={accept}
      onSubmit={deploy}
      onClose={onClose}
    >
      <p className="muted">
        The gate runs its cases and replays recent runs on it first. Runs under way finish on the version that they
        began with.
      </p>
      {!first && (
        <div>
          <Segments
            label="To"
            options={[
              ["all", "To all new runs"],
              ["canary", "As a canary"],
            ]}
            value={to}
            onChange={setTo}
          />
        </div>
      )}
      {to === "canary" && <Share value={share} onChange={setShare} />}
      {refusal && (
        <>
          <Report report={refusal} />
          <label className="row">
            <input
              type="checkbox"
              disabled={!admin}
              checked={accept}
              onChange={({ target }) => setAccept(target.checked)}
            />
            {admin ? "I accept these differences" : "Only an admin can accept these differences"}
          </label>
          {accept && <Reason required onChange={setReason} />}
        </>
      )}
    </Dialog>
  );
}

export function PromoteDialog({ release: { flow: name, canary }, onClose }: Props) {
  const promote = () => changed(api.POST("/api/releases/{name}/promote", { params: { path: { name } } }));
  return (
    <Dialog title="Promote the canary?" verb="Promote it" onSubmit={promote} onClose={onClose}>
      <p className="muted">
        All new runs of {name} will take {canary && <Hash of={canary.version} />}.
        {canary?.verdict === "too_few" && " It has had too few runs to be judged."}
      </p>
    </Dialog>
  );
}

export function ShareDialog({ release: { flow: name, canary }, onClose }: Props) {
  const [percent, setPercent] = useState(canary?.percent ?? 10);
  const widen = () =>
    changed(api.POST("/api/releases/{name}/widen", { params: { path: { name } }, body: { percent } }));
  return (
    <Dialog title="The canary's share" verb="Set the share" onSubmit={widen} onClose={onClose}>
      <Share value={percent} onChange={setPercent} />
    </Dialog>
  );
}

/** The version is always named, so that a page which is out of date can't go back further than it says. */
export function RollbackDialog({ release: { flow: name, current }, to, onClose }: Props & { to: string }) {
  const [reason, setReason] = useState<string>();
  const rollBack = () =>
    changed(
      api.POST("/api/releases/{name}/rollback", {
        params: { path: { name } },
        body: { to, reason: reason || undefined },
      }),
    );
  return (
    <Dialog
      danger
      title={to === current ? "Roll the canary back?" : `Roll ${name} back?`}
      verb="Roll it back"
      onSubmit={rollBack}
      onClose={onClose}
    >
      <p className="muted">
        All new runs will take <Hash of={to} />. Runs under way finish on the version that they began with.
      </p>
      <Reason onChange={setReason} />
    </Dialog>
  );
}
