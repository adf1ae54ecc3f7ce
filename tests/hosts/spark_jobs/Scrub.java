package lineageemitters.spark;

import java.io.BufferedReader;
import java.io.InputStreamReader;

/**
 * Gives what the shim would keep of each line: a kind, a text and perhaps a URL, with tabs between
 * them.
 */
public class Scrub {
  public static void main(String[] arguments) {
    new BufferedReader(new InputStreamReader(System.in))
        .lines()
        .map(line -> line.split("\t"))
        .forEach(
            given ->
                System.out.println(
                    given[0].equals("url")
                        ? Jdbc.url(given[1])
                        : given[0].equals("error")
                            ? Errors.describe(given[1])
                            : Jdbc.withoutLiterals(given[1], given[2])));
  }
}
