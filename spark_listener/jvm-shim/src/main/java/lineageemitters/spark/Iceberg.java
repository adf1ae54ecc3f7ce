package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.get;
import static lineageemitters.spark.Reflect.is;
import static lineageemitters.spark.Reflect.list;
import static lineageemitters.spark.Reflect.text;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** Apache Iceberg. */
final class Iceberg {
  private static final String[] SUMMARY = {
    "added-records",
    "deleted-records",
    "added-position-deletes",
    "added-data-files",
    "added-files-size",
    "changed-partition-count"
  };

  private Iceberg() {}

  /** Iceberg's own table behind one of Spark's. Null for any other. */
  static Object tableOf(Object table) throws ReflectiveOperationException {
    table = is(table, "RollbackStagedTable") ? Reflect.field(table, "table") : table;
    return table != null && table.getClass().getName().startsWith("org.apache.iceberg.")
        ? call(table, "table")
        : null;
  }

  static void describe(Object table, Places places, Facts facts)
      throws ReflectiveOperationException {
    if (is(
        table,
        "BaseMetadataTable")) { // Such as `sales.snapshots`, which has the location of `sales`.
      facts.with("format", "MetadataTable");
      return;
    }
    facts
        .with("provider", "iceberg")
        .with("location", places.qualified(text(call(table, "location"))));
    String database = text(facts.get("database"));
    if (database != null
        && text(call(table, "name")).endsWith("." + database)
        && text(facts.get("table")).matches("(branch|tag|snapshot_id|at_timestamp)_.+")) {
      int dot = database.lastIndexOf('.'); // As in `db.sales.branch_audit`.
      facts
          .with("database", database.substring(0, Math.max(dot, 0)))
          .with("table", database.substring(dot + 1));
    }
    List<Object> columns = new ArrayList<>();
    for (Object field : list(facts.get("columns") == null ? call(table, "spec", "fields") : null)) {
      if (Boolean.TRUE.equals(call(field, "transform", "isIdentity"))) {
        columns.add(call(field, "name"));
      }
    }
    facts.with("partitionColumns", columns.isEmpty() ? null : columns);
  }

  /** When its oldest metadata that is still listed was written. */
  static Object created(Object table) throws ReflectiveOperationException {
    Object metadata = call(table, "operations", "current");
    List<Object> earlier = list(call(metadata, "previousFiles"));
    return earlier.isEmpty()
        ? call(metadata, "lastUpdatedMillis")
        : call(earlier.get(0), "timestampMillis");
  }

  static String snapshotRead(Object scan) throws ReflectiveOperationException {
    boolean isOurs = scan != null && scan.getClass().getName().startsWith("org.apache.iceberg.");
    Object reports = isOurs ? Reflect.field(scan, "scanReportSupplier") : null;
    return reports instanceof Supplier
        ? text(call(((Supplier<?>) reports).get(), "snapshotId"))
        : null;
  }

  /**
   * The snapshot that this application made while a command ran. The driver's own clock dates it.
   */
  static Facts commit(Object table, String application, long started, long ended)
      throws ReflectiveOperationException {
    List<Object> made = new ArrayList<>();
    for (Object snapshot : list(call(table, "snapshots"))) {
      long time = (Long) call(snapshot, "timestampMillis");
      if (started <= time
          && time <= ended
          && application.equals(get(call(snapshot, "summary"), "spark.app.id"))) {
        made.add(snapshot);
      }
    }
    if (made.size() != 1) { // With more, other threads wrote to it too.
      return null;
    }
    Facts facts = Facts.of("version", text(call(made.get(0), "snapshotId")));
    Object id = call(made.get(0), "snapshotId");
    facts.flag("aside", !Reflect.each(call(table, "history"), "snapshotId").contains(id));
    for (String key : SUMMARY) {
      String count = text(get(call(made.get(0), "summary"), key));
      facts.with(key, count == null ? 0 : Long.parseLong(count));
    }
    return facts;
  }
}
