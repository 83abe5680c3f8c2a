-- Whatever users, models or tools wrote is bytea, because text and jsonb refuse a NUL.

CREATE TABLE perdure.versions (
    version text PRIMARY KEY,
    flow text NOT NULL,
    program bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE perdure.runs (
    id text PRIMARY KEY,
    queue text NOT NULL,
    flow text NOT NULL,
    version text NOT NULL,
    lineage text NOT NULL,
    attempt integer NOT NULL DEFAULT 1,
    -- Tells a repeated start from another run that wants the same id.
    start_digest text NOT NULL,
    status text NOT NULL DEFAULT 'running',
    origin bytea NOT NULL,
    summary bytea NOT NULL DEFAULT '{}',
    seq bigint NOT NULL DEFAULT 0,
    -- Of the newest batch in the log. Its first element is the attempt that wrote it.
    fence bigint[] NOT NULL DEFAULT '{0}',
    started_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 80);
CREATE INDEX runs_by_start ON perdure.runs (queue, started_at DESC, id DESC);
CREATE INDEX runs_by_flow ON perdure.runs (queue, flow, started_at DESC, id DESC);
CREATE INDEX runs_by_status ON perdure.runs (queue, status, started_at DESC, id DESC);
CREATE INDEX runs_by_lineage ON perdure.runs (lineage);

CREATE TABLE perdure.events (
    run text NOT NULL,
    seq bigint NOT NULL,
    kind text NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (run, seq)
);

-- Decisions that never reached their run, because it was over.
CREATE TABLE perdure.turned_away (
    run text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    data bytea NOT NULL
);
CREATE INDEX turned_away_by_run ON perdure.turned_away (run);

-- A projection of the log's request events.
CREATE TABLE perdure.requests (
    run text NOT NULL,
    id text NOT NULL,
    queue text NOT NULL,
    opened_seq bigint NOT NULL,
    closed_seq bigint,
    outcome text,
    opened_at timestamptz NOT NULL DEFAULT now(),
    state bytea NOT NULL,
    PRIMARY KEY (run, opened_seq)
);
CREATE INDEX requests_open ON perdure.requests (queue, opened_at, run, opened_seq) WHERE closed_seq IS NULL;

-- Large values by content hash. A run owns them through its lineage, which its forks share.
CREATE TABLE perdure.blobs (key uuid PRIMARY KEY, data bytea NOT NULL);
CREATE TABLE perdure.owners (
    lineage text NOT NULL,
    key uuid NOT NULL REFERENCES perdure.blobs,
    PRIMARY KEY (lineage, key)
);
CREATE INDEX owners_by_key ON perdure.owners (key);

CREATE TABLE perdure.journal (
    lineage text NOT NULL,
    key uuid NOT NULL,
    call text NOT NULL,
    -- Set on writes: the same for every request that one step has made.
    slot uuid,
    -- Set on writes: the same for every step that has made this request.
    deed uuid,
    -- The last try that reused this write, as attempt/run.
    reused_by text,
    state text NOT NULL CHECK (state IN ('started', 'failed', 'done', 'undone')),
    -- Of the attempt that holds the claim.
    token bigint NOT NULL,
    run text NOT NULL,
    attempt integer NOT NULL,
    generation integer NOT NULL DEFAULT 0,
    starts integer NOT NULL DEFAULT 1,
    failures integer NOT NULL DEFAULT 0,
    lost integer NOT NULL DEFAULT 0,
    -- Some attempt at this write ended without a known outcome.
    unsure boolean NOT NULL DEFAULT false,
    outcome bytea,
    PRIMARY KEY (lineage, key)
);
CREATE INDEX journal_writes ON perdure.journal (slot) WHERE slot IS NOT NULL;
CREATE INDEX journal_deeds ON perdure.journal (deed, attempt, run) WHERE deed IS NOT NULL;

-- Verdicts, events and deadlines that a retry or a fork takes over. A projection of the log.
CREATE TABLE perdure.memories (
    lineage text NOT NULL,
    key uuid NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (lineage, key)
);

CREATE TABLE perdure.cache (
    key uuid PRIMARY KEY,
    data bytea NOT NULL,
    stored_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL
);

-- What follows is cheap to lose, so it is not logged.

CREATE UNLOGGED TABLE perdure.progress (
    id bigint GENERATED ALWAYS AS IDENTITY,
    run text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    data bytea NOT NULL,
    -- Streamed text is swept. The error of a failed attempt stays with its run.
    kept boolean NOT NULL,
    PRIMARY KEY (run, id)
);
CREATE INDEX progress_to_sweep ON perdure.progress (at) WHERE NOT kept;

CREATE UNLOGGED TABLE perdure.rates (name text PRIMARY KEY, free_at timestamptz NOT NULL);

CREATE UNLOGGED TABLE perdure.leases (
    name text NOT NULL,
    seat integer NOT NULL,
    holder bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (name, seat)
);

-- Appends a batch, and gives the log's length before it; null if the batch is stale or would leave a gap.
-- A workflow task that never committed may have logged events. The task that replaces it has a higher fence and
-- overwrites them, so the log ends up agreeing with Temporal's history.
CREATE FUNCTION perdure.append_log(
    run_id text, run_lineage text, new_fence bigint[], new_status text, new_summary bytea, first_seq bigint,
    kinds text[], bodies bytea[], request_ids text[], outcomes text[], details bytea[], memory_keys uuid[], durable boolean
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    known perdure.runs;
    last_seq bigint := first_seq + cardinality(kinds) - 1;
BEGIN
    IF NOT durable THEN
        PERFORM set_config('synchronous_commit', 'off', true);
    END IF;
    SELECT * INTO known FROM perdure.runs WHERE id = run_id FOR UPDATE;
    IF NOT FOUND OR known.lineage <> run_lineage OR known.fence > new_fence OR known.attempt > new_fence[1]
        OR (NOT durable AND first_seq > known.seq + 1) THEN
        RETURN NULL;
    END IF;
    UPDATE perdure.runs SET fence = new_fence, status = new_status, summary = new_summary, seq = last_seq,
        updated_at = now() WHERE id = run_id;
    IF known.seq > last_seq THEN
        DELETE FROM perdure.events WHERE run = run_id AND seq > last_seq;
    END IF;
    INSERT INTO perdure.events AS old
    SELECT run_id, first_seq + n - 1, kind, body FROM unnest(kinds, bodies) WITH ORDINALITY AS e (kind, body, n)
    ON CONFLICT (run, seq) DO UPDATE SET kind = excluded.kind, data = excluded.data WHERE old.data <> excluded.data;
    IF known.seq >= first_seq THEN
        DELETE FROM perdure.requests WHERE run = run_id AND opened_seq >= first_seq;
        UPDATE perdure.requests SET closed_seq = NULL, outcome = NULL WHERE run = run_id AND closed_seq >= first_seq;
    END IF;
    FOR n IN 1 .. cardinality(kinds) LOOP
        CASE kinds[n]
        WHEN 'request_opened' THEN
            INSERT INTO perdure.requests (run, id, queue, opened_seq, state)
            VALUES (run_id, request_ids[n], known.queue, first_seq + n - 1, details[n]);
        WHEN 'request_changed' THEN
            UPDATE perdure.requests SET state = details[n]
            WHERE run = run_id AND id = request_ids[n] AND closed_seq IS NULL;
        WHEN 'request_closed' THEN
            UPDATE perdure.requests SET closed_seq = first_seq + n - 1, outcome = outcomes[n]
            WHERE run = run_id AND id = request_ids[n] AND closed_seq IS NULL;
        WHEN 'remember' THEN
            INSERT INTO perdure.memories VALUES (run_lineage, memory_keys[n], details[n])
            ON CONFLICT (lineage, key) DO UPDATE SET data = excluded.data;
        ELSE NULL;
        END CASE;
    END LOOP;
    PERFORM pg_notify('perdure', run_id);
    IF new_status <> 'running' THEN
        PERFORM pg_notify('perdure', 'rests ' || run_id);
    END IF;
    RETURN known.seq;
END $$;
