-- Tokens, the sign-in links made from them, and the cookies made from either. Only a hash of each secret is kept.
CREATE TABLE perdure.credentials (
    hash text PRIMARY KEY,
    queue text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('token', 'link', 'cookie')),
    name text NOT NULL,
    -- The name as approvals compare it.
    person text NOT NULL,
    roles text[] NOT NULL,
    parent text REFERENCES perdure.credentials ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    -- Nothing that is made from it lasts longer.
    ceiling timestamptz
);
CREATE UNIQUE INDEX one_token_a_person ON perdure.credentials (queue, person) WHERE kind = 'token';
CREATE INDEX credentials_by_parent ON perdure.credentials (parent);

-- The try and the status at which the figures last took the run in. A log's length would do as well, but an index
-- on that would slow every append.
ALTER TABLE perdure.runs ADD COLUMN counted text NOT NULL DEFAULT '';
CREATE INDEX runs_uncounted ON perdure.runs (queue, started_at)
WHERE status <> 'running' AND counted <> attempt::text || status;

-- How much of each run's log the figures hold, and what its end added to them, which a retry takes back.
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
CREATE INDEX feedback_by_time ON perdure.feedback (queue, at) INCLUDE (flow, version, rating);
CREATE INDEX feedback_by_flow ON perdure.feedback (queue, flow, id DESC);

-- A question that a flow put to an OpenAI client, by a hash of the conversation that the answer will come with.
CREATE TABLE perdure.questions (
    run text NOT NULL REFERENCES perdure.runs ON DELETE CASCADE,
    conversation text NOT NULL,
    -- The key of the request that answered it.
    answer text,
    PRIMARY KEY (run, conversation)
);
CREATE INDEX questions_by_conversation ON perdure.questions (conversation);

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
CREATE INDEX incidents_newest ON perdure.incidents (queue, id DESC);
CREATE INDEX incidents_by_rule ON perdure.incidents (queue, rule, closed_at);

-- One for each tier that an incident reaches. A run makes its call, and `started` says that this run exists.
CREATE TABLE perdure.notices (
    incident bigint NOT NULL REFERENCES perdure.incidents,
    tier integer NOT NULL,
    run text NOT NULL DEFAULT 'alert-' || gen_random_uuid(),
    data bytea NOT NULL,
    started boolean NOT NULL DEFAULT false,
    PRIMARY KEY (incident, tier)
);
CREATE INDEX notices_due ON perdure.notices (incident) WHERE NOT started;
