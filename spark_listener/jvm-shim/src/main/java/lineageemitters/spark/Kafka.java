package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.get;
import static lineageemitters.spark.Reflect.list;
import static lineageemitters.spark.Reflect.text;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Kafka's brokers, topics and offsets. Its other options can hold a password. */
final class Kafka {
  private Kafka() {}

  static Facts describe(Object options) {
    Facts facts = Facts.of("servers", option(options, "kafka.bootstrap.servers"));
    for (String key : new String[] {"topic", "subscribe", "subscribePattern", "assign"}) {
      facts.with(key, option(options, key));
    }
    return facts;
  }

  /** Offsets are JSON: by topic, then by partition. */
  static Facts describeBatch(Object stream, Object start, Object end)
      throws ReflectiveOperationException {
    return Facts.of(
            "servers", text(get(Reflect.field(stream, "executorKafkaParams"), "bootstrap.servers")))
        .with("start", call(start, "json"))
        .with("end", call(end, "json"));
  }

  /**
   * Each as topic, partition, start and end. An offset is negative if it was left to the task to
   * find.
   */
  static void describeRanges(Object rdd, Facts facts) throws ReflectiveOperationException {
    List<Object> ranges = new ArrayList<>();
    for (Object each : Rdds.ancestry(rdd)) {
      for (Object range :
          list(Reflect.is(each, "KafkaSourceRDD") ? Reflect.field(each, "offsetRanges") : null)) {
        Object where = call(range, "topicPartition");
        ranges.add(
            Arrays.asList(
                call(where, "topic"),
                call(where, "partition"),
                call(range, "fromOffset"),
                call(range, "untilOffset")));
      }
    }
    facts.with("ranges", ranges);
  }

  /** A streaming writer's options keep the letter case that the job gave them. */
  private static String option(Object options, String key) {
    Object value = get(options, key);
    for (Object pair :
        list(value == null && options instanceof scala.collection.Map ? options : null)) {
      value =
          key.equalsIgnoreCase(text(((scala.Tuple2<?, ?>) pair)._1()))
              ? ((scala.Tuple2<?, ?>) pair)._2()
              : value;
    }
    return text(value);
  }
}
