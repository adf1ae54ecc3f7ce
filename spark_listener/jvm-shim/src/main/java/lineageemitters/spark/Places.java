package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.get;
import static lineageemitters.spark.Reflect.is;
import static lineageemitters.spark.Reflect.list;
import static lineageemitters.spark.Reflect.text;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Where data lies, as one Spark session sees it: paths, tables and their catalogs. */
final class Places {
  private static final int MAX_PATHS = 10_000;
  private static final int MAX_TYPE = 4000;

  final Object session;

  Places(Object session) {
    this.session = session;
  }

  String applicationId() throws ReflectiveOperationException {
    return text(call(session, "sparkContext", "applicationId"));
  }

  void describeLeaf(Object leaf, Facts facts) throws ReflectiveOperationException {
    facts.flag("streaming", call(leaf, "isStreaming"));
    if (is(leaf, "LogicalRDD")) {
      facts.with("rdd", call(leaf, "rdd", "id"));
    } else {
      Guard.run("name a dataset", () -> describe(leaf, facts));
    }
  }

  /** Takes a relation, a table or a table's name. Returns whether it was one. */
  boolean describe(Object thing, Facts facts) throws ReflectiveOperationException {
    while (is(thing, "SubqueryAlias") || is(thing, "Project") || is(thing, "View")) {
      thing = call(thing, "child");
    }
    if (is(thing, "LogicalRelation")) {
      describeRelation(call(thing, "relation"), facts);
      describe(call(thing, "catalogTable"), facts);
      facts.with("given", text(Reflect.field(call(thing, "stream"), "qualifiedBasePath")));
    } else if (is(thing, "HiveTableRelation")) {
      describe(call(thing, "tableMeta"), facts);
    } else if (is(thing, "CatalogTable")) {
      describeCatalogTable(thing, facts);
    } else if (is(thing, "TableIdentifier")) {
      Object database = call(thing, "database");
      Object tables = database == null ? call(session, "sessionState", "catalog") : null;
      facts
          .with("database", database)
          .with("current", call(tables, "getCurrentDatabase"))
          .with("table", call(thing, "table"))
          .with("catalog", sessionCatalog());
    } else if (is(thing, "DataSourceV2ScanRelation")
        || is(thing, "StreamingDataSourceV2ScanRelation")) {
      describe(call(thing, "relation"), facts);
      describeStream(thing, facts);
    } else if (is(thing, "NamedRelation")
        || is(thing, "StreamingDataSourceV2Relation")
        || is(thing, "ResolvedTable")
        || is(thing, "ResolvedIdentifier")) {
      describeName(call(thing, "catalog"), call(thing, "identifier"), facts);
      describeTable(call(thing, "table"), call(thing, "options"), facts);
      describeStream(thing, facts);
    } else if (is(thing, "Table")) {
      describeTable(thing, null, facts);
    } else {
      return false;
    }
    return true;
  }

  /** For a connector that is told its target in options. */
  void describeOptions(String connector, Object options, Facts facts)
      throws ReflectiveOperationException {
    if (connector == null) {
      return;
    }
    facts.with("format", connector);
    if (connector.startsWith("Jdbc")) {
      facts.with("jdbc", Jdbc.describe(options));
    } else if (connector.startsWith("Kafka")) {
      facts.with("kafka", Kafka.describe(options));
    } else if (connector.startsWith("Delta")) {
      facts.with("provider", "delta").with("location", qualified(text(get(options, "path"))));
      facts.with("partitionColumns", Delta.partitionColumns(options));
    }
  }

  /** A table of a catalog plugin. */
  void describeName(Object catalog, Object identifier, Facts facts)
      throws ReflectiveOperationException {
    if (catalog == null || identifier == null) {
      return;
    }
    List<Object> namespace = list(call(identifier, "namespace"));
    String name = (String) call(catalog, "name");
    String table = (String) call(identifier, "name");
    if (table.contains("/")) { // As in delta.`/data/sales`.
      boolean isDelta =
          namespace.size() == 1 && "delta".equalsIgnoreCase((String) namespace.get(0));
      facts.with("location", qualified(table)).with("provider", isDelta ? "delta" : null);
      return;
    }
    facts.with(
        "database",
        namespace.isEmpty() ? null : String.join(".", namespace.toArray(new String[0])));
    facts.with("table", table);
    if (is(catalog, "JDBCTableCatalog")) {
      facts.with(
          "jdbc", Jdbc.describeServer(call(Reflect.field(catalog, "options"), "parameters")));
    } else if (name.equals("spark_catalog")) {
      facts.with("catalog", sessionCatalog().flag("plugin", is(catalog, "SparkSessionCatalog")));
    } else {
      String prefix = "spark.sql.catalog." + name + ".";
      String uri = setting(prefix + "uri");
      Facts own = Facts.of("name", name).with("warehouse", address(setting(prefix + "warehouse")));
      own.with("uri", uri != null && uri.startsWith("jdbc:") ? Jdbc.url(uri) : address(uri));
      if ("glue".equalsIgnoreCase(setting(prefix + "type"))
          || String.valueOf(setting(prefix + "catalog-impl")).endsWith(".GlueCatalog")) {
        own.with("glue", glue(setting(prefix + "glue.id"), setting(prefix + "client.region")));
      }
      boolean isHive = uri == null && "hive".equalsIgnoreCase(setting(prefix + "type"));
      facts.with("catalog", (isHive ? sessionCatalog() : own).with("plugin", true));
    }
  }

