import { PenTool, Play } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import type { Schemas } from "../api/client";
import { useCan } from "../api/session";
import { Button } from "../design/Button";
import { StartDialog } from "./StartDialog";

export function FlowActions({ flow, prominent }: { flow: Schemas["FlowFile"]; prominent?: boolean }) {
  const [starting, setStarting] = useState(false);
  return (
    <>
      {useCan("edit") && (
        <Link
          className={prominent ? "button" : "button quiet"}
          href={`/canvas/${flow.file.split("/").map(encodeURIComponent).join("/")}`}
        >
          <PenTool />
          Edit
        </Link>
      )}
      <Button
        look={prominent ? "primary" : "plain"}
        icon={Play}
        needs="start"
        disabled={!!flow.problems?.length}
        onClick={() => setStarting(true)}
      >
        Run
      </Button>
      {starting && <StartDialog flow={flow} onClose={() => setStarting(false)} />}
    </>
  );
}
