package lineageemitters.spark;

import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Forgets its oldest entries, since Spark drops events when its queue is full, and so an end may
 * never come.
 */
@SuppressWarnings("serial")
final class Recent<K, V> extends LinkedHashMap<K, V> {
  private static final int MAX_ENTRIES = 10_000;

  @Override
  protected boolean removeEldestEntry(Map.Entry<K, V> eldest) {
    return size() > MAX_ENTRIES;
  }
}
