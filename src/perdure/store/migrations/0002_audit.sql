-- The audit trail only grows. Its rows go when their run does, which is what `prune` does.

-- Events that a worker logged for a workflow task which Temporal never accepted. The log has moved on without them,
-- but someone may have seen them, so they are kept.
CREATE TABLE perdure.superseded (
    run text NOT NULL,
    seq bigint NOT NULL,
    kind text NOT NULL,
    data bytea NOT NULL
);
CREATE INDEX superseded_by_run ON perdure.superseded (run);

CREATE FUNCTION perdure.keep_trail() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    callers text;
BEGIN
    IF TG_OP = 'DELETE' AND NOT EXISTS (SELECT FROM perdure.runs WHERE id = OLD.run) THEN
        RETURN OLD;
    END IF;
    GET DIAGNOSTICS callers = PG_CONTEXT;
    IF TG_TABLE_NAME <> 'events' OR strpos(callers, 'append_log(') = 0 THEN
        RAISE EXCEPTION 'perdure.% is append-only', TG_TABLE_NAME USING ERRCODE = 'restrict_violation';
    END IF;
    INSERT INTO perdure.superseded VALUES (OLD.run, OLD.seq, OLD.kind, OLD.data);
    RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
END $$;

CREATE TRIGGER keep_trail BEFORE UPDATE OR DELETE ON perdure.events
FOR EACH ROW EXECUTE FUNCTION perdure.keep_trail();
CREATE TRIGGER keep_trail BEFORE UPDATE OR DELETE ON perdure.turned_away
FOR EACH ROW EXECUTE FUNCTION perdure.keep_trail();
CREATE TRIGGER keep_trail BEFORE UPDATE OR DELETE ON perdure.superseded
FOR EACH ROW EXECUTE FUNCTION perdure.keep_trail();

-- A start stores its inputs before its run exists. Only age tells such a value from one whose start was refused.
ALTER TABLE perdure.owners ADD COLUMN since timestamptz NOT NULL DEFAULT now();

-- Lineages that were pruned lately. A fork that joined one would find no journal, and would repeat its writes.
CREATE TABLE perdure.pruned (lineage text PRIMARY KEY, at timestamptz NOT NULL DEFAULT now());

CREATE FUNCTION perdure.join_lineage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- A prune holds this lock alone from its last look at a lineage until it commits.
    PERFORM pg_advisory_xact_lock_shared(1886549358, hashtext(NEW.lineage));
    RETURN CASE WHEN NOT EXISTS (SELECT FROM perdure.pruned WHERE lineage = NEW.lineage) THEN NEW END;
END $$;

CREATE TRIGGER join_lineage BEFORE INSERT ON perdure.runs FOR EACH ROW EXECUTE FUNCTION perdure.join_lineage();
