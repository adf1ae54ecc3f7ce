package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.is;
import static lineageemitters.spark.Spool.fact;

import java.util.UUID;
import org.apache.hadoop.util.ShutdownHookManager;
import org.apache.spark.SparkConf;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.scheduler.SparkListenerApplicationStart;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;

/**
 * Records facts about an application in a spool, from which a Python process makes the events.
 *
 * <p>It lists no files and runs no Spark job. Spark stops the application if a listener throws, so
 * every entry point goes through {@link Guard}.
 */
public final class LineageListener extends SparkListener {
  /** Below the priority of Spark's own hook, which delivers its last events to us. */
  private static final int SHUTDOWN_PRIORITY = 20;

  private static LineageListener latest;

  private volatile Spool spool;
  private SparkConf conf;
  private Translator translator;
  private Copier copier;
  private Tasks tasks;
  private Queries queries;

  public LineageListener(SparkConf conf) {
    Guard.run("start", () -> open(conf));
  }

  private void open(SparkConf given) throws Exception {
    Settings settings = new Settings(given);
    synchronized (LineageListener.class) {
      boolean isAttached = latest != null && latest.conf == given; // As a plugin too.
      if (isAttached || settings.switchOff()) {
        return;
      }
      if (latest != null) { // A JVM has one SparkContext at a time, so the one before has stopped.
        latest.close(Ending.of("replaced"), false);
      } else {
        Ending.watchMainThread();
        ShutdownHookManager.get().addShutdownHook(LineageListener::atExit, SHUTDOWN_PRIORITY);
      }
      conf = given;
      latest = this;
    }
    copier = settings.copyUri() == null ? null : new Copier(given, settings.copyUri());
    Spool opened = new Spool(settings.spoolFolder(), copier);
    opened.write(
        Submission.describe(fact("hello").with("format", Spool.FORMAT))
            .with("id", UUID.randomUUID().toString())
            .with("sparkVersion", call(Reflect.module("org.apache.spark.package"), "SPARK_VERSION"))
            .with("conf", settings.forSpool())
            .with("properties", settings.properties()));
    tasks = new Tasks(opened);
    queries = new Queries(opened, settings, tasks);
    spool = opened;
    translator = new Translator(given, settings.forTranslator(), opened.folder());
    if (copier != null) {
      copier.start(opened.folder().getFileName().toString());
    }
  }

  private static void atExit() {
    Guard.run("finish", () -> latest.close(Ending.ofThisJvm(), true));
  }

  private synchronized void close(Facts evidence, boolean wait) throws Exception {
    Spool closing = spool;
    if (closing == null) {
      return;
    }
    spool = null;
    Facts ending =
        fact("ending").with("time", System.currentTimeMillis()).with("evidence", evidence);
    try {
      closing.write(ending);
      closing.close();
    } finally {
      if (copier != null) {
        copier.end();
      }
      if (translator != null) {
        translator.finish(closing.hasMissed() ? ending.with("missed", true) : null, wait);
      }
      if (copier != null && wait) {
        copier.await();
      }
    }
  }

  @Override
  public void onApplicationStart(SparkListenerApplicationStart start) {
    record(
        "the application",
        open ->
            open.write(
                fact("applicationStart")
                    .with("time", start.time())
                    .with("name", start.appName())
                    .with("id", Reflect.unwrap(start.appId()))
                    .with("attempt", Reflect.unwrap(start.appAttemptId()))
                    .with("user", start.sparkUser())
                    .with("host", conf.get("spark.driver.host", null))));
  }

  @Override
  public void onApplicationEnd(SparkListenerApplicationEnd end) {
    record(
        "the application",
        open ->
            open.write(
                fact("applicationEnd")
                    .with("time", end.time())
                    .with("code", call(end, "exitCode"))));
  }

  @Override
  public void onStageSubmitted(SparkListenerStageSubmitted stage) {
    record("a stage", open -> tasks.stageStarted(stage.stageInfo(), stage.properties()));
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd task) {
    record("a task", open -> tasks.taskEnded(task));
  }

  @Override
  public void onStageCompleted(SparkListenerStageCompleted stage) {
    record("a stage", open -> tasks.stageEnded(stage.stageInfo()));
  }

  @Override
  public void onOtherEvent(SparkListenerEvent event) {
    record(
        "a query",
        open -> {
          if (is(event, "SparkListenerSQLExecutionStart")) {
            queries.started(event);
          } else if (is(event, "SparkListenerSQLExecutionEnd")) {
            queries.ended(event);
          } else if (is(event, "SparkListenerConnectOperationStarted")) {
            queries.requested(event);
          } else {
            Facts told =
                is(event, "ExternalCatalogEvent")
                    ? Catalogs.describe(event)
                    : Streams.describe(event);
            if (told != null) {
              open.write(told);
            }
          }
        });
  }

  private interface Recording {
    void into(Spool spool) throws Exception;
  }

  private void record(String what, Recording recording) {
    Spool open = spool;
    if (open != null && !Guard.run("record " + what, () -> recording.into(open))) {
      Guard.run("record " + what, open::miss);
    }
  }
}
