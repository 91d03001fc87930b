-- +goose Up
CREATE INDEX lanes_by_model_and_state ON lanes (model, state, id);
-- A search reads this, and not every record.
CREATE INDEX lanes_words ON lanes (id, words);
