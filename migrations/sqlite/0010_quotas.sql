-- The latest calls under each rate limit that covers all of an agent's runs.
CREATE TABLE rate_calls (
    project TEXT NOT NULL,
    -- A digest of the agent's id, the limit and the imports that it covers.
    lane BLOB NOT NULL,
    number INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (project, lane, number)
) STRICT, WITHOUT ROWID;

CREATE INDEX rate_calls_by_age ON rate_calls (project, expires_at);

-- Roughly what the project's records, memories and published versions take.
ALTER TABLE projects ADD COLUMN stored_bytes INTEGER NOT NULL DEFAULT 0;

UPDATE projects SET stored_bytes =
    (SELECT coalesce(sum(80 + length(thread) + length(actor) + length(kind) + octet_length(body) + length(parts)), 0)
     FROM all_threads JOIN records ON thread = all_threads.id WHERE all_threads.project = projects.project)
    + (SELECT coalesce(sum(256 + octet_length(text) + coalesce(octet_length(value), 0)), 0)
       FROM memories WHERE memories.project = projects.project)
    + (SELECT coalesce(sum(octet_length(about)), 0) FROM entries WHERE entries.project = projects.project)
    + (SELECT coalesce(sum(length(bytes)), 0) FROM components WHERE components.project = projects.project);
