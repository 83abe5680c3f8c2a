-- Each key that has encrypted anything here or in Temporal. The id is a hash, and tells nothing of the key.
CREATE TABLE perdure.keys (id text PRIMARY KEY, since timestamptz NOT NULL DEFAULT now());
