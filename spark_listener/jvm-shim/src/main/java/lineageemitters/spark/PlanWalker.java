package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.is;
import static lineageemitters.spark.Reflect.list;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;

/**
 * Flattens an analyzed plan into a table of nodes, with the root first.
 *
 * <p>A reference to a column is its expression id, one to a node is {@code {"node": index}}, and a
 * literal is null. Only the fields named here are read, so no literal, row or option gets out.
 */
final class PlanWalker {
  private static final int MAX_NODES = 200_000;
  private static final int MAX_CHARACTERS = 16 << 20;

  private static final String[] TRAITS = {
    "Command", "AggregateFunction", "SubqueryExpression", "OffsetWindowFunction", "RowLevelWrite"
  };

  /** A type, then the fields to take from it. */
  private static final String[][] FIELDS = {
    {"Project", "projectList"},
    {"Filter", "condition"},
    {"Join", "condition"},
    {"AsOfJoin", "condition", "asOfCondition"},
    {"LateralJoin", "right", "condition"},
    {"Aggregate", "groupingExpressions", "aggregateExpressions"},
    {"Window", "windowExpressions"},
    {"Sort", "order"},
    {"Deduplicate", "keys"},
    {"DeduplicateWithinWatermark", "keys"},
    {"Generate", "generator", "generatorOutput"},
    {"Expand", "projections"},
    {"WithCTE", "plan"},
    {"CTERelationDef", "id"},
    {"CTERelationRef", "cteId"},
    {"UnionLoop", "id"},
    {"UnionLoopRef", "loopId"},
    {"SubqueryExpression", "plan"},
    {"OuterReference", "e"},
    {"GetStructField", "extractFieldName"},
    {"WithField", "name"},
    {"UpdateFields", "fieldOps"},
    {
      "MergeRows", "matchedInstructions", "notMatchedInstructions", "notMatchedBySourceInstructions"
    },
    {"Instruction", "condition", "outputs"},
    {"RowLevelWrite", "condition"},
    {"DeleteFromTable", "condition"},
    // Delta's
    {
      "MergeIntoCommand",
      "source",
      "condition",
      "matchedClauses",
      "notMatchedClauses",
      "notMatchedBySourceClauses"
    },
    {"UpdateCommand", "updateExpressions", "condition"},
    {"DeleteCommand", "condition"},
    {"DeltaMergeIntoClause", "condition", "actions"},
    {"DeltaMergeAction", "targetColNameParts"},
  };

  /**
   * Their output is their child's, or their list's. Asking for it would take time for each level
   * below.
   */
  private static final String[] PLAIN_OUTPUT = {"Project", "Filter", "SubqueryAlias", "Sort"};

  private static final String[] STRUCTS = {"CreateNamedStruct", "UpdateFields", "ArraysZip"};

  /** What there is to take from the nodes of one class. */
  private static final class Shape {
    final List<String> traits = new ArrayList<>();
    final List<String> fields = new ArrayList<>();
    boolean hasOutput;
    boolean isStruct;
  }

  private static final ClassValue<Shape> SHAPES =
      new ClassValue<Shape>() {
        @Override
        protected Shape computeValue(Class<?> type) {
          Shape shape = new Shape();
          for (String trait : TRAITS) {
            if (Reflect.extend(type, trait)) {
              shape.traits.add("is" + trait);
            }
          }
          for (String[] fields : FIELDS) {
            if (Reflect.extend(type, fields[0])) {
              shape.fields.addAll(Arrays.asList(fields).subList(1, fields.length));
            }
          }
          shape.hasOutput = !extendsAny(type, PLAIN_OUTPUT);
          shape.isStruct = extendsAny(type, STRUCTS);
          return shape;
        }
      };

  private final Places places;
  private final List<Object> queue = new ArrayList<>();
  private final Map<Object, Integer> indexes = new IdentityHashMap<>();

  private PlanWalker(Places places) {
    this.places = places;
  }

  /**
   * Unless {@code whole}, only the leaves. Past the limits, the last node has the class {@code
   * TooLarge} and stands for all that are left, and the leaves that were not reached follow it.
   */
  static Facts.Written walk(Object plan, Places places, boolean whole)
      throws ReflectiveOperationException {
    PlanWalker walker = new PlanWalker(places);
    StringBuilder json = new StringBuilder("[");
    int at = 0;
    walker.reference(plan);
    // No recursion: a plan can be thousands of nodes deep.
    for (;
        whole && at < walker.queue.size() && at < MAX_NODES && json.length() < MAX_CHARACTERS;
        at++) {
      walker.describe(walker.queue.get(at)).appendTo(json).append(',');
    }
    if (at < walker.queue.size()) {
      json.append(whole ? "{\"class\":\"TooLarge\"}," : "");
      int limit = json.length() + MAX_CHARACTERS;
      for (Object leaf : leaves(walker.queue.subList(at, walker.queue.size()))) {
        if (json.length() > limit) {
          json.append("{\"class\":\"TooLarge\"},");
          break;
        }
        walker.describe(leaf).appendTo(json).append(',');
      }
    }
    json.setLength(Math.max(json.length() - 1, 1));
    return new Facts.Written(json.append(']'));
  }

