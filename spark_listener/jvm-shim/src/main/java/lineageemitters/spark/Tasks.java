package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.list;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import org.apache.spark.executor.OutputMetrics;
import org.apache.spark.scheduler.AccumulableInfo;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.scheduler.TaskInfo;

/** Gives the counts of successful tasks to the queries that they belong to. */
final class Tasks {
  private static final String ROWS = "number of output rows";

  /** A query that is running. */
  static final class Query {
    final Tally tally; // Its root's.
    final Set<Integer> writingStages = new HashSet<>();
    Integer lastRdd;

    Query(Tally tally) {
      this.tally = tally;
    }

    /** What its tasks have told Spark that they wrote. */
    Facts written() {
      long rows = 0;
      long bytes = 0;
      for (int stage : tally.isExact() ? writingStages : new HashSet<Integer>()) {
        rows += tally.total("rows" + stage);
        bytes += tally.total("bytes" + stage);
      }
      return tally.isExact()
          ? Facts.of("rows", rows).with("bytes", bytes == 0 ? null : bytes)
          : null;
    }
  }

  private static final class Stage {
    Query query; // Null under the RDD API.
    int partitions;
    int succeeded;
  }

  private final Spool spool;
  private final Map<Long, Query> queries = new Recent<>();
  private final Map<Integer, Stage> stages = new Recent<>();
  private final Map<List<String>, Boolean> rddPaths = new Recent<>();
  private boolean rddWrote;

  Tasks(Spool spool) {
    this.spool = spool;
  }

  void queryStarted(long id, long root) {
    Query outer = queries.get(root);
    queries.put(id, new Query(outer == null ? new Tally() : outer.tally));
  }

  /** Null if its start was not seen. */
  Query queryEnded(long id) {
    return queries.remove(id);
  }

  void stageStarted(StageInfo info, Properties properties) throws ReflectiveOperationException {
    String id = properties == null ? null : properties.getProperty("spark.sql.execution.id");
    Stage stage = stages.computeIfAbsent(info.stageId(), key -> new Stage());
    stage.query = id == null ? null : queries.get(Long.valueOf(id));
    Object rdds = call(info, "rddInfos");
    Object last = list(rdds).get(0);
    stage.partitions = (Integer) call(last, "numPartitions");
    if (stage.query != null) {
      stage.query.lastRdd = (Integer) call(last, "id");
    }
    for (Object rdd : list(id == null ? rdds : null)) {
      List<String> paths = Rdds.pathsOf((String) call(rdd, "callSite"), (String) call(rdd, "name"));
      if (!paths.isEmpty() && rddPaths.put(paths, true) == null) {
        spool.write(Spool.fact("rddRead").with("paths", paths));
      }
    }
  }

  void taskEnded(SparkListenerTaskEnd end) throws ReflectiveOperationException {
    Stage stage = stages.get(end.stageId());
    TaskInfo task = end.taskInfo();
    if (stage == null || !Reflect.is(end.reason(), "Success")) {
      return;
    }
    stage.succeeded++;
    OutputMetrics output = end.taskMetrics() == null ? null : end.taskMetrics().outputMetrics();
    boolean wrote = output != null && output.recordsWritten() > 0;
    if (stage.query == null) {
      if (wrote && !rddWrote) {
        rddWrote = true;
        spool.write(Spool.fact("rddWrite"));
      }
      return;
    }
    Tally tally = stage.query.tally;
    if (wrote) {
      stage.query.writingStages.add(end.stageId());
      tally.add(
          "rows" + end.stageId(), stage.partitions, task.partitionId(), output.recordsWritten());
      tally.add(
          "bytes" + end.stageId(), stage.partitions, task.partitionId(), output.bytesWritten());
    }
    for (Object each : list(call(task, "accumulables"))) {
      AccumulableInfo counter = (AccumulableInfo) each;
      Object update =
          ROWS.equals(Reflect.unwrap(counter.name())) ? Reflect.unwrap(counter.update()) : null;
      if (update instanceof Long) {
        tally.add(counter.id(), stage.partitions, task.partitionId(), (Long) update);
      }
    }
  }

  void stageEnded(StageInfo info) {
    if (info.failureReason()
        .isDefined()) { // Its tasks may still succeed, and it may be tried again.
      return;
    }
    Stage stage = stages.remove(info.stageId());
    if (stage != null && stage.query != null && stage.succeeded < info.numTasks()) {
      stage.query.tally.spoil(); // Spark's queue was full, and dropped some.
    }
  }
}
