package lineageemitters.spark;

import static lineageemitters.spark.Reflect.call;
import static lineageemitters.spark.Reflect.is;
import static lineageemitters.spark.Reflect.list;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;

/** The little that an RDD shows of where its rows come from. */
final class Rdds {
  private static final int MAX_RDDS = 1000;
  private static final int MAX_FILES = 1000;

  /** These name their RDD after its path. */
  private static final Pattern READERS =
      Pattern.compile(
          "(textFile|wholeTextFiles|binaryFiles|sequenceFile|objectFile|hadoopFile|newAPIHadoopFile) at .*");

  private Rdds() {}

  static List<String> pathsOf(String callSite, String name) throws ReflectiveOperationException {
    List<String> paths = new ArrayList<>();
    if (name != null && !name.endsWith("RDD") && READERS.matcher(callSite).matches()) {
      Object context = call(Reflect.module("org.apache.spark.SparkContext"), "getActive");
      for (String path : name.split(",(?![^{]*\\})", MAX_FILES)) {
        paths.add(Places.qualified(path, context));
      }
    }
    paths.removeIf(path -> path == null);
    return paths;
  }

  /** An RDD that has run, and those that it was made from. */
  static List<Object> ancestry(Object rdd) throws ReflectiveOperationException {
    List<Object> found = new ArrayList<>();
    Set<Object> seen = new HashSet<>();
    Deque<Object> work = new ArrayDeque<>();
    for (Object each = rdd; each != null && found.size() < MAX_RDDS; each = work.poll()) {
      if (seen.add(call(each, "id"))) {
        found.add(each);
        // Not `dependencies`, which would set up a shuffle that has not been needed.
        Object known = Reflect.field(each, "dependencies_");
        for (Object parent :
            Reflect.each(known == null ? Reflect.field(each, "deps") : known, "rdd")) {
          work.add(parent == null ? each : parent);
        }
      }
    }
    return found;
  }

  /** The files, folders or globs below an RDD. */
  static Set<String> paths(Object rdd) throws ReflectiveOperationException {
    Set<String> paths = new LinkedHashSet<>();
    for (Object each : ancestry(rdd)) {
      if (is(each, "FileScanRDD")) {
        for (Object partition : list(call(each, "filePartitions"))) {
          for (Object file : list(paths.size() < MAX_FILES ? call(partition, "files") : null)) {
            paths.add(Places.location(call(file, "toPath")));
          }
        }
      } else {
        paths.addAll(pathsOf((String) call(each, "getCreationSite"), (String) call(each, "name")));
      }
    }
    return paths;
  }
}
