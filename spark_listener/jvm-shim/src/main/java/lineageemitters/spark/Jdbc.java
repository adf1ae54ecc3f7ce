package lineageemitters.spark;

import static lineageemitters.spark.Reflect.get;
import static lineageemitters.spark.Reflect.text;

import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A JDBC source without its credentials, and its query without literals. Only what is known to be
 * safe is kept.
 */
final class Jdbc {
  private static final int MAX_QUERY = 1 << 20;
  private static final String HOST = "(?:\\[[0-9a-fA-F:.]+\\]|[\\w.-]*)(?:\\\\\\w+)?(?::\\d+)?";
  private static final Pattern ADDRESS =
      Pattern.compile(
          "jdbc:(?:[\\w-]+:){1,3}?(?://"
              + HOST
              + "(?:,"
              + HOST
              + "){0,15}(?:/[\\w./$%-]*)?"
              + "|@(?://)?"
              + HOST
              + "(?:[:/][\\w.$-]+)?|[\\w./~-]*)");
  private static final String[] KEPT = {
    "databaseName",
    "database",
    "db",
    "currentSchema",
    "schema",
    "serverName",
    "portNumber",
    "instanceName"
  };
  private static final Pattern SEARCH_PATH =
      Pattern.compile("(?i)search_path(?:=|%3D)((?:[\\w,$\"]|%2[2C4]){1,200})");
  private static final Pattern OPENING = Pattern.compile("\\$(?:[A-Za-z_]\\w*)?\\$|[nN]?[qQ]'.");

  private Jdbc() {}

  static Facts describe(Object options) {
    String url = text(get(options, "url"));
    String table = text(get(options, "dbtable"));
    String query = text(get(options, "query"));
    String sql = table != null ? table : query == null ? null : "(" + query + "\n) q";
    String prefix = text(get(options, "prepareQuery"));
    boolean fits = url != null && sql != null && sql.length() <= MAX_QUERY;
    return describeServer(options)
        .with("from", fits ? withoutLiterals(sql, url) : null)
        .with("with", fits && prefix != null ? withoutLiterals(prefix, url) : null);
  }

  static Facts describeServer(Object options) {
    String url = text(get(options, "url"));
    Facts facts = Facts.of("url", url == null ? null : url(url));
    for (String key : KEPT) {
      Matcher given =
          Pattern.compile("(?i)[?;&:,/]" + key + "=([\\w.,$%\" -]+)(?:[;&]|$)")
              .matcher(String.valueOf(url));
      facts.with(key, given.find() ? given.group(1) : text(get(options, key)));
    }
    Matcher path = SEARCH_PATH.matcher(url + "&" + get(options, "options"));
    return facts.get("currentSchema") == null && path.find()
        ? facts.with("currentSchema", path.group(1))
        : facts;
  }

  /** Null if it has a form that we do not know. */
  static String url(String url) {
    String bare = url.trim();
    if (bare.toLowerCase(Locale.ROOT).startsWith("jdbc:oracle:")) {
      bare = bare.replaceFirst("(?s)^((?:\\w+:){3}).*@", "$1@");
    }
    String[] parts = bare.split("[?;]|:(?=\\w+=)", 2);
    if (parts.length > 1
        && parts[1].matches("(?s)[^=]*@.*")) { // The cut has fallen inside a password.
      return null;
    }
    bare = parts[0].replaceFirst("(?s)//.*@", "//").replaceFirst("/\\w+=.*", "");
    return ADDRESS.matcher(bare).matches() ? bare : null;
  }

  /**
   * Strings are emptied, numbers become 1, and comments go. Positions after GROUP BY or ORDER BY
   * stay.
   */
  static String withoutLiterals(String sql, String url) {
    boolean isMysql = url.matches("(?is)jdbc:(mysql|mariadb|hive2?|spark|databricks|bigquery).*");
    boolean escapes = isMysql || url.matches("(?is)jdbc:(snowflake|redshift|clickhouse|ch):.*");
    boolean hasBrackets = url.matches("(?is)jdbc:(sqlserver|jtds|sqlite):.*");
    StringBuilder kept = new StringBuilder();
    String last = "";
    boolean inList = false;
    for (int at = 0, end; at < sql.length(); at = end) {
      char first = sql.charAt(at);
      Matcher opening = OPENING.matcher(sql).region(at, sql.length());
      String token = "''";
      if (sql.startsWith("--", at) || (isMysql && first == '#')) {
        end = past(sql, "\n", at);
        token = " ";
      } else if (sql.startsWith("/*", at)) {
        end =
            pastComment(
                sql, at, !isMysql && !url.matches("(?is)jdbc:(oracle|snowflake|sqlite):.*"));
        token = " ";
      } else if (first == '\'' || (isMysql && first == '"')) {
        end = pastQuote(sql, at, first, escapes || last.equalsIgnoreCase("e"));
      } else if (opening.lookingAt()) {
        String fence =
            first == '$' ? opening.group() : closing(sql.charAt(opening.end() - 1)) + "'";
        end = past(sql, fence, opening.end());
      } else if (first == '"' || first == '`' || (hasBrackets && first == '[')) {
        end = pastQuote(sql, at, closing(first), false);
        token = sql.substring(at, end);
      } else {
        end = pastWord(sql, at);
        token = sql.substring(at, end);
        boolean isPosition =
            inList && token.length() <= 3 && (last.equals(",") || last.equalsIgnoreCase("by"));
        token = Character.isDigit(first) && !isPosition ? "1" : token;
      }
      kept.append(token);
      if (!token.trim().isEmpty()) {
        inList =
            token.equalsIgnoreCase("by")
                || (inList && !token.matches("(?i)[()]|having|limit|select|offset"));
        last = token;
      }
    }
    return kept.toString();
  }

  private static char closing(char opening) {
    int at = "[({<".indexOf(opening);
    return at < 0 ? opening : "])}>".charAt(at);
  }

  private static int past(String sql, String mark, int from) {
    int at = sql.indexOf(mark, from);
    return at < 0 ? sql.length() : at + mark.length();
  }

  private static int pastComment(String sql, int start, boolean nests) {
    int at = start + 2;
    for (int depth = 1; depth > 0 && at < sql.length(); ) {
      int step = sql.startsWith("*/", at) ? -1 : nests && sql.startsWith("/*", at) ? 1 : 0;
      depth += step;
      at += step == 0 ? 1 : 2;
    }
    return at;
  }

  private static int pastQuote(String sql, int start, char quote, boolean escapes) {
    for (int at = start + 1; at < sql.length(); at++) {
      char each = sql.charAt(at);
      if ((escapes && each == '\\')
          || (each == quote && at + 1 < sql.length() && sql.charAt(at + 1) == quote)) {
        at++;
      } else if (each == quote) {
        return at + 1;
      }
    }
    return sql.length();
  }

  private static int pastWord(String sql, int start) {
    int at = start + 1;
    boolean isNumber = Character.isDigit(sql.charAt(start));
    while (Character.isJavaIdentifierPart(sql.charAt(start))
        && at < sql.length()
        && (Character.isJavaIdentifierPart(sql.charAt(at))
            || (isNumber && sql.charAt(at) == '.'))) {
      at++;
    }
    return at;
  }
}
