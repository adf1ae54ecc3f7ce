"""The tables are derived from the log. Keys are hashes, as `events.told.keys` makes them."""

from lineage_emitters.graph.model import FAILED

READ, WRITE, DESCRIBED = range(3)  # The sides of a use. The last is a job or dataset event's output.
SYMLINK, RENAME = range(2)

# Queries reach into three JSON arrays by position. `attempt` is an `Attempt`, and `plan` a `Plan`.
# A use's `rest` is 0 size, 1 operation, 2 previous, 3 slices, 4 nominal, 5 trace, 6 is_view and 7 sources.
# `attempt` and `rest` leave out the nulls at their end.
TABLES = f"""
    CREATE TABLE d_names (
        number INTEGER PRIMARY KEY, key INTEGER NOT NULL UNIQUE, namespace TEXT, name TEXT,
        our_namespace TEXT, our_name TEXT  -- Null where our spelling is the same.
    );
    -- A location and its table, or a name and the one that followed it. `run` is the last to say so.
    CREATE TABLE d_pairs (
        number INTEGER PRIMARY KEY, kind INTEGER, one INTEGER, other INTEGER, first REAL, last REAL, run TEXT,
        UNIQUE (one, kind, other)
    );
    CREATE TABLE d_renames (
        old INTEGER, time REAL, run TEXT, new INTEGER, PRIMARY KEY (old, time, run, new)
    ) WITHOUT ROWID;
    CREATE TABLE d_column_renames (
        name INTEGER, time REAL, run TEXT, old TEXT, new TEXT, PRIMARY KEY (name, time, run, old, new)
    ) WITHOUT ROWID;
    CREATE TABLE d_about (
        name INTEGER, field TEXT, value TEXT, first REAL, last REAL, run TEXT,
        PRIMARY KEY (name, field, value)
    ) WITHOUT ROWID;
    CREATE TABLE d_texts (key INTEGER NOT NULL UNIQUE, body TEXT NOT NULL);

    CREATE TABLE d_attempts (
        id TEXT NOT NULL UNIQUE, lane INTEGER, time REAL, state TEXT, parent TEXT,
        track INTEGER,  -- Its lane, or another for the runs that only read. Null if it bears on no edge.
        shown REAL,  -- When an event first listed its outputs.
        defines INTEGER, plan TEXT, attempt TEXT,
        layers TEXT  -- Its events' slots.
    );
    CREATE INDEX d_attempts_by_lane ON d_attempts (lane, time, id);
    CREATE INDEX d_attempts_by_track ON d_attempts (track, time, id, parent) WHERE track IS NOT NULL;
    CREATE INDEX d_attempts_by_parent ON d_attempts (parent) WHERE parent IS NOT NULL;
    CREATE INDEX d_attempts_failed ON d_attempts (lane, time) WHERE state IN {FAILED};
    CREATE INDEX d_attempts_by_time ON d_attempts (time);
    CREATE TABLE d_lanes (
        source TEXT, lane INTEGER, namespace TEXT, job TEXT, PRIMARY KEY (source, lane)
    ) WITHOUT ROWID;
    -- The tracks that have ever read or written a name. It does not grow with their runs.
    CREATE TABLE d_touches (
        name INTEGER, side INTEGER, track INTEGER, PRIMARY KEY (name, side, track)
    ) WITHOUT ROWID;
    CREATE TABLE d_uses (
        name INTEGER, side INTEGER, time REAL, run TEXT, written INTEGER, rows INTEGER, schema INTEGER,
        viewpoint INTEGER,
        likeness INTEGER,  -- The same for writes that differ only as they should: in time, rows and dates.
        early REAL,  -- When it was first known to be written, if that was before the run's last event.
        rest TEXT,
        writer INTEGER, began REAL,  -- The lane and start of a run that completed, and was no backfill.
        PRIMARY KEY (name, side, time, run)
    ) WITHOUT ROWID;
    -- Where a use has ever had a schema. Elsewhere, a search for the last one would read the whole history.
    CREATE TABLE d_shaped (name INTEGER, side INTEGER, PRIMARY KEY (name, side)) WITHOUT ROWID;
    CREATE TRIGGER d_shaping AFTER INSERT ON d_uses WHEN new.schema IS NOT NULL
        BEGIN INSERT OR IGNORE INTO d_shaped VALUES (new.name, new.side); END;
    CREATE INDEX d_uses_early ON d_uses (name, time, early) WHERE early IS NOT NULL;

    CREATE TABLE d_profiles (
        name INTEGER, time REAL, run TEXT, rows INTEGER, updated REAL, fingerprint TEXT, nulls TEXT,
        PRIMARY KEY (name, time, run)
    );
    CREATE INDEX d_about_tags ON d_about (name) WHERE field = 'tags';
    CREATE TABLE d_tests (
        name INTEGER, key INTEGER, test TEXT, of_column TEXT, has_failed INTEGER, PRIMARY KEY (name, key)
    ) WITHOUT ROWID;
    CREATE TABLE d_results (
        test INTEGER, time REAL, run TEXT, success INTEGER, severity TEXT, actual TEXT,
        PRIMARY KEY (test, time, run, success)
    ) WITHOUT ROWID;
"""
