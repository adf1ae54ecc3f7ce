package lineageemitters.spark;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * Evidence of why the JVM is ending. Spark's own ApplicationEnd reports exit code 0 even after a
 * crash, so we record which thread began the shutdown, and from where.
 */
final class Ending {
  private static final int MAX_FRAMES = 16;

  private static volatile Throwable uncaught;

  private Ending() {}

  static void watchMainThread() {
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (thread.getName().equals("main")) {
        Thread.UncaughtExceptionHandler next = thread.getUncaughtExceptionHandler();
        thread.setUncaughtExceptionHandler(
            (failed, error) -> {
              uncaught = error;
              next.uncaughtException(failed, error);
            });
      }
    }
  }

  static Facts of(String thread) {
    return Facts.of("thread", thread);
  }

  static Facts ofThisJvm() {
    Facts evidence = of("unknown");
    for (Map.Entry<Thread, StackTraceElement[]> entry : Thread.getAllStackTraces().entrySet()) {
      String name = entry.getKey().getName();
      if (name.matches(
          "SIG(TERM|INT|HUP) handler")) { // It also kills the job's Python, which may exit first.
        return of(name);
      }
      List<String> frames = new ArrayList<>();
      for (StackTraceElement frame : entry.getValue()) {
        frames.add(frame.getClassName() + "." + frame.getMethodName());
      }
      int at = frames.indexOf("java.lang.Shutdown.runHooks");
      if (at >= 0) {
        evidence =
            of(name).with("frames", frames.subList(at, Math.min(frames.size(), at + MAX_FRAMES)));
      }
    }
    return evidence.with("error", uncaught == null ? null : Errors.describe(uncaught));
  }
}