  /** A location that the job may have given without a scheme. */
  String qualified(String location) throws ReflectiveOperationException {
    return qualified(location, call(session, "sparkContext"));
  }

  /** Null if that takes a SparkContext, and there is none. */
  static String qualified(String location, Object context) throws ReflectiveOperationException {
    if (location == null || location.isEmpty()) {
      return null;
    }
    if (location.startsWith("file:") && !location.startsWith("file:/")) {
      return "file:" + new File(location.substring("file:".length())).getAbsolutePath();
    }
    Path path = new Path(location);
    if (path.toUri().getScheme() != null) {
      return location(path);
    }
    Configuration hadoop = (Configuration) call(context, "hadoopConfiguration");
    try { // The default file system, which Spark has opened long since.
      return hadoop == null ? null : location(FileSystem.get(hadoop).makeQualified(path));
    } catch (IOException error) {
      throw new ReflectiveOperationException(error);
    }
  }

  static String location(Object path) {
    if (path == null) {
      return null;
    }
    return Errors.withoutUser((path instanceof URI ? new Path((URI) path) : path).toString());
  }

  /**
   * Each as its name and type. One that the source only adds on request, such as a row's file, has
   * no type.
   */
  static List<Object> columns(Object plan) throws ReflectiveOperationException {
    return described(call(plan, "output"), is(plan, "LeafNode"));
  }

  static List<Object> fields(Object struct) throws ReflectiveOperationException {
    List<Object> fields = described(call(struct, "fields"), false);
    return fields.isEmpty() ? null : fields;
  }

  private static List<Object> described(Object columns, boolean ofSource)
      throws ReflectiveOperationException {
    List<Object> described = new ArrayList<>();
    for (Object column : list(columns)) {
      String type = (String) call(column, "dataType", "catalogString");
      boolean isAdded = ofSource && get(call(column, "metadata", "map"), "__metadata_col") != null;
      type = type.length() > MAX_TYPE ? type.substring(0, MAX_TYPE) + "..." : type;
      described.add(Arrays.asList(call(column, "name"), isAdded ? null : type));
    }
    return described;
  }

  private void describeRelation(Object relation, Facts facts) throws ReflectiveOperationException {
    facts.with("format", Reflect.kind(relation));
    if (is(relation, "HadoopFsRelation")) {
      Object index = call(relation, "location");
      facts.with("format", Reflect.kind(call(relation, "fileFormat")));
      if (is(index, "TahoeFileIndex")) {
        Delta.describeIndex(index, facts);
      } else {
        describeFiles(call(index, "rootPaths"), call(relation, "options"), facts);
      }
    } else if (is(relation, "JDBCRelation")) {
      facts.with("jdbc", Jdbc.describe(call(relation, "jdbcOptions", "parameters")));
    } else if (is(relation, "KafkaRelation")) {
      facts.with("kafka", Kafka.describe(Reflect.field(relation, "sourceOptions")));
    } else if (is(relation, "DeltaCDFRelation")) {
      Object log = call(relation, "snapshotWithSchemaMode", "snapshot", "deltaLog");
      facts.with("provider", "delta").with("location", location(call(log, "dataPath")));
    }
  }

  private void describeFiles(Object roots, Object options, Facts facts)
      throws ReflectiveOperationException {
    List<Object> paths = list(roots);
    List<String> locations = new ArrayList<>();
    for (Object path : paths.subList(0, Math.min(paths.size(), MAX_PATHS))) {
      locations.add(path instanceof String ? qualified((String) path) : location(path));
    }
    facts.with("paths", locations).flag("morePaths", paths.size() > MAX_PATHS);
    facts.with("given", address(text(get(options, "path")))); // Its globs are still in it.
    facts.flag(
        "listed",
        "false".equals(get(options, "__globPaths__"))); // Spark has picked these files itself.
    facts.with("base", qualified(text(get(options, "basePath"))));
  }

