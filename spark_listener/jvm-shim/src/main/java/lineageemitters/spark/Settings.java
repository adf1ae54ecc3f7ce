package lineageemitters.spark;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import scala.Tuple2;

/** Which of Spark's settings may go where. */
final class Settings {
  static final String OWN = "spark.lineageEmitters.";

  private static final String OFFICIAL = "spark.openlineage.";
  private static final int MAX_VALUE = 4000;
  private static final Pattern PUBLIC =
      Pattern.compile(
          "spark\\.openlineage\\.(namespace|appName|applicationRunId|context|(parent|rootParent)(RunId|JobName|JobNamespace)"
              + "|(job|run)\\.tags|job\\.owners\\..+)|spark\\.lineageEmitters\\.(namespace|commit|progressEvery)"
              + "|spark\\.(master|submit\\.deployMode)");
  private static final Pattern SECRET =
      Pattern.compile(
          "(?i)secret|passw|pwd|token|credential|key$|key\\.|jaas|auth|headers\\.|urlParams\\.");

  private final SparkConf conf;
  private final List<String> listed = new ArrayList<>();

  Settings(SparkConf conf) {
    this.conf = conf;
    for (String key : conf.get(OFFICIAL + "capturedProperties", "").split("[,;\\[\\]]")) {
      if (!key.trim().isEmpty()) {
        listed.add(key.trim());
      }
    }
  }

  boolean switchOff() {
    for (String value :
        new String[] {
          System.getenv("LINEAGE_EMITTERS_DISABLED"), conf.get(OWN + "disabled", null),
          conf.get(OFFICIAL + "disabled", null), System.getenv("OPENLINEAGE_DISABLED")
        }) {
      if (value != null && !value.trim().isEmpty()) { // The strongest that is set holds.
        return value.trim().matches("(?i)1|true|yes|on");
      }
    }
    return false;
  }

  String spoolFolder() {
    return conf.get(OWN + "spool", System.getProperty("java.io.tmpdir"));
  }

  /** In a session that has changed these settings. */
  boolean overwritesDynamically(Object changed) {
    String key = "spark.sql.sources.partitionOverwriteMode";
    String own = Reflect.text(Reflect.get(changed, key));
    return "dynamic".equalsIgnoreCase(own == null ? conf.get(key, "") : own);
  }

  String copyUri() {
    String uri = conf.get(OWN + "copy", "").trim();
    return uri.isEmpty() ? null : uri;
  }

  /** What may be on the disk. */
  Facts forSpool() {
    Facts passed = new Facts();
    for (Tuple2<String, String> entry : conf.getAll()) {
      if (PUBLIC.matcher(entry._1()).matches()) {
        passed.with(entry._1(), Errors.withoutCredentials(entry._2()));
      }
    }
    return passed;
  }

  /** With the backend's address and key, so it goes through a pipe. */
  Facts forTranslator() {
    Facts passed = new Facts();
    for (Tuple2<String, String> entry : conf.getAll()) {
      if (entry._1().startsWith(OWN) || entry._1().startsWith(OFFICIAL)) {
        passed.with(entry._1(), entry._2());
      }
    }
    return passed;
  }

  Facts properties() {
    return properties(key -> conf.get(key, null));
  }

  /** The properties that the user has asked to see. */
  Facts properties(Function<String, Object> lookup) {
    Facts found = new Facts();
    for (String key : listed) {
      String value = Reflect.text(lookup.apply(key));
      if (value != null) {
        value = Errors.withoutCredentials(value.substring(0, Math.min(value.length(), MAX_VALUE)));
        found.with(key, isSecret(key) || isRedacted(value) ? "***" : value);
      }
    }
    return found.orNull();
  }

  private boolean isSecret(String key) {
    return SECRET.matcher(key).find() || isRedacted(key);
  }

  private boolean isRedacted(String text) {
    return Pattern.compile(conf.get("spark.redaction.regex", "(?i)secret|password|token"))
        .matcher(text)
        .find();
  }
}
