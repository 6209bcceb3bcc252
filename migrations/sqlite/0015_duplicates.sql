-- Each merged duplicate keeps its fingerprint, and the search for an original must not visit them all.
-- The expression keeps that search from the index by state.
DROP INDEX memories_by_fingerprint;
CREATE INDEX memories_by_fingerprint ON memories (fingerprint, (state || '')) WHERE fingerprint IS NOT NULL;
