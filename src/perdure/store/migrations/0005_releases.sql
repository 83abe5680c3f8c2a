-- What the name of a deployed flow stands for.
CREATE TABLE perdure.releases (
    queue text NOT NULL,
    flow text NOT NULL,
    current text NOT NULL REFERENCES perdure.versions,
    -- Earlier current versions, the newest last. A rollback takes one off.
    earlier text[] NOT NULL DEFAULT '{}',
    canary text REFERENCES perdure.versions,
    percent integer NOT NULL DEFAULT 0 CHECK (percent BETWEEN 0 AND 100),
    -- The change that began the canary, which names its watcher.
    canary_change bigint,
    canary_since timestamptz,
    watch text,
    PRIMARY KEY (queue, flow)
);

CREATE TABLE perdure.release_changes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    queue text NOT NULL,
    flow text NOT NULL,
    action text NOT NULL,
    version text NOT NULL REFERENCES perdure.versions,
    replaced text,
    percent integer,
    by text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    accepted boolean NOT NULL,
    reason bytea,
    report bytea
);
CREATE INDEX release_changes_by_flow ON perdure.release_changes (queue, flow, id DESC);

-- Apart from their report, because they quote a run and must go when it does.
CREATE TABLE perdure.findings (
    change bigint NOT NULL REFERENCES perdure.release_changes,
    position integer NOT NULL,
    run text NOT NULL REFERENCES perdure.runs ON DELETE CASCADE,
    data bytea NOT NULL,
    PRIMARY KEY (change, position)
);
CREATE INDEX findings_by_run ON perdure.findings (run);
