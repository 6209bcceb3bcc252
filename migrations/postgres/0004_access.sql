-- Projects, their members and their tokens, and what they publish. The instance's own scope is the project ''.

CREATE TABLE projects (
    project TEXT COLLATE "C" PRIMARY KEY,
    tier TEXT NOT NULL,
    -- A JSON list of the tools and model routes that it may use.
    enabled TEXT NOT NULL,
    suspended BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE members (
    project TEXT COLLATE "C" NOT NULL,
    did TEXT COLLATE "C" NOT NULL,
    name TEXT NOT NULL,
    role TEXT NOT NULL CHECK (role <> 'system'),
    -- Null where they follow the project's.
    own_tier TEXT,
    issuer TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (project, did)
);

-- Revoked tokens are kept, since they show who could have acted as whom.
CREATE TABLE tokens (
    project TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    hash BYTEA NOT NULL UNIQUE,
    actor TEXT COLLATE "C" NOT NULL,
    issuer TEXT COLLATE "C" NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked_at BIGINT,
    PRIMARY KEY (project, id)
);

CREATE INDEX tokens_by_actor ON tokens (project, actor);

-- Every version of a prompt or an agent. An agent's component is in `components`.
CREATE TABLE entries (
    id TEXT COLLATE "C" PRIMARY KEY,
    project TEXT COLLATE "C" NOT NULL,
    kind TEXT NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    version TEXT NOT NULL,
    digest BYTEA NOT NULL,
    -- JSON: a prompt's text, or what an agent is and does.
    about TEXT NOT NULL,
    publisher TEXT NOT NULL,
    published_at BIGINT NOT NULL,
    UNIQUE (project, kind, key, version)
);

CREATE TRIGGER entries_are_append_only BEFORE UPDATE ON entries EXECUTE FUNCTION refuse('published versions do not change');

CREATE TABLE active_entries (
    project TEXT COLLATE "C" NOT NULL,
    kind TEXT NOT NULL,
    key TEXT COLLATE "C" NOT NULL,
    entry TEXT COLLATE "C" NOT NULL UNIQUE,
    PRIMARY KEY (project, kind, key)
);

-- What an agent is found by: each `tag`, `task` and `import`, and each `pin` on a prompt's version.
CREATE TABLE entry_labels (
    project TEXT COLLATE "C" NOT NULL,
    entry TEXT COLLATE "C" NOT NULL,
    label TEXT NOT NULL,
    value TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (entry, label, value)
);

CREATE INDEX entry_pins ON entry_labels (value) WHERE label = 'pin';
