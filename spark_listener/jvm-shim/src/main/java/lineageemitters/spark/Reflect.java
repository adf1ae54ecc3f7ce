package lineageemitters.spark;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import scala.Option;
import scala.collection.Iterator;

/**
 * Reaches Spark's internals by name. Their signatures differ between Scala 2.12 and 2.13 and
 * between Spark versions, so linking to them would take a jar for each.
 */
final class Reflect {
  private static final class Known {
    final Set<String> types = new HashSet<>();
    final Map<String, Optional<Method>> methods = new ConcurrentHashMap<>();
    String name;
  }

  private static final ClassValue<Known> KNOWN =
      new ClassValue<Known>() {
        @Override
        protected Known computeValue(Class<?> type) {
          Known known = new Known();
          // Not getSimpleName, which throws for some Scala classes on Java 8.
          String name = type.getName();
          name = name.endsWith("$") ? name.substring(0, name.length() - 1) : name;
          known.name = name.substring(Math.max(name.lastIndexOf('.'), name.lastIndexOf('$')) + 1);
          known.types.add(known.name);
          if (type.getSuperclass() != null) {
            known.types.addAll(get(type.getSuperclass()).types);
          }
          for (Class<?> each : type.getInterfaces()) {
            known.types.addAll(get(each).types);
          }
          return known;
        }
      };

  private Reflect() {}

  /** The simple name of the value's class. */
  static String kind(Object value) {
    return value == null ? null : KNOWN.get(value.getClass()).name;
  }

  /** Whether the value's class, or any of its supertypes, has this simple name. */
  static boolean is(Object value, String type) {
    return value != null && extend(value.getClass(), type);
  }

  static boolean extend(Class<?> type, String name) {
    return KNOWN.get(type).types.contains(name);
  }

  static Object module(String name) throws ReflectiveOperationException {
    return Class.forName(name + "$").getField("MODULE$").get(null);
  }

  /**
   * Calls methods without arguments, each on the last one's result. Null if any is missing or gives
   * None.
   */
  static Object call(Object target, String... names) throws ReflectiveOperationException {
    for (int i = 0; i < names.length && target != null; i++) {
      Method method = method(target.getClass(), names[i]);
      target = method == null ? null : unwrap(method.invoke(target));
    }
    return target;
  }

  /** Calls the first method of this name that takes these arguments. */
  static Object callWith(Object target, String name, Object... arguments)
      throws ReflectiveOperationException {
    if (target == null) {
      return null;
    }
    Map<String, Optional<Method>> methods = KNOWN.get(target.getClass()).methods;
    String key = name + "/" + arguments.length;
    Method method =
        methods.computeIfAbsent(key, k -> taking(target.getClass(), name, arguments)).orElse(null);
    return method == null ? null : unwrap(method.invoke(target, arguments));
  }

  /**
   * A private field, which Scala may have given a prefix. Reading one never forces a lazy value.
   */
  static Object field(Object target, String name) throws ReflectiveOperationException {
    for (Class<?> type = target == null ? null : target.getClass();
        type != null;
        type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (field.getName().equals(name) || field.getName().endsWith("$$" + name)) {
          field.setAccessible(true);
          return unwrap(field.get(target));
        }
      }
    }
    return null;
  }

  /** A value of a Scala or Java map. */
  @SuppressWarnings("unchecked")
  static Object get(Object map, String key) {
    if (map instanceof scala.collection.Map) {
      return unwrap(((scala.collection.Map<Object, Object>) map).get(key));
    }
    return map instanceof Map ? ((Map<?, ?>) map).get(key) : null;
  }

  static Object unwrap(Object value) {
    if (value instanceof Option) {
      return ((Option<?>) value).isDefined() ? ((Option<?>) value).get() : null;
    }
    return value;
  }

  static String text(Object value) {
    return value == null ? null : value.toString();
  }

  /** A Scala or Java collection or an array as a list; anything else as an empty one. */
  static List<Object> list(Object value) {
    if (value instanceof Object[]) {
      return Arrays.asList((Object[]) value);
    }
    List<Object> items = new ArrayList<>();
    if (value instanceof scala.collection.Iterable) {
      for (Iterator<?> each = ((scala.collection.Iterable<?>) value).iterator(); each.hasNext(); ) {
        items.add(each.next());
      }
    } else if (value instanceof Iterable) {
      ((Iterable<?>) value).forEach(items::add);
    }
    return items;
  }

  /** What these methods give for each item of a collection. */
  static List<Object> each(Object items, String... names) throws ReflectiveOperationException {
    List<Object> results = new ArrayList<>();
    for (Object item : list(items)) {
      results.add(call(item, names));
    }
    return results;
  }

  private static Method method(Class<?> type, String name) {
    Map<String, Optional<Method>> methods = KNOWN.get(type).methods;
    Optional<Method> found = methods.get(name);
    if (found == null) {
      try {
        found = Optional.of(opened(type.getMethod(name)));
      } catch (NoSuchMethodException missing) {
        found = Optional.empty();
      }
      methods.put(name, found);
    }
    return found.orElse(null);
  }

  private static Optional<Method> taking(Class<?> type, String name, Object[] arguments) {
    for (Method method : type.getMethods()) {
      boolean fits =
          method.getName().equals(name) && method.getParameterCount() == arguments.length;
      for (int i = 0; fits && i < arguments.length; i++) {
        Class<?> parameter = method.getParameterTypes()[i];
        fits =
            arguments[i] == null || parameter.isPrimitive() || parameter.isInstance(arguments[i]);
      }
      if (fits) {
        return Optional.of(opened(method));
      }
    }
    return Optional.empty();
  }

  /** A public method's class need not be public. The JDK's own classes refuse to be opened. */
  private static Method opened(Method method) {
    if (!method.getDeclaringClass().getName().startsWith("java.")) {
      method.setAccessible(true);
    }
    return method;
  }
}
