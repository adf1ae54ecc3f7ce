package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.callWith;
import static lineageemitters.spark.Reflect.is;
import static lineageemitters.spark.Reflect.list;
import static lineageemitters.spark.Reflect.text;

import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * What catalogs tell of their tables.
 *
 * <p>A DDL command's plan has only a table's name, and a table is known by its location. So the
 * catalog is asked, once. That may take the network, and Spark waits for its listeners when it
 * stops, so the wait is bounded.
 */
final class Catalogs {
  private static final long WAIT_MILLISECONDS = 800;
  private static final int MAX_PARTITIONS = 1000;

  static final class Found {
    final Facts facts = new Facts();
    Object table; // The connector's own object, if the catalog is a plugin.
  }

  private FutureTask<Found> asking;

  /**
   * An event of the session catalog, which shows that a command was not skipped. Null if it tells
   * nothing.
   */
  static Facts describe(Object event) throws ReflectiveOperationException {
    String kind = Reflect.kind(event);
    if (!kind.matches("(Create|Drop|Rename)TableEvent|CreatePartitionsEvent")) {
      return null;
    }
    List<Facts> partitions = new ArrayList<>();
    for (Object spec : list(call(event, "partSpecs"))) {
      Facts partition = new Facts();
      for (Object pair : list(spec)) {
        partition.with(text(call(pair, "_1")), text(call(pair, "_2")));
      }
      partitions.add(partition);
    }
    return Spool.fact("catalog")
        .with("kind", kind)
        .with("database", call(event, "database"))
        .with("table", call(event, "name"))
        .with(
            "partitions",
            partitions.isEmpty() || partitions.size() > MAX_PARTITIONS ? null : partitions);
  }

  /** The command's table as it is now. Null if it is gone, or the catalog is slow to answer. */
  Found lookUp(Object command, Places places, long ended) {
    if (asking != null && !asking.isDone()) {
      return null;
    }
    asking = new FutureTask<>(() -> ask(command, places, ended));
    Thread thread = new Thread(asking, "lineage-emitters-catalog");
    thread.setDaemon(true);
    thread.start();
    try {
      return asking.get(WAIT_MILLISECONDS, TimeUnit.MILLISECONDS);
    } catch (ExecutionException | TimeoutException noAnswer) {
      return null;
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
      return null;
    } finally {
      asking = asking.isDone() ? null : asking;
    }
  }

  private static Found ask(Object command, Places places, long ended)
      throws ReflectiveOperationException {
    Object named = null;
    for (String field :
        new String[] {
          "newName", "tableDesc", "targetTable", "table", "name", "child", "tableName"
        }) {
      Object each = call(command, field);
      each = is(each, "CatalogTable") ? call(each, "identifier") : each;
      if (named == null
          && (is(each, "TableIdentifier")
              || is(each, "ResolvedTable")
              || is(each, "ResolvedIdentifier"))) {
        named = each;
      }
    }
    if (is(named, "TableIdentifier")) {
      Object database = call(named, "database");
      database = database == null ? call(command, "oldName", "database") : database;
      return inSession(text(database), text(call(named, "table")), command, places, ended);
    }
    Object catalog = call(named, "catalog");
    Object identifier = renamed(command, call(named, "identifier"), text(call(catalog, "name")));
    boolean isSession = "spark_catalog".equals(call(catalog, "name"));
    if (isSession && !is(catalog, "SparkSessionCatalog")) { // Delta's would read the table's log.
      String database = text(list(call(identifier, "namespace")).get(0));
      return inSession(database, text(call(identifier, "name")), command, places, ended);
    }
    Found found = new Found();
    found.table = callWith(catalog, "loadTable", identifier);
    places.describeName(catalog, identifier, found.facts);
    places.describe(found.table, found.facts);
    found.facts.with("created", Iceberg.created(Iceberg.tableOf(found.table)));
    return found;
  }

  private static Found inSession(
      String database, String name, Object command, Places places, long ended)
      throws ReflectiveOperationException {
    Object catalog = call(places.session, "sessionState", "catalog");
    Object identifier =
        Class.forName("org.apache.spark.sql.catalyst.TableIdentifier")
            .getConstructor(String.class, scala.Option.class)
            .newInstance(name, scala.Option.apply(database));
    Found found = new Found();
    try {
      Object table = callWith(catalog, "getTableMetadata", identifier);
      if ((Long) call(table, "createTime") <= ended) { // Else it is another table, made since.
        places.describe(table, found.facts);
        return found;
      }
    } catch (InvocationTargetException error) {
      if (!is(error.getCause(), "NoSuchTableException")) {
        throw error;
      }
    }
    Facts target = Commands.target(command, places);
    if (!Reflect.kind(command).startsWith("Create")
        || target.get("location") != null
        || target.get("jdbc") != null) {
      return null;
    }
    places.describe(identifier, found.facts); // The job has dropped or renamed it already.
    found.facts.with(
        "location", Places.location(callWith(catalog, "defaultTablePath", identifier)));
    return found;
  }

  private static Object renamed(Object command, Object identifier, String catalog)
      throws ReflectiveOperationException {
    if (!is(command, "RenameTable")) {
      return identifier;
    }
    List<Object> parts = list(call(command, "newName"));
    parts = parts.subList(parts.size() > 2 && parts.get(0).equals(catalog) ? 1 : 0, parts.size());
    Object namespace =
        parts.size() > 1
            ? parts.subList(0, parts.size() - 1).toArray(new String[0])
            : call(identifier, "namespace");
    return Class.forName("org.apache.spark.sql.connector.catalog.Identifier")
        .getMethod("of", String[].class, String.class)
        .invoke(null, namespace, parts.get(parts.size() - 1));
  }
}
