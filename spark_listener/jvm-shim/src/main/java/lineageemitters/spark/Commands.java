package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.list;
import static lineageemitters.spark.Reflect.text;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** What a command, or the sink of a micro-batch, is aimed at. */
final class Commands {
  private static final int MAX_STEPS = 1000;

  /** Where commands keep their target, from the most telling on. */
  private static final String[] TARGETS = {
    "originalTable",
    "target",
    "logicalRelation",
    "catalogTable",
    "tableDesc",
    "targetTable",
    "table",
    "relation",
    "name",
    "child",
    "tableName",
    "oldName"
  };

  private static final String[] OPTIONS = {"replaceWhere", "partitionOverwriteMode", "mergeSchema"};
  private static final Pattern RESHAPES =
      Pattern.compile(
          "(Alter|Add|Rename|Replace|Drop)\\w*Columns?(Command)?|AlterTable(Rename|SetLocation)Command|RenameTable");
  private static final Pattern CHANGES =
      Pattern.compile("(Create|Replace|Alter|Truncate|Load|Repair)\\w*");

  private Commands() {}

  static boolean is(Object node) {
    return Reflect.is(node, "Command") || isSink(node);
  }

  static boolean isAtTop(Object plan) throws ReflectiveOperationException {
    return first(plan) != null;
  }

  /**
   * A multi-table insert is a union of commands, and in Spark 3.5 a command can stand below its
   * CTEs.
   */
  static Object first(Object plan) throws ReflectiveOperationException {
    while (Reflect.is(plan, "Union") || Reflect.is(plan, "WithCTE")) {
      plan = Reflect.is(plan, "Union") ? list(call(plan, "children")).get(0) : call(plan, "plan");
    }
    return is(plan) ? plan : null;
  }

  static Object query(Object command) throws ReflectiveOperationException {
    Object query = call(command, Reflect.is(command, "CreateViewCommand") ? "plan" : "query");
    boolean isTemporary = String.valueOf(Reflect.kind(call(command, "viewType"))).contains("Temp");
    boolean isReady =
        Reflect.is(query, "LogicalPlan") && Boolean.TRUE.equals(call(query, "resolved"));
    return isReady && !isTemporary && !is(query) ? query : null;
  }

  /** The plan of the table whose rows it changes in place. */
  static Object changed(Object command) throws ReflectiveOperationException {
    Object plan = call(command, Reflect.is(command, "DeleteFromTable") ? "table" : "target");
    return Reflect.is(plan, "LogicalPlan") && Boolean.TRUE.equals(call(plan, "resolved"))
        ? plan
        : null;
  }

  static Facts describe(Object command, Places places, Facts facts)
      throws ReflectiveOperationException {
    Object query = query(command);
    Facts target = target(command, places);
    facts
        .with("isCommand", true)
        .with("target", target)
        .with("columns", query == null ? null : Places.columns(query));
    for (String flag :
        new String[] {
          "overwrite", "isByName", "ifExists", "ignoreIfExists", "cascade", "replace"
        }) {
      facts.flag(flag, call(command, flag));
    }
    facts
        .with("outputColumnNames", orNull(list(call(command, "outputColumnNames"))))
        .with("viewColumns", orNull(Reflect.each(call(command, "userSpecifiedColumns"), "_1")))
        .with("viewType", Reflect.kind(call(command, "viewType")))
        .with(
            "mode",
            isSink(command)
                ? Reflect.kind(call(command, "outputMode"))
                : named(call(command, "mode")))
        .with("operation", named(call(command, "operation", "command")))
        .with(
            "sink", Reflect.kind(isSink(command) ? sinkOf(command) : call(command, "dataSource")));
    Object options =
        call(
            command, Reflect.is(command, "SaveIntoDataSourceCommand") ? "options" : "writeOptions");
    // Only whether they are on: one is a condition, with its literals.
    for (String option : OPTIONS) {
      Object value = Reflect.get(options, option);
      facts.with(option, value == null ? null : !value.toString().matches("(?i)static|false"));
    }
    Object inner = call(command, "query");
    facts.with("wraps", is(inner) ? Reflect.kind(inner) : null);
    facts.with(
        "batchOutput",
        isSink(command) ? Reflect.each(call(query, "output"), "exprId", "id") : null);
    Object deleted = call(command, "deleteExpr");
    facts.flag("replaceWhere", deleted != null && !Reflect.is(deleted, "Literal"));
    describeNewName(command, facts);
    describePartitions(command, query, target, facts);
    return facts;
  }

