package lineageemitters.spark;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;

/**
 * For {@code spark.plugins}. It gives the listener a queue of its own, which no other listener can
 * fill.
 */
public final class LineagePlugin implements SparkPlugin {
  @Override
  public DriverPlugin driverPlugin() {
    return new DriverPlugin() {
      @Override
      public Map<String, String> init(SparkContext context, PluginContext plugin) {
        Guard.run("start", () -> attach(context, plugin.conf()));
        return Collections.emptyMap();
      }
    };
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return null;
  }

  private static void attach(SparkContext context, SparkConf conf)
      throws ReflectiveOperationException {
    // An executor dies if it lacks a plugin's class. As a listener, we stay in a conf that the job
    // uses again.
    conf.set(
        "spark.plugins",
        String.join(",", others(conf.get("spark.plugins", ""), LineagePlugin.class)));
    List<String> listeners = others(conf.get("spark.extraListeners", ""), LineageListener.class);
    listeners.add(LineageListener.class.getName());
    conf.set("spark.extraListeners", String.join(",", listeners));
    Reflect.callWith(
        Reflect.call(context, "listenerBus"), "addToQueue", new LineageListener(conf), "lineage");
  }

  private static List<String> others(String listed, Class<?> ours) {
    List<String> names = new ArrayList<>();
    for (String name : listed.split(",")) {
      if (!name.trim().isEmpty() && !name.trim().equals(ours.getName())) {
        names.add(name.trim());
      }
    }
    return names;
  }
}
