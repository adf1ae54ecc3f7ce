package lineageemitters.spark;

import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;

/** Keeps our failures away from the application, with one warning for each cause. */
final class Guard {
  static final String PREFIX = "lineage-emitters: ";

  private static final Set<String> warned = ConcurrentHashMap.newKeySet();

  interface Step {
    void run() throws Throwable;
  }

  private Guard() {}

  /** Returns whether the step worked. */
  static boolean run(String what, Step step) {
    try {
      step.run();
      return true;
    } catch (
        Throwable error) { // Errors too: a Spark that we have not seen may give a LinkageError.
      report(what, error);
      return false;
    }
  }

  /** For a detail whose loss must not take the rest with it. Null if it fails. */
  static <T> T get(String what, Callable<T> step) {
    try {
      return step.call();
    } catch (Throwable error) {
      report(what, error);
      return null;
    }
  }

  static void warn(String cause, String message) {
    if (warned.add(cause)) {
      System.err.println(PREFIX + message.replace('\n', ' '));
    }
  }

  private static void report(String what, Throwable error) {
    String reason;
    try {
      reason = Errors.describe(error);
    } catch (Throwable again) { // Out of memory or of stack, or its getMessage throws.
      reason = error.getClass().getName();
    }
    warn(what, "could not " + what + ": " + reason + ". The job goes on.");
  }
}