  static Facts target(Object command, Places places) throws ReflectiveOperationException {
    Facts facts = new Facts();
    if (Reflect.is(command, "InsertIntoHadoopFsRelationCommand")) {
      facts.with("location", Places.location(call(command, "outputPath")));
    } else if (Reflect.is(command, "SaveIntoDataSourceCommand")) {
      places.describeOptions(
          Reflect.kind(call(command, "dataSource")), call(command, "options"), facts);
    } else if (isSink(command)) {
      Object sink = sinkOf(command);
      places.describeOptions(Reflect.kind(sink), call(command, "writeOptions"), facts);
      if (Reflect.is(sink, "FileStreamSink") || Reflect.is(sink, "DeltaSink")) {
        facts.with("location", places.qualified(text(Reflect.field(sink, "path"))));
      }
    } else if (Reflect.is(call(command, "storage"), "CatalogStorageFormat")) {
      facts.with(
          "location", places.qualified(Places.location(call(command, "storage", "locationUri"))));
    } else if (Reflect.is(command, "LoadDataCommand")) {
      facts.with(
          "loads",
          places.qualified(
              (Boolean.TRUE.equals(call(command, "isLocal")) ? "file:" : "")
                  + call(command, "path")));
    }
    for (String field : TARGETS) {
      if (places.describe(part(command, field), facts)) {
        break;
      }
    }
    if (facts.get("location") == null) {
      facts.with("location", places.qualified(text(call(command, "tableSpec", "location"))));
    }
    if (facts.get("schema") == null && Reflect.is(command, "V2CreateTablePlan")) {
      facts.with("schema", Places.fields(call(command, "tableSchema")));
    }
    return facts;
  }

  /** The connector's own object for the target, if the command has one. */
  static Object table(Object command) throws ReflectiveOperationException {
    for (String field : new String[] {"originalTable", "table", "relation", "child"}) {
      Object holder = part(command, field);
      while (Reflect.is(holder, "SubqueryAlias")) {
        holder = call(holder, "child");
      }
      Object table = Reflect.is(holder, "Table") ? holder : call(holder, "table");
      if (Reflect.is(table, "Table")) {
        return table;
      }
    }
    return null;
  }

  /** Whether only the catalog knows where its table is, or what columns that has now. */
  static boolean needsLookUp(Object command, Facts target, boolean located) {
    String kind = Reflect.kind(command);
    if (target.get("table") == null
        || located
        || kind.contains("View")
        || kind.contains("Function")) {
      return false;
    }
    boolean isNamed = target.get("location") != null || target.get("jdbc") != null;
    boolean makesAny = Reflect.is(command, "V2CreateTablePlan") && target.get("jdbc") == null;
    return RESHAPES.matcher(kind).matches()
        || makesAny
        || (!isNamed && CHANGES.matcher(kind).matches());
  }

  /**
   * The table that a command which failed in analysis was to write. Null if it is no such command.
   */
  static Facts attempted(Object execution) throws ReflectiveOperationException {
    Object command = call(execution, "logical");
    command = Reflect.is(command, "UnresolvedWith") ? call(command, "child") : command;
    if (!Reflect.kind(command)
        .matches(
            "InsertIntoStatement|(Create|Replace)TableAsSelect|MergeIntoTable|UpdateTable|DeleteFromTable")) {
      return null;
    }
    for (String field : new String[] {"targetTable", "table", "name"}) {
      Object name = call(command, field);
      name = Reflect.is(name, "SubqueryAlias") ? call(name, "child") : name;
      List<Object> parts =
          list(
              call(
                  name,
                  Reflect.is(name, "UnresolvedIdentifier") ? "nameParts" : "multipartIdentifier"));
      if (!parts.isEmpty()) {
        Object current =
            call(execution, "sparkSession", "sessionState", "catalogManager", "currentNamespace");
        return Facts.of("parts", parts).with("current", list(current));
      }
    }
    return null;
  }

