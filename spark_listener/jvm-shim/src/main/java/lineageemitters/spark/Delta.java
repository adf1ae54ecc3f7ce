package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.is;
import static lineageemitters.spark.Reflect.list;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.fs.FileStatus;

/**
 * Delta Lake. Most of its methods read the log or run a job, so only what it has in memory is
 * looked at.
 */
final class Delta {
  /**
   * No commit is quicker, so within this time of a command's end the table is as the command left
   * it.
   */
  private static final long PROMPT_MILLISECONDS = 15;

  private static final Pattern COMMIT_FILE = Pattern.compile("(\\d{20})\\.(?:[\\w-]+\\.)?json");
  private static final Pattern QUOTED = Pattern.compile("\"([^\"\\\\]*)\"");

  private static ClassLoader loader; // The job's jars need not be in ours.

  private Delta() {}

  /** Whether a query is one of those with which Delta works out a table's state. */
  static boolean readsItsLog(Object plan) throws ReflectiveOperationException {
    for (Object leaf : list(call(plan, "collectLeaves"))) {
      Object index = is(leaf, "LogicalRelation") ? call(leaf, "relation", "location") : null;
      String cache = is(leaf, "LogicalRDD") ? Reflect.text(call(leaf, "rdd", "name")) : null;
      if (is(index, "DeltaLogFileIndex") || (cache != null && cache.startsWith("Delta "))) {
        loader = index == null ? loader : index.getClass().getClassLoader();
        return true;
      }
    }
    return false;
  }

  static void describeIndex(Object index, Facts facts) throws ReflectiveOperationException {
    loader = index.getClass().getClassLoader();
    facts.with("provider", "delta").with("location", Places.location(call(index, "path")));
    facts.flag("rewritten", is(index, "TahoeBatchFileIndex"));
    if (is(index, "TahoeFileIndexWithSnapshotDescriptor")) {
      facts.with("version", Reflect.text(call(index, "version")));
    }
  }

  static List<Object> partitionColumns(Object options) {
    List<Object> columns = new ArrayList<>();
    for (Matcher each = QUOTED.matcher(String.valueOf(Reflect.get(options, "__partition_columns")));
        each.find(); ) {
      columns.add(each.group(1));
    }
    return columns;
  }

  /**
   * The table as a command left it. We may hear of that late, when the job has written it again.
   */
  static Facts commit(String location, long started, long ended)
      throws ReflectiveOperationException {
    Object snapshot = snapshotAt(location);
    boolean isPrompt = System.currentTimeMillis() - ended < PROMPT_MILLISECONDS;
    Object segment = call(snapshot, "logSegment");
    if (segment == null) {
      return null;
    }
    long latest = (Long) call(segment, "lastCommitFileModificationTimestamp");
    if (isPrompt || latest <= ended) {
      Object metadata = call(snapshot, "metadata");
      Object feed = Reflect.get(call(metadata, "configuration"), "delta.enableChangeDataFeed");
      // It may have had nothing to commit. Some stores keep only whole seconds.
      boolean isNew = latest >= started - (latest % 1000 == 0 ? 1000 : 10);
      return Facts.of("version", isNew ? Reflect.text(call(segment, "version")) : null)
          .with("changeFeed", "true".equalsIgnoreCase(Reflect.text(feed)))
          .with("schema", Places.fields(call(metadata, "schema")))
          .with("partitionColumns", list(call(metadata, "partitionColumns")));
    }
    Long version = null;
    for (Object each : list(call(segment, "deltas"))) {
      FileStatus file = (FileStatus) each;
      Matcher name = COMMIT_FILE.matcher(file.getPath().getName());
      if (name.matches()
          && started <= file.getModificationTime()
          && file.getModificationTime() <= ended) {
        version = Long.valueOf(name.group(1));
      }
    }
    return Facts.of("version", Reflect.text(version));
  }

  private static Object snapshotAt(String location) throws ReflectiveOperationException {
    ClassLoader from = loader == null ? Thread.currentThread().getContextClassLoader() : loader;
    Object logs =
        Class.forName("org.apache.spark.sql.delta.DeltaLog$", true, from)
            .getField("MODULE$")
            .get(null);
    Object cached = call(Reflect.field(logs, "deltaLogCache"), "asMap");
    Object newest = null;
    for (Object log : cached == null ? new ArrayList<>() : ((Map<?, ?>) cached).values()) {
      Object snapshot =
          Places.location(call(log, "dataPath")).equals(location)
              ? call(log, "unsafeVolatileSnapshot")
              : null;
      if (snapshot != null
          && (newest == null
              || (Long) call(snapshot, "version") > (Long) call(newest, "version"))) {
        newest = snapshot;
      }
    }
    return newest;
  }
}
