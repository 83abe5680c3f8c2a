import { useMutation } from "@tanstack/react-query";
import { Ban, Download, FlaskConical, GitFork, Pause, Play, RotateCw } from "lucide-react";
import { useState } from "react";
import { api, queries, type Schemas } from "../api/client";
import { Button } from "../design/Button";
import { complain } from "../design/toast";
import { isOpen } from "../runs/status";
import { CancelDialog, CaseDialog } from "./dialogs";
import { ForkDialog } from "./ForkDialog";

export function RunActions({ run }: { run: Schemas["RunDetail"] }) {
  const [dialog, setDialog] = useState<"cancel" | "case" | "fork">();
  const close = () => setDialog(undefined);
  const { mutate: steer, isPending } = useMutation({
    mutationFn: (verb: "pause" | "resume" | "retry") =>
      api.POST(`/api/runs/{run}/${verb}`, { params: { path: { run: run.id } } }),
    onError: complain,
    onSettled: () => queries.invalidateQueries({ queryKey: ["run", run.id] }),
  });
  const steering = { needs: "start", busy: isPending } as const;
  return (
    <>
      <a className="button quiet wide-only" href={`/api/runs/${encodeURIComponent(run.id)}/export`} download>
        <Download />
        Export
      </a>
      {!isOpen(run) && (
        <Button look="quiet" icon={FlaskConical} needs="edit" onClick={() => setDialog("case")}>
          Save as case
        </Button>
      )}
      <Button icon={GitFork} needs="edit" onClick={() => setDialog("fork")}>
        Fork
      </Button>
      {isOpen(run) ? (
        <>
          {run.paused ? (
            <Button look="primary" icon={Play} {...steering} onClick={() => steer("resume")}>
              Resume
            </Button>
          ) : (
            <Button icon={Pause} {...steering} onClick={() => steer("pause")}>
              Pause
            </Button>
          )}
          <Button look="danger" icon={Ban} needs="start" onClick={() => setDialog("cancel")}>
            Cancel
          </Button>
        </>
      ) : (
        (run.status !== "completed" || run.warnings.length > 0) && (
          <Button look="primary" icon={RotateCw} {...steering} onClick={() => steer("retry")}>
            Retry
          </Button>
        )
      )}
      {dialog === "cancel" && <CancelDialog run={run.id} onClose={close} />}
      {dialog === "case" && <CaseDialog run={run.id} onClose={close} />}
      {dialog === "fork" && <ForkDialog run={run} change={{ kind: "inputs" }} onClose={close} />}
    </>
  );
}