  private void describeCatalogTable(Object table, Facts facts) throws ReflectiveOperationException {
    String provider = String.valueOf(call(table, "provider")).toLowerCase(Locale.ROOT);
    if (!String.valueOf(call(table, "identifier", "table")).contains("/")) {
      describe(call(table, "identifier"), facts);
    }
    if (provider.endsWith("jdbc")) {
      facts.with("jdbc", Jdbc.describe(call(table, "storage", "properties")));
    } else if (facts.get("location") == null) {
      facts.with("location", qualified(location(call(table, "storage", "locationUri"))));
    }
    facts.with("provider", provider.equals("delta") ? provider : null);
    if (facts.get("columns") == null) { // A leaf has its own.
      facts.with("schema", fields(call(table, "schema")));
      facts.with("partitionColumns", list(call(table, "partitionColumnNames")));
    }
  }

  private void describeTable(Object table, Object options, Facts facts)
      throws ReflectiveOperationException {
    table = is(table, "RowLevelOperationTable") ? call(table, "table") : table;
    if (table == null) {
      return;
    }
    facts.with("format", Reflect.kind(table));
    if (is(table, "V1Table")) {
      describeCatalogTable(call(table, "v1Table"), facts);
    } else if (is(table, "FileTable")) {
      describeFiles(call(table, "paths"), options, facts);
    } else if (is(table, "JDBCTable")) {
      facts.with("jdbc", Jdbc.describe(call(table, "jdbcOptions", "parameters")));
    } else if (is(table, "KafkaTable")) {
      facts.with("kafka", facts.get("kafka") == null ? Kafka.describe(options) : null);
    } else if (is(table, "DeltaTableV2")) { // Its other methods may read its log.
      facts.with("provider", "delta").with("location", qualified(location(call(table, "path"))));
    } else if (Iceberg.tableOf(table) != null) {
      Iceberg.describe(Iceberg.tableOf(table), this, facts);
    } else if (!is(table, "StagedDeltaTableV2") && facts.get("table") != null) {
      facts.with("location", qualified(text(get(call(table, "properties"), "location"))));
    }
    boolean isQuiet =
        !is(table, "DeltaTableV2") && !is(table, "FileTable") && facts.get("kafka") == null;
    if (facts.get("columns") == null && isQuiet) {
      facts.with("schema", fields(call(table, "schema")));
    }
  }

  /** Spark 3.5 keeps no table in a micro-batch's leaf. */
  private void describeStream(Object leaf, Facts facts) throws ReflectiveOperationException {
    Object stream = call(leaf, "stream");
    if (is(stream, "KafkaMicroBatchStream")) {
      facts.with(
          "kafka", Kafka.describeBatch(stream, call(leaf, "startOffset"), call(leaf, "endOffset")));
    } else if (is(stream, "SparkMicroBatchStream")) {
      Iceberg.describe(Reflect.field(stream, "table"), this, facts);
    } else if (facts.get("format") == null) {
      facts.with("format", Reflect.kind(stream));
    }
  }

  private Facts sessionCatalog() throws ReflectiveOperationException {
    String factory = String.valueOf(hiveSetting("hive.metastore.client.factory.class"));
    return Facts.of("uri", address(hiveSetting("hive.metastore.uris")))
        .with("warehouse", qualified(setting("spark.sql.warehouse.dir")))
        .with("glue", factory.contains("AWSGlueDataCatalog") ? glue(null, null) : null);
  }

  /** Only what the job's settings say: AWS is not asked. */
  private Facts glue(String account, String region) throws ReflectiveOperationException {
    return Facts.of(
            "account",
            first(
                account,
                hiveSetting("hive.metastore.glue.catalogid"),
                setting("spark.glue.accountId")))
        .with(
            "region",
            first(
                region,
                hiveSetting("aws.region"),
                System.getenv("AWS_REGION"),
                System.getenv("AWS_DEFAULT_REGION")));
  }

  private static String first(String... values) {
    for (String value : values) {
      if (value != null && !value.trim().isEmpty()) {
        return value.trim();
      }
    }
    return null;
  }

  private String hiveSetting(String key) throws ReflectiveOperationException {
    Object hadoop = call(session, "sharedState", "hadoopConf");
    String value = hadoop instanceof Configuration ? ((Configuration) hadoop).get(key) : null;
    return first(value, setting("spark." + key), setting(key));
  }

  private String setting(String key) throws ReflectiveOperationException {
    return text(
        Reflect.callWith(call(session, "sessionState", "conf"), "getConfString", key, null));
  }

  private static String address(String text) {
    return text == null || text.isEmpty()
        ? null
        : Errors.withoutUser(text).replaceAll("\\?\\w+=.*", "");
  }
}
