package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.list;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.util.ShutdownHookManager;

/** The start and the end of each SQL execution. */
final class Queries {
  /** The method that the job called. Any other description may be SQL, with its literals. */
  private static final Pattern METHOD = Pattern.compile("(\\w+) at \\S+");

  private static final List<String> WRAPPERS =
      Arrays.asList("AdaptiveSparkPlan", "Union", "WholeStageCodegen", "InputAdapter");

  private static final class Open {
    long root;
    long started;
    boolean planned;
    boolean collectsResult;
    boolean located; // A query inside it has shown where its table is.
  }

  private final Spool spool;
  private final Settings settings;
  private final Tasks tasks;
  private final Catalogs catalogs = new Catalogs();
  private final Map<Long, Open> open = new Recent<>();
  private final Map<Object, Facts> clients = new Recent<>(); // Of a Connect server, by job tag.

  Queries(Spool spool, Settings settings, Tasks tasks) {
    this.spool = spool;
    this.settings = settings;
    this.tasks = tasks;
  }

  void requested(Object event) throws ReflectiveOperationException {
    clients.put(
        call(event, "jobTag"),
        Facts.of("user", call(event, "userId")).with("session", call(event, "sessionId")));
  }

  void started(Object event) throws ReflectiveOperationException {
    Long id = (Long) call(event, "executionId");
    Long root = (Long) call(event, "rootExecutionId");
    String physical = top(call(event, "sparkPlanInfo"));
    Open query = new Open();
    query.root = root == null ? id : root;
    query.started = (Long) call(event, "time");
    // Collecting a command's result is a query too, with the same plan. It runs nothing again.
    query.collectsResult = physical.equals("CommandResult");
    open.put(id, query);
    tasks.queryStarted(id, query.root);

    String description = String.valueOf(call(event, "description"));
    Matcher method = METHOD.matcher(description);
    Object changed = call(event, "modifiedConfigs");
    Facts fact =
        Spool.fact("queryStart")
            .with("id", id)
            .with("root", query.root)
            .with("time", query.started)
            .with("physical", physical)
            .with("node", firstNode(call(event, "sparkPlanInfo")))
            .with("method", method.matches() ? method.group(1) : null)
            .with("stream", Streams.runIn(description))
            .flag("dynamic", settings.overwritesDynamically(changed))
            .with("properties", settings.properties(key -> Reflect.get(changed, key)));
    for (Object tag : list(clients.isEmpty() ? null : call(event, "jobTags"))) {
      fact.with("client", clients.get(tag));
    }
    // It is null once the query has ended. With no physical plan, it failed before it could run.
    if (!physical.isEmpty() && !query.collectsResult) {
      Object running = Reflect.module("org.apache.spark.sql.execution.SQLExecution");
      Object execution = Reflect.callWith(running, "getQueryExecution", id);
      if (execution != null && Commands.isAtTop(call(execution, "analyzed"))) {
        query.planned = plan(execution, true, fact);
      }
    }
    spool.write(fact);
  }

  void ended(Object event) throws ReflectiveOperationException {
    Long id = (Long) call(event, "executionId");
    Object execution = call(event, "qe");
    Object name = call(event, "executionName");
    Throwable failure = (Throwable) call(event, "executionFailure");
    Open query = open.remove(id);
    Tasks.Query counted = tasks.queryEnded(id);
    Facts fact =
        Spool.fact("queryEnd")
            .with("id", id)
            .with("time", call(event, "time"))
            .with("name", name)
            .with("error", failure == null ? null : Errors.describe(failure))
            .flag("stopping", failure != null && ShutdownHookManager.get().isShutdownInProgress());
    if (execution != null && "analyze".equals(name)) {
      // Touching its other plans would rethrow its error, with our frames in it.
      fact.with("attempt", Guard.get("record a query", () -> Commands.attempted(execution)));
    } else if (execution != null && (query == null || !query.collectsResult)) {
      if (!Guard.run(
          "record a query", () -> describe(execution, query, counted, failure == null, fact))) {
        spool.miss();
      }
    }
    spool.write(fact);
  }

  /** What the official listener names a job after. The rest of a scan's name can quote SQL. */
  private static String firstNode(Object node) throws ReflectiveOperationException {
    String[] words = ((String) call(node, "nodeName")).split(" ");
    if (words[0].equals("WholeStageCodegen")) {
      return firstNode(list(call(node, "children")).get(0));
    }
    return words[0].equals("Execute") && words.length > 1 ? "Execute " + words[1] : words[0];
  }

  /** The first node of a physical plan that does anything. */
  private static String top(Object node) throws ReflectiveOperationException {
    String name = ((String) call(node, "nodeName")).split(" ")[0];
    List<Object> children = list(WRAPPERS.contains(name) ? call(node, "children") : null);
    return children.isEmpty() ? name : top(children.get(0));
  }

  private void describe(
      Object execution, Open query, Tasks.Query counted, boolean succeeded, Facts fact)
      throws ReflectiveOperationException {
    Object analyzed = call(execution, "analyzed");
    boolean writes = Commands.isAtTop(analyzed);
    if (!writes && Delta.readsItsLog(analyzed)) {
      return;
    }
    boolean isCheckpoint = String.valueOf(fact.get("name")).matches("localCheckpoint|checkpoint");
    if (query == null || !query.planned) {
      plan(execution, writes || isCheckpoint, fact);
    }
    if (counted != null) {
      fact.with("recounts", counted.tally.recounts());
      fact.with("tasks", counted.written()).with("rdd", isCheckpoint ? counted.lastRdd : null);
    }
    if (!succeeded) { // Then `executedPlan` may plan or run it again.
      return;
    }
    Guard.run(
        "count rows",
        () -> Metrics.describe(execution, counted == null ? null : counted.tally, fact));
    if (writes && query != null) {
      Guard.run("look up a table", () -> describeResult(execution, query, fact));
    }
  }

  /**
   * What only shows once a command has run: where a new table is, and which version it has made.
   */
  private void describeResult(Object execution, Open query, Facts fact)
      throws ReflectiveOperationException {
    Object command = Commands.first(call(execution, "analyzed"));
    Places places = new Places(call(execution, "sparkSession"));
    Facts target = Commands.target(command, places);
    long ended = (Long) fact.get("time");
    Object table = Commands.table(command);
    Open root = open.get(query.root);
    if (Commands.needsLookUp(command, target, query.located)) {
      Catalogs.Found found = catalogs.lookUp(command, places, ended);
      if (found != null) {
        fact.with("found", target = found.facts);
        table = found.table == null ? table : found.table;
      }
    } else if (root != null
        && target.get("location") != null
        && !"iceberg".equals(target.get("provider"))) {
      root.located = true;
    }
    if ("delta".equals(target.get("provider"))) {
      fact.with("commit", Delta.commit((String) target.get("location"), query.started, ended));
    } else if (Iceberg.tableOf(table) != null) {
      fact.with(
          "commit",
          Iceberg.commit(Iceberg.tableOf(table), places.applicationId(), query.started, ended));
    }
  }

  private boolean plan(Object execution, boolean whole, Facts fact) {
    boolean planned =
        Guard.run(
            "record a plan",
            () -> {
              Places places = new Places(call(execution, "sparkSession"));
              fact.with("batch", Streams.batch(execution));
              fact.with(
                  whole ? "plan" : "leaves",
                  PlanWalker.walk(call(execution, "analyzed"), places, whole));
            });
    if (!planned) {
      spool.miss();
    }
    return planned;
  }
}
