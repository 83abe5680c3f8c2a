import { useQuery } from "@tanstack/react-query";
import { usePathname } from "wouter/use-browser-location";
import { api, got } from "../api/client";
import { Loaded } from "../design/states";
import "./canvas.css";
import "./forms.css";
import { Opened, openFile } from "./draft";
import { Editor } from "./Editor";
import { Files } from "./Files";

export default function CanvasPage() {
  const file = decodeURIComponent(usePathname().replace(/^\/canvas\/?/, ""));
  return file ? <Opening key={file} file={file} /> : <Files />;
}

function Opening({ file }: { file: string }) {
  const opened = useQuery({
    queryKey: ["canvas", file],
    async queryFn() {
      const [editing, library] = await Promise.all([openFile(file), got(api.GET("/api/canvas/library"))]);
      return { editing, library };
    },
    // The editor follows the file by itself, and opens it anew on each visit.
    staleTime: "static",
    gcTime: 0,
  });
  return (
    <Loaded query={opened}>
      {(value) => (
        <Opened value={value}>
          <Editor />
        </Opened>
      )}
    </Loaded>
  );
}
