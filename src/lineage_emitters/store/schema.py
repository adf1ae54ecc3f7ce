"""The store's format. Times are seconds since the epoch.

`MIGRATIONS` make the tables that nothing else could replace. A store's `user_version` says how many it has
had; a released one is never edited. `DERIVED` tables are made anew from the log when their version changes.
"""

MIGRATIONS = (
    """
    CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE events (
        id INTEGER PRIMARY KEY,
        digest BLOB NOT NULL UNIQUE,  -- Of its JSON with sorted keys.
        received REAL NOT NULL,
        skew REAL NOT NULL,
        body BLOB NOT NULL  -- As it came, in zlib.
    );
    CREATE TABLE uptime (began REAL NOT NULL, ended REAL NOT NULL);
    CREATE TABLE declared (
        origin TEXT, name TEXT, entry TEXT NOT NULL, since REAL NOT NULL, written REAL NOT NULL,
        removed INTEGER NOT NULL,  -- It is kept a while, so that its clock goes on if it comes back.
        PRIMARY KEY (origin, name)
    ) WITHOUT ROWID;
    CREATE TABLE dags (
        source TEXT, namespace TEXT, deployment TEXT NOT NULL, paused INTEGER NOT NULL, schedule TEXT,
        next_due REAL, owner TEXT, broken INTEGER NOT NULL, since REAL NOT NULL, resumed REAL,
        PRIMARY KEY (source, namespace)
    ) WITHOUT ROWID;
    CREATE TABLE beats (
        id TEXT PRIMARY KEY, received REAL NOT NULL, run TEXT, deployment TEXT, body BLOB NOT NULL
    );
    CREATE TABLE witnessed (
        source TEXT, key TEXT, witness TEXT NOT NULL, started REAL NOT NULL, ended REAL, time REAL NOT NULL,
        tasks INTEGER NOT NULL, namespace TEXT, target TEXT, selector TEXT, command TEXT, parent TEXT,
        PRIMARY KEY (source, key, namespace)
    );
    CREATE INDEX witnessed_by_time ON witnessed (source, time);
    CREATE TABLE alerted (channel TEXT, source TEXT, state TEXT NOT NULL, PRIMARY KEY (channel, source));
    CREATE TABLE alerts (
        id INTEGER PRIMARY KEY, channel TEXT NOT NULL, made REAL NOT NULL, body BLOB NOT NULL
    );
    """,
    """
    -- The local store's events that the journal could not give it again. No id is ever used twice.
    CREATE TABLE imported (id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL UNIQUE);
    CREATE TRIGGER unimport AFTER DELETE ON events BEGIN DELETE FROM imported WHERE digest = old.digest; END;
    INSERT OR IGNORE INTO meta VALUES ('identity', lower(hex(randomblob(8))));
    """,
)

DERIVED_VERSION = 6  # Also of the tables in `index`.
DERIVED_PREFIX = "d_"
DERIVED = """
    -- The runs of one source that `match` cannot tell apart.
    CREATE TABLE d_streams (
        id INTEGER PRIMARY KEY, label TEXT NOT NULL UNIQUE, clump TEXT NOT NULL,
        source TEXT NOT NULL, namespace TEXT, target TEXT, selector TEXT, command TEXT, parent TEXT
    );
    CREATE INDEX d_streams_by_source ON d_streams (source);
    CREATE TABLE d_clumps (
        label TEXT PRIMARY KEY, source TEXT, events INTEGER, opened REAL, received REAL, earliest REAL,
        latest REAL
    ) WITHOUT ROWID;
    CREATE INDEX d_clumps_by_time ON d_clumps (received, source);
    CREATE TABLE d_tasks (outermost TEXT, task TEXT, PRIMARY KEY (outermost, task)) WITHOUT ROWID;
    CREATE TABLE d_runs (
        outermost TEXT, id TEXT, events INTEGER, promised INTEGER, has_start INTEGER, has_end INTEGER,
        is_ours INTEGER,
        PRIMARY KEY (outermost, id)
    ) WITHOUT ROWID;
    CREATE TABLE d_outermost (
        id TEXT PRIMARY KEY, stream INTEGER, named_itself INTEGER, source TEXT, namespace TEXT, target TEXT,
        selector TEXT, command TEXT, parent TEXT, launcher TEXT, key TEXT, started REAL, last REAL,
        received REAL, skew REAL, seen REAL, has_start INTEGER, state TEXT, has_datasets INTEGER,
        events INTEGER, tasks INTEGER, promised INTEGER, short INTEGER, unended INTEGER, missing INTEGER,
        ended_itself INTEGER
    );
    CREATE INDEX d_latest ON d_outermost (stream, seen, id);
    CREATE INDEX d_whole ON d_outermost (stream, seen, id) WHERE state IS NOT NULL AND missing = 0;
    CREATE INDEX d_open ON d_outermost (stream, last) WHERE has_start AND state IS NULL;
    CREATE INDEX d_short ON d_outermost (stream, last) WHERE missing > 0;
    CREATE INDEX d_by_key ON d_outermost (source, key, started);
    CREATE INDEX d_by_launcher ON d_outermost (launcher) WHERE launcher IS NOT NULL;
    CREATE TABLE d_launchers (
        id INTEGER PRIMARY KEY, source TEXT, namespace TEXT, job TEXT, integration TEXT, answered REAL,
        UNIQUE (source, namespace, job, integration)
    );
    -- Only those that no run has answered.
    CREATE TABLE d_launches (
        run TEXT, integration TEXT, launcher INTEGER, time REAL, PRIMARY KEY (run, integration)
    );
    CREATE INDEX d_launches_by_time ON d_launches (launcher, time);
"""
