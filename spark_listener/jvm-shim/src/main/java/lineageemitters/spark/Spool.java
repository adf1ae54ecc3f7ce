package lineageemitters.spark;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/**
 * An application's facts, a JSON object a line, in a folder that only its owner can read.
 *
 * <p>They fill {@code 1.jsonl}, then {@code 2.jsonl} and so on, so that the reader can delete what
 * it has done with. The driver holds a lock on {@code driver} while it lives.
 */
final class Spool {
  static final int FORMAT = 2;

  private static final long PART_BYTES = 8 << 20;
  private static final int MAX_PARTS = 128;
  private static final String MISSED = "\n{\"fact\":\"missed\"}\n";

  private final Path folder;
  private final Copier copier;
  private final RandomAccessFile lock;
  // Not a channel, which closes for good when a thread that writes to it is interrupted.
  private OutputStream file;
  private int part;
  private long size;
  private boolean missed;
  private boolean closed;

  /** The {@code copier} may be null. */
  Spool(String parent, Copier copier) throws IOException {
    this.copier = copier;
    folder =
        Files.createTempDirectory(Files.createDirectories(Paths.get(parent)), "lineage-emitters-");
    lock = new RandomAccessFile(folder.resolve("driver").toFile(), "rw");
    try {
      lock.getChannel().tryLock();
    } catch (IOException noLocksOnThisFileSystem) {
      // Then `import spark` cannot tell that we still run.
    }
    nextPart();
  }

  Path folder() {
    return folder;
  }

  static Facts fact(String kind) {
    return Facts.of("fact", kind);
  }

  static byte[] line(Facts fact) {
    return fact.appendTo(new StringBuilder(512))
        .append('\n')
        .toString()
        .getBytes(StandardCharsets.UTF_8);
  }

  /** Never fails. What cannot be written is owned up to by the next fact that can. */
  synchronized void write(Facts fact) {
    if (closed) {
      return;
    }
    try {
      if (size > PART_BYTES && !"ending".equals(fact.get("fact"))) {
        // The first part stays, since it says whose facts these are.
        if (part >= MAX_PARTS && Files.exists(folder.resolve((part - MAX_PARTS + 2) + ".jsonl"))) {
          throw new IOException("1 GiB of facts is waiting to be read");
        }
        nextPart();
      }
      if (missed) {
        file.write(MISSED.getBytes(StandardCharsets.UTF_8));
        missed = false;
      }
      byte[] line = line(fact);
      size += line.length;
      file.write(line);
    } catch (IOException error) {
      missed = true;
      Guard.warn(
          "spool",
          "cannot write to "
              + folder
              + " ("
              + error.getMessage()
              + "). The job goes on, "
              + "and its lineage will have a gap.");
    }
  }

  /** Something could not be recorded. */
  synchronized void miss() {
    write(fact("missed"));
  }

  synchronized boolean hasMissed() {
    return missed;
  }

  synchronized void close() throws IOException {
    closed = true;
    try {
      file.close();
    } finally {
      lock.close();
    }
  }

  private void nextPart() throws IOException {
    OutputStream last = file;
    file = new FileOutputStream(folder.resolve((part + 1) + ".jsonl").toFile(), true);
    part++;
    size = 0;
    if (last != null) {
      last.close();
    }
    if (copier != null) {
      copier.add(folder.resolve(part + ".jsonl"));
    }
  }
}
