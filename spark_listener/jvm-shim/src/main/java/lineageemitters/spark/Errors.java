package lineageemitters.spark;

import java.util.regex.Pattern;

/** Text that is safe to put on the disk: no plans, no quoted values, no credentials. */
final class Errors {
  private static final int MAX_LINE = 2000;
  private static final int MAX_CAUSES = 20;

  /**
   * In Azure's URIs, what stands before the @ is the container. A password may hold slashes. On the
   * web and in HDFS, though, a number before the first slash is a port, and the @ is in the path.
   */
  private static final Pattern USER =
      Pattern.compile(
          "(?<!abfs|abfss|wasb|wasbs)://(?!(?<=hdfs://|https?://)[^\\s/@:]+:\\d{1,5}/)"
              + "(?:[^\\s/@]+|[^\\s/@:]+:\\S+)@");

  private static final String[][] CREDENTIALS = {
    {"(?i)(jdbc:oracle:\\w+:)\\S+@", "$1@"},
    {
      "(?i)(password|passwd|pwd|secret|token|key|signature|sig)=(?:\\{[^}]*\\}|\"[^\"]*\"|[^\\s&;]+)",
      "$1=***"
    },
  };

  private static final String TYPES =
      "(?:TINY|SMALL|BIG)?INT|FLOAT|DOUBLE|BOOLEAN|STRING|BINARY|DATE|TIMESTAMP\\w*|(?:DECIMAL|VARCHAR|ARRAY|MAP|STRUCT)[(<][^\"]*";

  /** The ways in which Spark and JDBC drivers quote the data that they choked on. */
  private static final String[][] QUOTED = {
    {"(?i)\\bVALUES ?\\(.*?( was aborted|$)", "VALUES (...)$1"},
    {
      "(?i)\\b(Detail|Where|record parsing|Malformed \\w+ record|Bad record|duplicate key value is)\\b:? .*",
      "$1: ..."
    },
    {"(?<![\\w'])'.*?('(?![\\w'])|$)", "'...'"},
    // Spark puts types and the names of settings in double quotes too, and databases put names
    // there.
    {
      "(?<!\\b(?:relation|table|column|constraint|schema|database|role|user|type) )(?<![\\w\")>])"
          + "\"(?!(?:"
          + TYPES
          + ")\"|spark\\.[\\w.]+\")[^\"]*(\"|$)",
      "\"...\""
    },
    {"(?i)\\b(value|index|input) -?\\d[\\w.:-]*(?<![.:])", "$1 ..."},
  };

  private Errors() {}

  /** The first line of an error and of its root cause. Later lines hold plans and SQL. */
  static String describe(Throwable error) {
    Throwable root = error;
    for (int depth = 0; root.getCause() != null && depth < MAX_CAUSES; depth++) {
      root = root.getCause();
    }
    String outer = summary(error);
    String inner = summary(root);
    return outer.contains(inner) ? outer : outer + "\nCaused by " + inner;
  }

  /** For an error of which only the text is left. */
  static String describe(String message) {
    String[] lines = message.trim().split("\n");
    String line = lines[0];
    for (int i = 1;
        i < lines.length && message.contains("Traceback (most recent call last)");
        i++) {
      if (lines[i].matches("[\\w.]*(Error|Exception)\\b.*")
          && !lines[i].startsWith("org.apache.")) {
        line = lines[i]; // A Python traceback names its error last.
      }
    }
    line = withoutCredentials(line.substring(0, Math.min(line.length(), MAX_LINE)));
    for (String[] rule : QUOTED) {
      line = line.replaceAll(rule[0], rule[1]);
    }
    return line;
  }

  static String withoutUser(String text) {
    return text.indexOf('@') < 0 ? text : USER.matcher(text).replaceAll("://");
  }

  static String withoutCredentials(String text) {
    text = withoutUser(text);
    for (String[] rule : CREDENTIALS) {
      text = text.replaceAll(rule[0], rule[1]);
    }
    return text;
  }

  private static String summary(Throwable error) {
    return Reflect.kind(error) + ": " + describe(String.valueOf(error.getMessage()));
  }
}
