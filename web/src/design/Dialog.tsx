import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { Button } from "./Button";
import { Notice } from "./states";

interface Props {
  title: string;
  /** The words on the button that submits. */
  verb: string;
  danger?: boolean;
  /** The dialog closes when this succeeds, and shows the error when it fails. */
  onSubmit: () => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}

/** A modal form, open for as long as it is rendered. */
export function Dialog({ title, verb, danger, onSubmit, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const close = () => dialog.current?.close();
  const submit = useMutation({ mutationFn: onSubmit, onSuccess: close });
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} className="dialog" aria-labelledby={id} onClose={onClose}>
      <form
        className="stack loose"
        onSubmit={(event) => {
          event.preventDefault();
          submit.mutate();
        }}
      >
        <h2 id={id}>{title}</h2>
        <div className="stack">{children}</div>
        {submit.error && <Notice tone="bad">{submit.error.message}</Notice>}
        <footer className="row">
          <Button onClick={close}>Close</Button>
          <Button type="submit" look={danger ? "danger" : "primary"} busy={submit.isPending}>
            {verb}
          </Button>
        </footer>
      </form>
    </dialog>
  );
}
