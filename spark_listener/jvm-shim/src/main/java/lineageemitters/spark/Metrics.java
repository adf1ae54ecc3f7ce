package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.get;
import static lineageemitters.spark.Reflect.is;
import static lineageemitters.spark.Reflect.list;

import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;

/** What the physical plan of a query that succeeded has counted. */
final class Metrics {
  private static final int MAX_NODES = 50_000;
  private static final int MAX_SCANS = 1000;

  /** Those of file writes, of MERGE, and of Delta's UPDATE and DELETE. */
  private static final String[] WRITTEN = {
    "numOutputRows",
    "numOutputBytes",
    "numFiles",
    "numParts",
    "numTargetRowsInserted",
    "numTargetRowsUpdated",
    "numTargetRowsDeleted",
    "numTargetRowsCopied",
    "numTargetFilesAdded",
    "numTargetBytesAdded",
    "numUpdatedRows",
    "numDeletedRows",
    "numCopiedRows",
    "numAddedFiles",
    "numAddedBytes",
    "numRemovedFiles"
  };

  private final Places places;
  private final Tally tally;
  private final List<Object> work = new ArrayList<>();
  private final Map<Object, Boolean> isCached = new IdentityHashMap<>();
  private final List<Facts> scans = new ArrayList<>();
  private final List<Facts> files = new ArrayList<>();
  private final Facts written = new Facts();

  private Metrics(Places places, Tally tally) {
    this.places = places;
    this.tally = tally;
  }

  static void describe(Object execution, Tally tally, Facts fact)
      throws ReflectiveOperationException {
    Metrics metrics = new Metrics(new Places(call(execution, "sparkSession")), tally);
    metrics.add(call(execution, "executedPlan"), false);
    for (int at = 0; at < metrics.work.size() && at < MAX_NODES; at++) {
      metrics.visit(metrics.work.get(at));
    }
    boolean isWhole = metrics.work.size() <= MAX_NODES && metrics.scans.size() <= MAX_SCANS;
    fact.with("written", metrics.written.orNull()).with("scans", isWhole ? metrics.scans : null);
    fact.with("files", metrics.files.isEmpty() ? null : metrics.files);
  }

  private void add(Object node, boolean cached) {
    if (node != null && isCached.putIfAbsent(node, cached) == null) {
      work.add(node);
    }
  }

  private void visit(Object node) throws ReflectiveOperationException {
    boolean cached = isCached.get(node);
    List<Object> below = new ArrayList<>(list(call(node, "children")));
    if (is(node, "AdaptiveSparkPlanExec")) {
      below.add(call(node, "executedPlan"));
      // When it finds a join empty, the scans that showed this vanish from the final plan, but not
      // from here.
      below.addAll(Reflect.each(call(node, "context", "stageCache"), "_2"));
    } else if (is(node, "QueryStageExec")) {
      below.add(call(node, "plan"));
    } else if (is(node, "ReusedExchangeExec") || is(node, "ReusedSubqueryExec")) {
      below.add(call(node, "child"));
    } else if (is(node, "InMemoryTableScanExec")) {
      add(call(node, "relation", "cachedPlan"), true);
    } else if (is(node, "DataWritingCommandExec")) { // A multi-table insert has several.
      Object command = call(node, "cmd");
      Facts own = Facts.of("location", Commands.target(command, places).get("location"));
      // A lazy value, which only the job's thread may set.
      files.add(
          metrics(node, own).flag("dynamic", Reflect.field(command, "dynamicPartitionOverwrite")));
    } else if (is(node, "ExecutedCommandExec") || is(node, "MergeRowsExec")) {
      metrics(node, written);
    } else if (is(node, "V2TableWriteExec")) {
      written.with("numOutputRows", call(node, "commitProgress", "numOutputRows"));
    } else if (below.isEmpty() && scans.size() <= MAX_SCANS) {
      describeScan(node, cached);
    }
    below.addAll(list(call(node, "subqueries")));
    for (Object each : below) {
      add(each, cached);
    }
  }

  private void describeScan(Object scan, boolean cached) throws ReflectiveOperationException {
    if (is(scan, "RDDScanExec") || is(scan, "ExternalRDDScanExec")) {
      scans.add(
          Facts.of("rdd", call(scan, "rdd", "id")).with("below", Rdds.paths(call(scan, "rdd"))));
      return;
    }
    boolean isSource =
        is(scan, "DataSourceScanExec")
            || is(scan, "DataSourceV2ScanExecBase")
            || is(scan, "HiveTableScanExec");
    Object counter = isSource ? call(get(call(scan, "metrics"), "numOutputRows"), "id") : null;
    List<Object> leaves = list(counter == null ? null : call(scan, "logicalLink", "collectLeaves"));
    if (leaves.size() != 1) {
      return;
    }
    Facts facts =
        Facts.of("counter", counter).flag("cached", cached).with("columns", new ArrayList<>());
    places.describeLeaf(leaves.get(0), facts);
    Long rows = tally == null ? null : tally.tell(counter);
    // If not, an earlier query has filled the cache, and the counts are that one's.
    if (rows != null || !cached) {
      // A task does not report a count of zero. But it may have run for a query of another root.
      boolean isZero = tally != null && tally.isExact() && (Long) value(scan, "numOutputRows") <= 0;
      facts.with("rows", rows == null && isZero ? Long.valueOf(0) : rows);
      facts.with("files", first(value(scan, "numFiles"), value(scan, "resultDataFiles")));
      facts.with("bytes", first(value(scan, "filesSize"), value(scan, "totalDataFileSize")));
    }
    facts.with("version", Iceberg.snapshotRead(call(scan, "scan")));
    if (facts.get("kafka") != null && is(scan, "RowDataSourceScanExec")) {
      Kafka.describeRanges(call(scan, "rdd"), (Facts) facts.get("kafka"));
    }
    scans.add(facts);
  }

  private static Facts metrics(Object node, Facts facts) throws ReflectiveOperationException {
    for (String name : WRITTEN) {
      facts.with(name, value(node, name));
    }
    return facts;
  }

  private static Object value(Object node, String metric) throws ReflectiveOperationException {
    return call(get(call(node, "metrics"), metric), "value");
  }

  private static Object first(Object one, Object other) {
    return one == null ? other : one;
  }
}
