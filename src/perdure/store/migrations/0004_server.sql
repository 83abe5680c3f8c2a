-- Tokens, the sign-in links made from them, and the cookies made from either. Only a hash of each secret is kept.
CREATE TABLE perdure.credentials (
    hash bytea PRIMARY KEY,
    queue text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('token', 'link', 'cookie')),
    name text NOT NULL,
    -- The name as approvals compare it.
    person text NOT NULL,
    roles text[] NOT NULL,
    parent bytea REFERENCES perdure.credentials ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    -- Nothing that is made from it lasts longer.
    ceiling timestamptz
);
CREATE UNIQUE INDEX one_token_a_person ON perdure.credentials (queue, person) WHERE kind = 'token';
CREATE INDEX credentials_by_parent ON perdure.credentials (parent);

-- The try of the run that the figures hold.
ALTER TABLE perdure.runs ADD COLUMN counted integer NOT NULL DEFAULT 0;
CREATE INDEX runs_uncounted ON perdure.runs (queue, started_at)
WHERE counted < attempt AND status NOT IN ('running', 'waiting');

-- What each finished run added to the figures, so that a retry can take it back.
CREATE TABLE perdure.tallies (
    run text PRIMARY KEY REFERENCES perdure.runs ON DELETE CASCADE,
    queue text NOT NULL,
    flow text NOT NULL,
    version text NOT NULL,
    status text NOT NULL,
    is_fork boolean NOT NULL,
    ended_at timestamptz NOT NULL,
    seq bigint NOT NULL,
    counts bytea NOT NULL
);
CREATE INDEX tallies_by_end ON perdure.tallies (queue, flow, ended_at) INCLUDE (status, is_fork);

-- Sums by the day on which runs started. The node is empty for whole runs. They outlast a prune.
CREATE TABLE perdure.figures (
    queue text NOT NULL,
    flow text NOT NULL,
    day date NOT NULL,
    version text NOT NULL,
    node text NOT NULL,
    counts bytea NOT NULL,
    PRIMARY KEY (queue, flow, day, version, node)
);
CREATE INDEX figures_of_runs ON perdure.figures (queue, day) WHERE node = '';

CREATE TABLE perdure.feedback (
    id bigint GENERATED ALWAYS AS IDENTITY,
    run text NOT NULL REFERENCES perdure.runs ON DELETE CASCADE,
    queue text NOT NULL,
    flow text NOT NULL,
    version text NOT NULL,
    author text NOT NULL,
    -- The user whom the author speaks for, or empty.
    speaker text NOT NULL,
    rating text NOT NULL CHECK (rating IN ('up', 'down')),
    comment bytea NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run, author, speaker)
);
CREATE INDEX feedback_newest ON perdure.feedback (queue, id DESC);
CREATE INDEX feedback_by_flow ON perdure.feedback (queue, flow, id DESC);

CREATE TABLE perdure.incidents (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    queue text NOT NULL,
    rule text NOT NULL,
    flow text NOT NULL,
    -- The highest tier reached, from 1, and the window's figures when it was.
    tier integer NOT NULL,
    runs integer NOT NULL,
    failed integer NOT NULL,
    fallback text,
    opened_at timestamptz NOT NULL DEFAULT now(),
    last_bad_at timestamptz NOT NULL DEFAULT now(),
    closed_at timestamptz,
    closed_by text
);
CREATE UNIQUE INDEX one_open_incident ON perdure.incidents (queue, rule) WHERE closed_at IS NULL;
CREATE INDEX incidents_by_rule ON perdure.incidents (queue, rule, closed_at);

-- One call for each tier that an incident reaches. `due_at` is empty once nothing more will be tried.
CREATE TABLE perdure.notices (
    incident bigint NOT NULL REFERENCES perdure.incidents,
    tier integer NOT NULL,
    key uuid NOT NULL DEFAULT gen_random_uuid(),
    data bytea NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    due_at timestamptz DEFAULT now(),
    sent_at timestamptz,
    error text,
    PRIMARY KEY (incident, tier)
);
CREATE INDEX notices_due ON perdure.notices (due_at) WHERE due_at IS NOT NULL;