  private static void describeNewName(Object command, Facts facts)
      throws ReflectiveOperationException {
    Object name = call(command, "newName");
    if (name != null && !Reflect.is(command, "RenameColumn")) {
      facts.with(
          "newName", list(Reflect.is(name, "TableIdentifier") ? call(name, "nameParts") : name));
    }
  }

  /** A partition's values are part of its name, and the only constants that are kept. */
  private static void describePartitions(Object command, Object query, Facts target, Facts facts)
      throws ReflectiveOperationException {
    List<Object> columns = Reflect.each(call(command, "partitionColumns"), "name");
    if (columns.isEmpty()) {
      columns = list(target.get("partitionColumns"));
    }
    Facts fixed = new Facts();
    for (String field : new String[] {"staticPartitions", "partition", "partitionSpec"}) {
      Object given = call(command, field);
      for (Object pair : list(given instanceof scala.collection.Map ? given : null)) {
        fixed.with(text(call(pair, "_1")), text(call(pair, "_2")));
      }
    }
    Facts constant = new Facts();
    List<Object> outputs =
        list(
            columns.isEmpty() || Reflect.is(command, "RowLevelWrite")
                ? null
                : call(query, "output"));
    for (Object output : outputs) {
      if (columns.contains(call(output, "name"))) {
        constant.with((String) call(output, "name"), constantOf(call(output, "exprId"), query));
      }
    }
    facts.with("partitionColumns", orNull(columns)).with("staticPartition", fixed.orNull());
    facts.with("constantPartition", constant.orNull());
  }

  /** The literal that a column is set to, if nothing on its way can put another value there. */
  private static String constantOf(Object id, Object plan) throws ReflectiveOperationException {
    for (int steps = 0; steps < MAX_STEPS; steps++, plan = call(plan, "child")) {
      if (!Reflect.kind(plan)
          .matches(
              "Project|Aggregate|Filter|Sort|SubqueryAlias|View|\\w+Limit|Repartition\\w*|Rebalance\\w+|Deduplicate")) {
        return null;
      }
      for (Object each :
          list(call(plan, Reflect.is(plan, "Project") ? "projectList" : "aggregateExpressions"))) {
        if (Reflect.is(each, "Alias") && id.equals(call(each, "exprId"))) {
          Object value = call(each, "child");
          // Other casts can change the value.
          while (Reflect.is(value, "Cast")
              && (Reflect.is(call(value, "child", "dataType"), "StringType")
                  || call(value, "dataType").equals(call(value, "child", "dataType")))) {
            value = call(value, "child");
          }
          if (!Reflect.is(value, "Attribute")) {
            return Reflect.is(value, "Literal") && call(value, "value") != null
                ? value.toString()
                : null;
          }
          id = call(value, "exprId");
          break;
        }
      }
    }
    return null;
  }

  /** The child of most commands is what they read. It is the target only if it is a mere name. */
  static Object part(Object command, String field) throws ReflectiveOperationException {
    Object part = call(command, field);
    return !field.equals("child")
            || Reflect.is(part, "ResolvedTable")
            || Reflect.is(part, "ResolvedIdentifier")
        ? part
        : null;
  }

  private static Object named(Object value) {
    return value instanceof Enum ? value : null;
  }

  private static boolean isSink(Object node) {
    return Reflect.is(node, "WriteToMicroBatchDataSource")
        || Reflect.is(node, "WriteToMicroBatchDataSourceV1");
  }

  private static Object sinkOf(Object node) throws ReflectiveOperationException {
    return Reflect.is(node, "WriteToMicroBatchDataSourceV1") ? call(node, "sink") : table(node);
  }

  private static List<Object> orNull(List<Object> items) {
    return items.isEmpty() ? null : new ArrayList<>(items);
  }
}
