-- Nothing here needs pgvector. A base's passages and postings get tables of their own with its first document.
CREATE TABLE perdure.bases (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    queue text NOT NULL,
    name text NOT NULL,
    -- As the user named it, and the model that this name meant then.
    model text NOT NULL,
    model_id text NOT NULL,
    dimensions integer,
    -- Terms are found by equality, so they keep the encryption key that the base began with.
    key_id text,
    -- For each language that the model was tried in, whether it understood.
    understands jsonb NOT NULL DEFAULT '{}',
    -- The cosine that the model gives to texts with nothing in common.
    unrelated real NOT NULL DEFAULT 0,
    languages text[] NOT NULL DEFAULT '{}',
    passages integer NOT NULL DEFAULT 0,
    words bigint NOT NULL DEFAULT 0,
    next_passage integer NOT NULL DEFAULT 0,
    UNIQUE (queue, name)
);

-- A document's passages are numbered in a row, from `first`.
CREATE TABLE perdure.documents (
    base integer NOT NULL REFERENCES perdure.bases ON DELETE CASCADE,
    source text NOT NULL,
    digest text NOT NULL,
    from_file boolean NOT NULL,
    metadata jsonb NOT NULL,
    first integer NOT NULL,
    passages integer NOT NULL,
    words integer NOT NULL,
    -- One a line, to find its postings again.
    terms bytea NOT NULL,
    added_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (base, source)
) WITH (toast_tuple_target = 256);
CREATE INDEX documents_by_metadata ON perdure.documents USING gin (metadata jsonb_path_ops) WITH (fastupdate = off);

-- The newest bytes of a source, from when a client reads them until a worker has indexed them.
CREATE TABLE perdure.uploads (
    base integer NOT NULL REFERENCES perdure.bases ON DELETE CASCADE,
    source text NOT NULL,
    digest text NOT NULL,
    from_file boolean NOT NULL,
    metadata jsonb NOT NULL,
    form text NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (base, source)
);
