-- +goose Up
-- One schema serves SQLite and PostgreSQL. Times are Unix milliseconds. A data
-- column holds the whole record as JSON; the columns beside it are for queries.

CREATE TABLE settings (name TEXT PRIMARY KEY, value BYTEA NOT NULL);
CREATE TABLE tokens (id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, data TEXT NOT NULL);
CREATE TABLE webhooks (id TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE holds (owner TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE models (name TEXT PRIMARY KEY, data TEXT NOT NULL);

CREATE TABLE lanes (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    model TEXT NOT NULL,
    state TEXT NOT NULL,
    words TEXT NOT NULL, -- what a search looks through
    place INTEGER, -- in the routing order; null off the market
    in_review BOOLEAN NOT NULL,
    due_at BIGINT,
    latest_at BIGINT, -- when the longest gap ends
    claim_due_at BIGINT,
    data TEXT NOT NULL
);
CREATE INDEX lanes_by_owner ON lanes (owner, id);
CREATE INDEX lanes_by_model ON lanes (model, id);
CREATE INDEX lanes_by_state ON lanes (state, id, words);
CREATE INDEX lanes_listed ON lanes (model, place, id) WHERE place IS NOT NULL;
CREATE INDEX lanes_in_review ON lanes (id) WHERE in_review;
CREATE INDEX lanes_due ON lanes (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX lanes_latest ON lanes (latest_at) WHERE latest_at IS NOT NULL;
CREATE INDEX lanes_claim_due ON lanes (claim_due_at) WHERE claim_due_at IS NOT NULL;

CREATE TABLE histories (lane TEXT PRIMARY KEY, data TEXT NOT NULL);
CREATE TABLE claims (lane TEXT PRIMARY KEY, body BYTEA NOT NULL);
CREATE TABLE reputations (lane TEXT PRIMARY KEY, settled BIGINT NOT NULL, deviated BIGINT NOT NULL);
CREATE TABLE budgets (owner TEXT NOT NULL, kind TEXT NOT NULL, day BIGINT NOT NULL, used INTEGER NOT NULL, PRIMARY KEY (owner, kind));

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    lane TEXT NOT NULL, -- empty for a run against a trusted endpoint
    owner TEXT NOT NULL,
    announced BOOLEAN NOT NULL,
    reference TEXT NOT NULL,
    turn INTEGER NOT NULL, -- counts saves, so that of two workers only one goes on
    finished_at BIGINT,
    data TEXT NOT NULL
);
CREATE INDEX runs_by_lane ON runs (lane, id);
CREATE INDEX runs_by_owner ON runs (owner, id);
CREATE INDEX runs_by_reference ON runs (reference, finished_at);

-- A pending run's state, and then its report. Both are compressed.
CREATE TABLE transcripts (run TEXT PRIMARY KEY, finished_at BIGINT, body BYTEA NOT NULL);
CREATE INDEX transcripts_by_age ON transcripts (finished_at) WHERE finished_at IS NOT NULL;

CREATE TABLE refs (
    id TEXT PRIMARY KEY,
    model TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    openings INTEGER NOT NULL,
    fewest INTEGER NOT NULL, -- how many of its items a run needs to clear a lane
    spare BOOLEAN NOT NULL, -- it can test a lane without its openings
    low BOOLEAN NOT NULL,
    retired BOOLEAN NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX refs_by_model ON refs (model, created_at);
-- The reference in which each opening, by its hash, first stood.
CREATE TABLE openings (hash TEXT PRIMARY KEY, reference TEXT NOT NULL);
CREATE TABLE cursors (reference TEXT NOT NULL, owner TEXT NOT NULL, asked INTEGER NOT NULL, PRIMARY KEY (reference, owner));

CREATE TABLE events (id TEXT PRIMARY KEY, lane TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX events_by_lane ON events (lane, id);

CREATE TABLE settlements (id TEXT PRIMARY KEY, digest BYTEA NOT NULL, data TEXT NOT NULL);
