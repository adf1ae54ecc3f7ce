package lineageemitters.spark;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * What the tasks of one root query have counted, with each partition counted once.
 *
 * <p>Spark's own sums count a partition again when a sort samples it, a stage is retried, or a
 * speculative copy of its task also succeeds.
 */
final class Tally {
  /**
   * The numbers kept for one query: 16 MiB. Spark's own SQL listener keeps several times as many.
   */
  private static final int MAX_NUMBERS = 2 << 20;

  private static final int MAX_TOLD = 1000;

  /** By counter, then by how many partitions its stage has, then by partition. */
  private final Map<Object, Map<Integer, long[]>> counts = new HashMap<>();

  /** The totals that have been told. */
  private final Map<Object, Long> told = new HashMap<>();

  private int numbers;
  private boolean exact = true;

  void add(Object counter, int partitions, int partition, long count) {
    if (!exact || partition < 0 || partition >= partitions) {
      spoil();
      return;
    }
    Map<Integer, long[]> layouts = counts.computeIfAbsent(counter, key -> new HashMap<>(2));
    if (!layouts.containsKey(partitions) && (numbers += partitions) > MAX_NUMBERS) {
      spoil();
      return;
    }
    long[] each = layouts.computeIfAbsent(partitions, long[]::new);
    each[partition] = Math.max(each[partition], count);
  }

  /** Some tasks were not seen, or there are too many. */
  void spoil() {
    exact = false;
    counts.clear();
  }

  boolean isExact() {
    return exact;
  }

  /** As {@link #total}, and {@link #recounts} will tell if it grows. */
  Long tell(Object counter) {
    Long total = total(counter);
    if (told.size() < MAX_TOLD) {
      told.put(counter, total);
    }
    return total;
  }

  /** Each counter with its new total. A lazy query's scans run after its end, within its root. */
  List<Object> recounts() {
    List<Object> grown = new ArrayList<>();
    for (Map.Entry<Object, Long> each : told.entrySet()) {
      Long total = total(each.getKey());
      if (total != null && !total.equals(each.getValue())) {
        each.setValue(total);
        grown.add(Arrays.asList(each.getKey(), total));
      }
    }
    return grown.isEmpty() ? null : grown;
  }

  /**
   * Null if no task has counted it. Stages that split the same rows differently are not added up.
   */
  Long total(Object counter) {
    Map<Integer, long[]> layouts = counts.get(counter);
    if (layouts == null) {
      return null;
    }
    long most = 0;
    for (long[] each : layouts.values()) {
      most = Math.max(most, Arrays.stream(each).sum());
    }
    return most;
  }
}
