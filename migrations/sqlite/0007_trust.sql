-- The latest word of each reviewer on each actor's part in a run. The journal keeps every review.
CREATE TABLE reviews (
    project TEXT NOT NULL,
    actor TEXT NOT NULL,
    domain TEXT NOT NULL,
    run TEXT NOT NULL,
    reviewer TEXT NOT NULL,
    -- 1 or 0.
    approved INTEGER NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (project, actor, domain, run, reviewer)
) STRICT, WITHOUT ROWID;
