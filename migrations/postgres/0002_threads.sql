-- Threads that are not runs. Their records are in `records`, and each is in the signed log.
CREATE TABLE threads (
    id         TEXT COLLATE "C" PRIMARY KEY,
    project    TEXT COLLATE "C" NOT NULL,
    kind       TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE INDEX threads_by_kind ON threads (project, kind, id);

CREATE TRIGGER threads_are_append_only BEFORE UPDATE ON threads EXECUTE FUNCTION refuse('threads are append-only');
CREATE TRIGGER threads_are_kept BEFORE DELETE OR TRUNCATE ON threads EXECUTE FUNCTION refuse('threads are append-only');

CREATE VIEW all_threads AS SELECT id, project FROM runs UNION ALL SELECT id, project FROM threads;
