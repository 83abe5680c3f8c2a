-- An erasure finds a user's runs and cached results by these.
ALTER TABLE perdure.runs ADD COLUMN end_user text;
CREATE INDEX runs_by_user ON perdure.runs (queue, end_user) WHERE end_user IS NOT NULL;
ALTER TABLE perdure.cache ADD COLUMN end_user text;

-- `owner` is the user, or empty. It is part of a session's name, so no query can reach another user's.
CREATE TABLE perdure.sessions (
    key text PRIMARY KEY,
    queue text NOT NULL,
    owner text NOT NULL,
    id text NOT NULL,
    flow text NOT NULL,
    -- How many messages were sent, and how many of them have had their turn.
    sent integer NOT NULL DEFAULT 0,
    handled integer NOT NULL DEFAULT 0,
    -- The summary covers the messages up to `summarized`. A new one is due once `recap_at` is past `recapped_at`.
    summary bytea NOT NULL DEFAULT '{}',
    summarized integer NOT NULL DEFAULT 0,
    recap_at integer NOT NULL DEFAULT 0,
    recapped_at integer NOT NULL DEFAULT 0,
    recap_model text,
    -- The worker that attends to it. This only saves work: every change is safe to try twice.
    holder text,
    held_until timestamptz NOT NULL DEFAULT '-infinity',
    started_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (queue, owner, id)
) WITH (fillfactor = 70);
CREATE INDEX sessions_busy ON perdure.sessions (queue) WHERE handled < sent OR recapped_at < recap_at;
CREATE INDEX sessions_by_use ON perdure.sessions (queue, updated_at DESC, id DESC);

CREATE TABLE perdure.messages (
    session text NOT NULL REFERENCES perdure.sessions ON DELETE CASCADE,
    number integer NOT NULL,
    id text NOT NULL,
    -- What was sent, which never changes, and what came of it.
    sent bytea NOT NULL,
    outcome bytea NOT NULL DEFAULT '{}',
    status text NOT NULL DEFAULT 'queued',
    -- Counts changes, so that of two who make the same one only the first succeeds.
    revision integer NOT NULL DEFAULT 0,
    run text,
    -- The length of the run's log when `outcome` was read from it.
    seen bigint NOT NULL DEFAULT 0,
    sent_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (session, number),
    UNIQUE (session, id)
);
CREATE INDEX messages_unsettled ON perdure.messages (session, number) WHERE status IN ('asking', 'waiting', 'failed');

-- What `memory` nodes keep. `writer` differs from `owner` in the scope that the whole project shares.
CREATE TABLE perdure.facts (
    queue text NOT NULL,
    owner text NOT NULL,
    scope text NOT NULL,
    -- Of the fact's key, which is in `data` with its value.
    digest uuid NOT NULL,
    data bytea NOT NULL,
    writer text NOT NULL,
    set_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (queue, owner, scope, digest)
);
CREATE INDEX facts_by_writer ON perdure.facts (queue, writer);
