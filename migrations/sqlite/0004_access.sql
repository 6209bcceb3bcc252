-- Projects, their members and their tokens, and what they publish. The instance's own scope is the project ''.

CREATE TABLE projects (
    project TEXT PRIMARY KEY,
    tier TEXT NOT NULL,
    -- A JSON list of the tools and model routes that it may use.
    enabled TEXT NOT NULL,
    suspended INTEGER NOT NULL,
    created_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE members (
    project TEXT NOT NULL,
    did TEXT NOT NULL,
    name TEXT NOT NULL,
    role TEXT NOT NULL CHECK (role <> 'system'),
    -- Null where they follow the project's.
    own_tier TEXT,
    issuer TEXT NOT NULL,
    PRIMARY KEY (project, did)
) STRICT, WITHOUT ROWID;

-- Revoked tokens are kept, since they show who could have acted as whom.
CREATE TABLE tokens (
    project TEXT NOT NULL,
    id TEXT NOT NULL,
    hash BLOB NOT NULL UNIQUE,
    actor TEXT NOT NULL,
    issuer TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    revoked_at INTEGER,
    PRIMARY KEY (project, id)
) STRICT, WITHOUT ROWID;

CREATE INDEX tokens_by_actor ON tokens (project, actor);

-- Every version of a prompt or an agent. An agent's component is in `components`.
CREATE TABLE entries (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    version TEXT NOT NULL,
    digest BLOB NOT NULL,
    -- JSON: a prompt's text, or what an agent is and does.
    about TEXT NOT NULL,
    publisher TEXT NOT NULL,
    published_at INTEGER NOT NULL,
    UNIQUE (project, kind, key, version)
) STRICT;

CREATE TRIGGER entries_are_append_only BEFORE UPDATE ON entries
BEGIN SELECT RAISE(ABORT, 'published versions do not change'); END;

CREATE TABLE active_entries (
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    entry TEXT NOT NULL UNIQUE,
    PRIMARY KEY (project, kind, key)
) STRICT, WITHOUT ROWID;

-- What an agent is found by: each `tag`, `task` and `import`, and each `pin` on a prompt's version.
CREATE TABLE entry_labels (
    project TEXT NOT NULL,
    entry TEXT NOT NULL,
    label TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (entry, label, value)
) STRICT, WITHOUT ROWID;

CREATE INDEX entry_pins ON entry_labels (value) WHERE label = 'pin';
