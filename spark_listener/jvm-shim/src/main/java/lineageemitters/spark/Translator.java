package lineageemitters.spark;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkConf;

/**
 * The Python process that follows the spool. Its input is a line of settings, and the end of that
 * input tells it that the driver is gone.
 */
final class Translator {
  private static final String PYTHON_KEY = Settings.OWN + "python";
  private static final String RELEASE = "lineage-emitters is done";
  private static final String IN_A_POD = "lineage-emitters ends with the driver";
  private static final long WAIT_SECONDS = 5;
  private static final long POD_SECONDS = 18; // With the copy's 10, under a shutdown hook's 30.
  private static final int MAX_STARTS = 4;
  private static final int KILLED = 128; // An exit code above it is a signal's.

  /** Our Python code, in a jar that `spark-args --bundle` has made. */
  private static final String BUNDLED = "python.zip";

  private static final String PROGRAM =
      String.join(
          "\n",
          "import sys",
          "if sys.version_info < (3, 10): sys.exit('it is older than Python 3.10')",
          // Without the working folder: a job's own select.py or attr.py must not be imported.
          "sys.path = sys.argv[2:] + [p for p in sys.path if p]",
          "import os",
          // A signal to the job's process group must leave it to report.
          "if os.getpid() != os.getpgrp(): os.setsid()",
          "from lineage_emitters_spark.follow import main",
          "main(sys.argv[1])");

  private final String python;
  private final Facts settings;
  private final Path spool;
  private final CountDownLatch released = new CountDownLatch(1);
  private volatile boolean isInAPod;
  private Process process;
  private byte[] lastWords; // Null until the driver ends.

  Translator(SparkConf conf, Facts settings, Path spool) throws IOException {
    this.python = python(conf);
    this.settings = settings;
    this.spool = spool;
    Thread keeper = new Thread(() -> Guard.run("run Python", this::keep), "lineage-emitters");
    keeper.setDaemon(true);
    keeper.start();
  }

  /**
   * Past the wait, the process goes on alone. {@code unwritten} is a last fact that the disk
   * refused.
   */
  void finish(Facts unwritten, boolean wait) throws InterruptedException {
    synchronized (this) {
      lastWords = unwritten == null ? new byte[0] : Spool.line(unwritten);
      tell(lastWords, true);
    }
    if (wait && !released.await(WAIT_SECONDS, TimeUnit.SECONDS) && isInAPod) {
      released.await(POD_SECONDS - WAIT_SECONDS, TimeUnit.SECONDS);
    }
  }

  /** One that is killed is started again, and goes on where it was. */
  private void keep() throws InterruptedException {
    Path bundled = spool.resolve(BUNDLED);
    List<String> command = new ArrayList<>(Arrays.asList(python, "-c", PROGRAM, spool.toString()));
    try {
      // A copy, since Spark deletes the jars that it has fetched before we are done.
      try (InputStream code = Translator.class.getResourceAsStream(BUNDLED)) {
        if (code != null) {
          Files.copy(code, bundled);
          command.add(bundled.toString());
        }
      }
      for (int starts = 1; ; starts++) {
        Process started = start(command);
        String last = relay(started);
        int code = started.waitFor();
        if (code > KILLED && starts < MAX_STARTS) {
          Guard.warn("killed", "the process that makes events was killed, and is started again.");
        } else if (code != 0) {
          throw new IOException(last);
        } else {
          return;
        }
      }
    } catch (IOException error) {
      bundled.toFile().delete();
      Guard.warn(
          "python",
          String.format(
              "%s could not make events (%s). The job goes on. To send them later, run `lineage-emitters import"
                  + " spark %s`. To send them live, set %s to a Python that has lineage-emitters installed.",
              python, error.getMessage(), spool, PYTHON_KEY));
    } finally {
      released.countDown();
    }
  }

  private Process start(List<String> command) throws IOException {
    Process started = new ProcessBuilder(command).redirectOutput(new File("/dev/null")).start();
    synchronized (this) {
      process = started;
      tell(Spool.line(settings), false);
      if (lastWords != null) {
        tell(lastWords, true);
      }
    }
    return started;
  }

  private void tell(byte[] line, boolean isLast) {
    try {
      OutputStream input = process == null ? null : process.getOutputStream();
      if (input != null) {
        input.write(line);
        input.flush();
        if (isLast) {
          input.close();
        }
      }
    } catch (IOException itHasEnded) {
      // Its exit code tells why.
    }
  }

  /** Passes on its warnings, and returns the last of its other lines. */
  private String relay(Process from) {
    String last = "it was killed";
    try (BufferedReader lines =
        new BufferedReader(new InputStreamReader(from.getErrorStream(), StandardCharsets.UTF_8))) {
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        if (line.equals(RELEASE)) {
          released.countDown();
        } else if (line.equals(IN_A_POD)) {
          isInAPod = true;
        } else if (line.startsWith(Guard.PREFIX)
            || line.startsWith("{")) { // A warning, or a console event.
          System.err.println(line);
        } else {
          last = line;
        }
      }
    } catch (IOException itHasEnded) {
      // As above.
    }
    return last;
  }

  private static String python(SparkConf conf) throws IOException {
    if (conf.contains(PYTHON_KEY)) { // Percent-encoded, since $(...) would split it at a space.
      return URLDecoder.decode(conf.get(PYTHON_KEY).replace("+", "%2B"), "UTF-8");
    }
    for (String key : new String[] {"spark.pyspark.python", "spark.pyspark.driver.python"}) {
      if (conf.contains(key)) { // The driver's comes second, as it may be Jupyter.
        return conf.get(key);
      }
    }
    return System.getenv().getOrDefault("PYSPARK_PYTHON", "python3");
  }
}
