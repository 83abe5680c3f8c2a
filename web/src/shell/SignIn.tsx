import { useState } from "react";
import { Button } from "../design/Button";
import { Field } from "../design/layout";
import { Notice } from "../design/states";
import { Brand } from "./Shell";

interface Props {
  error: Error | null;
  onSubmit: (key: string) => void;
}

export function SignIn({ error, onSubmit }: Props) {
  const [key, setKey] = useState("");
  return (
    <main className="sign-in">
      <title>Sign in · Perdure</title>
      <form
        className="card stack loose"
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit(key.split("#key=").at(-1)!);
        }}
      >
        <Brand />
        <div className="stack tight">
          <h1>Sign in</h1>
          <p className="muted">
            Open the link that <code>perdure up</code> printed, or paste a token from <code>perdure token</code>.
          </p>
        </div>
        <Field label="Token">
          {(id) => (
            <input
              id={id}
              className="input"
              type="password"
              required
              autoFocus
              autoComplete="current-password"
              placeholder="perdure_token_…"
              value={key}
              onChange={({ target }) => setKey(target.value)}
            />
          )}
        </Field>
        {error && <Notice tone="bad">{error.message}</Notice>}
        <Button type="submit" look="primary">
          Sign in
        </Button>
      </form>
    </main>
  );
}
