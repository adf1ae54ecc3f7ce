package lineageemitters.spark;

import java.util.LinkedHashMap;
import java.util.Map;

/** A JSON object. Null values are left out. Only text, numbers, lists and other facts may go in. */
final class Facts {
  private final Map<String, Object> values = new LinkedHashMap<>();

  /** JSON that is already written. */
  static final class Written {
    final CharSequence json;

    Written(CharSequence json) {
      this.json = json;
    }
  }

  static Facts of(String name, Object value) {
    return new Facts().with(name, value);
  }

  Facts with(String name, Object value) {
    if (value != null) {
      values.put(name, value);
    }
    return this;
  }

  /** Leaves out false too. */
  Facts flag(String name, Object value) {
    return with(name, Boolean.TRUE.equals(value) ? value : null);
  }

  Object get(String name) {
    return values.get(name);
  }

  Facts orNull() {
    return values.isEmpty() ? null : this;
  }

  StringBuilder appendTo(StringBuilder json) {
    json.append('{');
    String separator = "";
    for (Map.Entry<String, Object> entry : values.entrySet()) {
      quote(entry.getKey(), json.append(separator));
      append(entry.getValue(), json.append(':'));
      separator = ",";
    }
    return json.append('}');
  }

  private static void append(Object value, StringBuilder json) {
    if (value == null
        || value instanceof Long
        || value instanceof Integer
        || value instanceof Boolean) {
      json.append(value);
    } else if (value instanceof String) {
      quote((String) value, json);
    } else if (value instanceof Facts) {
      ((Facts) value).appendTo(json);
    } else if (value instanceof Written) {
      json.append(((Written) value).json);
    } else if (value instanceof Iterable) {
      String separator = "";
      json.append('[');
      for (Object item : (Iterable<?>) value) {
        append(item, json.append(separator));
        separator = ",";
      }
      json.append(']');
    } else { // Never its text: that of a Spark object can hold options, literals or rows.
      quote(value instanceof Enum ? ((Enum<?>) value).name() : Reflect.kind(value), json);
    }
  }

  private static void quote(String text, StringBuilder json) {
    json.append('"');
    for (int i = 0; i < text.length(); i++) {
      char each = text.charAt(i);
      if (each < ' ' || each == '"' || each == '\\') {
        json.append("\\u00")
            .append(Character.forDigit(each >> 4, 16))
            .append(Character.forDigit(each & 15, 16));
      } else {
        json.append(each);
      }
    }
    json.append('"');
  }
}
