"""Which runs the present graph rests on, and how the others leave its tables."""

from __future__ import annotations

from lineage_emitters.store.database import Connection, run_script
from lineage_emitters.store.index.links import Links
from lineage_emitters.store.index.merging import Merged
from lineage_emitters.store.index.nodes import Nodes
from lineage_emitters.store.index.records import Records, plan_in
from lineage_emitters.store.index.schema import DESCRIBED, READ, WRITE
from lineage_emitters.store.index.taking import forget_rows

_LAST_PLAN = """SELECT (SELECT plan FROM d_attempts WHERE lane = value AND state = 'COMPLETE'
    AND plan IS NOT NULL ORDER BY time DESC, id DESC LIMIT 1) FROM json_each(:keys)"""
_REUSE = f"u.side = {WRITE} AND u.written AND json_extract(u.rest, '$[1]') IS NOT 'DROP'"
_SWEEP = """
    DELETE FROM d_results WHERE run NOT IN (SELECT id FROM d_attempts);
    DELETE FROM d_profiles WHERE run NOT IN (SELECT id FROM d_attempts);
    DELETE FROM d_tests WHERE NOT EXISTS (SELECT 1 FROM d_results WHERE test = key);
    DELETE FROM d_column_renames WHERE run NOT IN (SELECT id FROM d_attempts);
    DELETE FROM d_pairs WHERE run NOT IN (SELECT id FROM d_attempts);
    DELETE FROM d_lanes AS l WHERE NOT EXISTS (SELECT 1 FROM d_attempts WHERE lane = l.lane);
    CREATE TEMP TABLE kept (key INTEGER PRIMARY KEY);
    INSERT OR IGNORE INTO kept SELECT atom FROM d_attempts, json_tree(layers) WHERE type = 'integer';
    DELETE FROM d_texts WHERE key NOT IN kept;
    INSERT OR IGNORE INTO kept SELECT atom FROM d_attempts, json_tree(plan) WHERE type = 'integer';
    INSERT OR IGNORE INTO kept SELECT DISTINCT name FROM d_uses;
    INSERT OR IGNORE INTO kept SELECT one FROM d_pairs UNION SELECT other FROM d_pairs;
    INSERT OR IGNORE INTO kept SELECT atom FROM d_texts, json_tree(body)
        WHERE d_texts.key IN (SELECT atom FROM d_attempts, json_tree(layers) t WHERE t.key = 'gaps')
        AND type = 'integer';
    DELETE FROM d_names WHERE key NOT IN kept;
    DELETE FROM d_shaped WHERE name NOT IN kept;
    DELETE FROM d_about WHERE name NOT IN kept;
    DELETE FROM d_touches AS t WHERE name NOT IN kept
        OR NOT EXISTS (SELECT 1 FROM d_attempts WHERE track = t.track);
    DROP TABLE kept
"""


def needed_runs(nodes: Nodes, records: Records) -> set[str]:
    """Those whose edges stand, and for each dataset on them its last write, schema, tests and names."""
    db, links = records.db, Links(nodes, records)
    lanes = [lane for (lane,) in db.execute("SELECT DISTINCT lane FROM d_lanes")]
    tracks = [*lanes, *(-lane for lane in lanes)]
    standing = [each for runs in links.standing(tracks).values() for each in runs]
    runs = {each.run.id for each in standing} | {run.id for run in records.latest(lanes, 1)}
    runs |= links.witnesses()
    names, declared = {name for each in standing for name in each.plan.all_sources()}, nodes.declared
    plans = [each.plan for each in standing]
    plans += [plan_in(text) for (text,) in records.rows(_LAST_PLAN, lanes) if text]
    names.update(output.name for plan in plans for output in plan.outputs)
    names.update(declared.by_source, declared.by_target, declared.renames, declared.renamed_from)
    for name in nodes.directory.renamed & names:  # The write that parts an old name from its successor.
        runs.update(use.run.id for use in records.uses(nodes.directory.group(name), _REUSE, 1))
    names = {other for name in names for other in nodes.names(nodes.of(name))}
    for side in (READ, WRITE, DESCRIBED):
        runs.update(use.run.id for uses in records.recent(names, 1, side).values() for use in uses)
    for query in (
        f"""SELECT (SELECT run FROM d_uses WHERE name = value AND side = {WRITE} AND written
            AND schema IS NOT NULL ORDER BY time DESC, run DESC LIMIT 1) FROM json_each(:keys)""",
        """SELECT (SELECT run FROM d_results WHERE test = t.key ORDER BY time DESC LIMIT 1)
            FROM json_each(:keys) CROSS JOIN d_tests t ON name = value""",
        """SELECT (SELECT run FROM d_profiles WHERE name = value ORDER BY time DESC LIMIT 1)
            FROM json_each(:keys)""",
        "SELECT run FROM json_each(:keys) CROSS JOIN d_column_renames ON name = value",
        "SELECT run FROM json_each(:keys) n CROSS JOIN d_about ON name = n.value",
        "SELECT run FROM json_each(:keys) CROSS JOIN d_pairs ON one = value",
    ):
        runs.update(run for (run,) in records.rows(query, names) if run)
    return runs


def forget_run(db: Connection, run: str) -> None:
    if row := db.execute("SELECT layers FROM d_attempts WHERE id = ?", (run,)).fetchone():
        forget_rows(db, run, Merged.loaded(row[0]))
        db.execute("DELETE FROM d_attempts WHERE id = ?", (run,))


def sweep(db: Connection) -> None:
    """Remove what no run refers to any more."""
    run_script(db, _SWEEP)
