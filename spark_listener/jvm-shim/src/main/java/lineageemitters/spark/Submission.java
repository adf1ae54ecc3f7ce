package lineageemitters.spark;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;

/**
 * What spark-submit was asked to run, and by whom. The rest of its command and environment may hold
 * secrets.
 */
final class Submission {
  private static final List<String> SWITCHES =
      Arrays.asList("--verbose", "-v", "--supervise", "--load-spark-defaults");
  private static final String[] PARENT_VARIABLES = {
    "OPENLINEAGE_CONTEXT",
    "OPENLINEAGE_PARENT_ID",
    "OPENLINEAGE_ROOT_PARENT_ID",
    "LINEAGE_EMITTERS_COMMIT"
  };

  private Submission() {}

  static Facts describe(Facts facts) throws IOException {
    List<String> words = commandLine();
    Facts environment = new Facts();
    for (String name : PARENT_VARIABLES) {
      environment.with(name, System.getenv(name));
    }
    facts.with("folder", System.getProperty("user.dir")).with("environment", environment.orNull());
    int at = words.indexOf("org.apache.spark.deploy.worker.DriverWrapper");
    if (at >= 0
        && at + 3 < words.size()) { // A standalone cluster's: the worker, the jar, the class.
      return facts.with("mainFile", words.get(at + 2)).with("mainClass", words.get(at + 3));
    }
    at = words.indexOf("org.apache.spark.deploy.SparkSubmit") + 1;
    while (at > 0 && at < words.size() && words.get(at).startsWith("-")) {
      if (words.get(at).equals("--class") && at + 1 < words.size()) {
        facts.with("mainClass", words.get(at + 1));
      }
      at += SWITCHES.contains(words.get(at)) || words.get(at).contains("=") ? 1 : 2;
    }
    if (at > 0 && at < words.size()) {
      List<String> rest = words.subList(at + 1, words.size());
      facts.with("mainFile", Errors.withoutCredentials(words.get(at)));
      facts.flag(
          "script",
          rest.contains("-e") || rest.contains("-f")); // Of spark-sql, which is else a shell.
    }
    return facts;
  }

  private static List<String> commandLine() throws IOException {
    Path exact = Paths.get("/proc/self/cmdline");
    if (Files.isReadable(exact)) {
      return Arrays.asList(
          new String(Files.readAllBytes(exact), StandardCharsets.UTF_8).split("\0"));
    }
    return Arrays.asList(System.getProperty("sun.java.command", "").split(" "));
  }
}