  /** Those of subqueries too. */
  static List<Object> leaves(List<Object> plans) throws ReflectiveOperationException {
    List<Object> leaves = new ArrayList<>();
    List<Object> work = new ArrayList<>(plans);
    Map<Object, Object> seen = new IdentityHashMap<>();
    for (int at = 0; at < work.size() && seen.size() < MAX_NODES; at++) {
      Object node = work.get(at);
      if (is(node, "LogicalPlan") && !is(node, "Command") && seen.put(node, node) == null) {
        List<Object> children = list(call(node, "children"));
        work.addAll(children);
        work.addAll(list(call(node, "subqueries")));
        if (children.isEmpty()) {
          leaves.add(node);
        }
      }
    }
    return leaves;
  }

  private Facts describe(Object node) throws ReflectiveOperationException {
    Shape shape = SHAPES.get(node.getClass());
    Facts facts = Facts.of("class", Reflect.kind(node));
    for (String trait : shape.traits) {
      facts.with(trait, true);
    }
    for (String field : shape.fields) {
      facts.with(field, value(call(node, field)));
    }
    if (Commands.is(node)) {
      return Commands.describe(node, places, facts)
          .with("query", value(Commands.query(node)))
          .with("changes", value(Commands.changed(node)));
    }
    List<Object> children = list(call(node, "children"));
    facts.with("children", is(node, "In") ? withoutLiterals(children) : values(children));
    if (is(node, "LogicalPlan")) {
      facts.with("output", shape.hasOutput ? value(call(node, "output")) : null);
      if (children.isEmpty()) {
        // The names of other leaves' columns may be made from expressions, with their literals.
        boolean isStored = !Reflect.kind(node).matches(".*RDD|LocalRelation|\\w+Ref|CommandResult");
        places.describeLeaf(
            node, facts.with("columns", isStored ? Places.columns(node) : new ArrayList<>()));
      }
    } else if (is(node, "Alias")) {
      facts.with("id", call(node, "exprId", "id"));
    } else if (is(node, "Cast")) {
      Object from =
          call(children.get(0), "dataType", "catalogString"); // Which ignores what may be null.
      facts.with("changesType", !from.equals(call(node, "dataType", "catalogString")));
    } else if (is(node, "GetArrayStructFields")) {
      facts.with("extractFieldName", call(node, "field", "name"));
    } else if (shape.isStruct) {
      Object type = call(node, "dataType");
      facts.with(
          "names",
          list(call(is(type, "ArrayType") ? call(type, "elementType") : type, "fieldNames")));
    }
    return facts;
  }

  private Object value(Object value) throws ReflectiveOperationException {
    if (value == null || value instanceof Long || value instanceof String) {
      return value;
    }
    if (is(value, "Attribute")) {
      return call(value, "exprId", "id");
    }
    if (is(value, "TreeNode")) {
      return is(value, "Literal") ? null : reference(value);
    }
    return value instanceof scala.collection.Iterable ? values(list(value)) : Reflect.kind(value);
  }

  private List<Object> values(List<Object> items) throws ReflectiveOperationException {
    List<Object> values = new ArrayList<>(items.size());
    for (Object item : items) {
      values.add(value(item));
    }
    return values;
  }

  /** A list of constants takes no room, however long it is. */
  private List<Object> withoutLiterals(List<Object> items) throws ReflectiveOperationException {
    List<Object> values = new ArrayList<>();
    for (Object item : items) {
      if (!is(is(item, "Cast") ? call(item, "child") : item, "Literal")) {
        values.add(value(item));
      }
    }
    return values;
  }

  private Facts reference(Object node) {
    if (indexes.putIfAbsent(node, queue.size()) == null) {
      queue.add(node);
    }
    return Facts.of("node", indexes.get(node));
  }

  private static boolean extendsAny(Class<?> type, String[] names) {
    for (String name : names) {
      if (Reflect.extend(type, name)) {
        return true;
      }
    }
    return false;
  }
}
