import org.apache.spark.api.java.function.FilterFunction;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Arguments: its folder, and how to end. */
public class Job {
  public static class Own extends SparkListener {
    @Override
    public void onApplicationEnd(SparkListenerApplicationEnd end) {
      System.out.println("the job's own listener has heard the end");
    }
  }

  public static void main(String[] arguments) {
    SparkSession spark = SparkSession.builder().appName("app").getOrCreate();
    spark
        .read()
        .parquet(arguments[0] + "/in/orders.parquet")
        .filter((FilterFunction<Row>) row -> row.getInt(0) > 2)
        .groupBy("person")
        .sum("amount")
        .toDF("person", "total")
        .write()
        .parquet(arguments[0] + "/out/totals");
    if (arguments[1].equals("throw")) {
      throw new IllegalStateException("the model is stale");
    }
    spark.stop();
    if (arguments[1].equals("exit")) {
      System.exit(4);
    }
  }
}
