package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.is;
import static lineageemitters.spark.Reflect.text;
import static lineageemitters.spark.Spool.fact;

import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.util.ShutdownHookManager;

/** What Structured Streaming tells of its queries. */
final class Streams {
  private static final int MAX_OFFSET = 200_000;
  private static final Pattern BATCH =
      Pattern.compile("(?s)(?:.*\n)?id = \\S+\nrunId = (\\S+)\nbatch = \\d+");
  private static final Pattern WITH_PATH =
      Pattern.compile("(?s)(FileStreamSource|DeltaSource)\\[(.*)\\]");

  private Streams() {}

  /** Null for any other event. */
  static Facts describe(Object event) throws ReflectiveOperationException {
    if (is(event, "QueryStartedEvent")) {
      return about("streamStart", event)
          .with("id", text(call(event, "id")))
          .with("name", call(event, "name"))
          .with("time", Instant.parse((String) call(event, "timestamp")).toEpochMilli());
    }
    if (is(event, "QueryTerminatedEvent")) {
      String error = (String) call(event, "exception");
      return about("streamEnd", event)
          .with("error", error == null ? null : Errors.describe(error))
          .flag("stopping", error != null && ShutdownHookManager.get().isShutdownInProgress());
    }
    return is(event, "QueryProgressEvent") ? progress(call(event, "progress")) : null;
  }

  /** The streaming run whose thread gives its queries this description. */
  static String runIn(String description) {
    Matcher batch = description.contains("runId = ") ? BATCH.matcher(description) : null;
    return batch != null && batch.matches() ? batch.group(1) : null;
  }

  /**
   * Null unless it is a micro-batch. One that an earlier run had planned keeps the time of that.
   */
  static Facts batch(Object execution) throws ReflectiveOperationException {
    if (!is(execution, "IncrementalExecution")) {
      return null;
    }
    return Facts.of("run", text(call(execution, "runId")))
        .with("number", call(execution, "currentBatchId"))
        .with("planned", call(execution, "offsetSeqMetadata", "batchTimestampMs"));
  }

  private static Facts progress(Object progress) throws ReflectiveOperationException {
    List<Facts> sources = new ArrayList<>();
    for (Object source : Reflect.list(call(progress, "sources"))) {
      String description = (String) call(source, "description");
      Matcher path = WITH_PATH.matcher(description);
      String kind = description.split("[^\\w.$]", 2)[0];
      sources.add(
          Facts.of("kind", kind.substring(kind.lastIndexOf('.') + 1))
              .with("path", path.matches() ? Errors.withoutUser(path.group(2)) : null)
              .with("start", offset(call(source, "startOffset")))
              .with("end", offset(call(source, "endOffset"))));
    }
    return about("streamProgress", progress)
        .with("batch", call(progress, "batchId"))
        .with("sources", sources);
  }

  private static String offset(Object json) {
    String offset = text(json);
    return offset == null || offset.length() > MAX_OFFSET
        ? null
        : Errors.withoutCredentials(offset);
  }

  private static Facts about(String kind, Object event) throws ReflectiveOperationException {
    return fact(kind)
        .with("run", text(call(event, "runId")))
        .with("time", System.currentTimeMillis());
  }
}
