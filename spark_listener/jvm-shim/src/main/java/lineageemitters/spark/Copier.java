package lineageemitters.spark;

import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkConf;

/**
 * Keeps a copy of the spool at a Hadoop URI, for a driver whose disk dies with it.
 *
 * <p>While the driver lives, the copy has a file {@code alive} with the time of the last round.
 */
final class Copier {
  private static final long EVERY_SECONDS = 30;
  private static final long WAIT_SECONDS = 10;
  private static final int MAX_WAITING = 128;

  /** Held open, since the reader deletes the parts that it has done with. */
  private static final class Part {
    String name;
    RandomAccessFile file;
    long copied;
  }

  private final SparkConf conf;
  private final String uri;
  private final Queue<Part> parts = new ConcurrentLinkedQueue<>();
  private final CountDownLatch ending = new CountDownLatch(1);
  private final CountDownLatch done = new CountDownLatch(1);

  Copier(SparkConf conf, String uri) {
    this.conf = conf.clone();
    this.uri = uri;
  }

  /** The parts before it are whole. */
  void add(java.nio.file.Path file) throws IOException {
    if (parts.size() >= MAX_WAITING) {
      Guard.warn(
          "copy lost", "1 GiB of facts is waiting to be copied, so the copy will have a gap.");
      return;
    }
    Part part = new Part();
    part.name = file.getFileName().toString();
    part.file = new RandomAccessFile(file.toFile(), "r");
    parts.add(part);
  }

  void start(String name) {
    Thread thread =
        new Thread(() -> Guard.run("copy the facts", () -> keep(name)), "lineage-emitters-copy");
    thread.setDaemon(true);
    thread.start();
  }

  /** Begins the last round. */
  void end() {
    ending.countDown();
  }

  void await() throws InterruptedException {
    if (!done.await(WAIT_SECONDS, TimeUnit.SECONDS)) {
      Guard.warn(
          "copy", "the last facts did not reach " + Errors.withoutCredentials(uri) + " in time.");
    }
  }

  private void keep(String name) throws Exception {
    try {
      Object util = Reflect.call(Reflect.module("org.apache.spark.deploy.SparkHadoopUtil"), "get");
      Configuration hadoop = (Configuration) Reflect.callWith(util, "newConfiguration", conf);
      Path folder = new Path(uri, name);
      for (boolean isLast = false; ; isLast = ending.await(EVERY_SECONDS, TimeUnit.SECONDS)) {
        boolean ends = isLast;
        Guard.run(
            "copy the facts to " + Errors.withoutCredentials(uri),
            () -> round(folder, hadoop, ends));
        if (isLast) {
          return;
        }
      }
    } finally {
      done.countDown();
      for (Part part : parts) {
        part.file.close();
      }
    }
  }

  private void round(Path folder, Configuration hadoop, boolean isLast) throws IOException {
    FileSystem store = folder.getFileSystem(hadoop);
    if (!isLast) {
      try (OutputStream alive = store.create(new Path(folder, "alive"), true)) {
        alive.write(Long.toString(System.currentTimeMillis()).getBytes(StandardCharsets.UTF_8));
      }
    }
    for (boolean isWhole = true; isWhole; ) {
      isWhole = parts.size() > 1;
      copy(parts.peek(), store, folder);
      if (isWhole) {
        parts.remove().file.close();
      }
    }
    if (isLast) {
      store.delete(new Path(folder, "alive"), false);
    }
  }

  /** Object stores cannot append, so a part that has grown is written anew. */
  private static void copy(Part part, FileSystem store, Path folder) throws IOException {
    long length = part.file.length();
    if (length == part.copied) {
      return;
    }
    byte[] buffer = new byte[1 << 16];
    part.file.seek(0);
    try (OutputStream copy = store.create(new Path(folder, part.name), true)) {
      for (int read = part.file.read(buffer); read > 0; read = part.file.read(buffer)) {
        copy.write(buffer, 0, read);
      }
    }
    part.copied = length;
  }
}
