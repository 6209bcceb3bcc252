-- The latest word of each reviewer on each actor's part in a run. The journal keeps every review.
CREATE TABLE reviews (
    project TEXT COLLATE "C" NOT NULL,
    actor TEXT COLLATE "C" NOT NULL,
    domain TEXT COLLATE "C" NOT NULL,
    run TEXT COLLATE "C" NOT NULL,
    reviewer TEXT COLLATE "C" NOT NULL,
    -- 1 or 0.
    approved BIGINT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (project, actor, domain, run, reviewer)
);
