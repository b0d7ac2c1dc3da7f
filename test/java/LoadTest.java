import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import stickle.Model;
import stickle.StickleException.Status;
import stickle.Tensor;

public class LoadTest {
  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private Path write(String name, byte[] bytes) throws IOException {
    return Files.write(folder.getRoot().toPath().resolve(name), bytes);
  }

  private static byte[] read(String name) throws IOException {
    return Files.readAllBytes(Path.of(name));
  }

  private static void assertRefused(String reason, Path file) {
    Checks.assertFails(
        Status.LIBRARY, "cannot load '" + file + "': " + reason, () -> Model.load(file));
  }

  @Test
  public void theWrongFileIsAnError() throws IOException {
    assertRefused("there is no such file", Path.of("absent.so"));
    assertRefused("it is not a regular file", Path.of("simulated"));
    assertRefused("it is not a compiled model", write("empty.so", new byte[0]));
    assertRefused("it is a library, but not a model", Path.of("simulated/libzdnn-sim.so"));
    assertRefused("the jar holds no model", Path.of("stickle.jar"));
    assertRefused("", write("cut.jar", Arrays.copyOf(read("scorer.jar"), 5000)));
    byte[] jar = read("scorer.jar");
    jar[new String(jar, ISO_8859_1).indexOf("kernel.")] ^= 1;
    assertRefused("the jar is damaged", write("damaged.jar", jar));
    byte[] library = read("types.so");
    for (int bytes : new int[] {10, 100, library.length / 2, library.length - 1}) {
      assertRefused("the file is truncated", write("cut.so", Arrays.copyOf(library, bytes)));
    }
    Checks.assertFails(
        Status.MACHINE, "but this machine is", () -> Model.load(Path.of("foreign.jar")));
    Checks.assertBadInput("the thread count is -1", () -> Model.load(Path.of("types.so"), -1));
  }

  @Test
  public void aReplacedFileGivesTheNewModel() throws IOException {
    Path path = write("model.so", read("types.so"));
    try (Model old = Model.load(path)) {
      Files.move(write("new.so", read("greeter.so")), path, REPLACE_EXISTING);
      try (Model fresh = Model.load(path)) {
        assertEquals(4, old.inputs().size());
        assertEquals(1, fresh.inputs().size());
      }
    }
  }

  @Test
  public void aJarMayHaveAnyName() throws IOException {
    Path jar = Files.write(folder.newFolder("a %b!").toPath().resolve("#c"), read("scorer.jar"));
    try (Model model = Model.load(jar)) {
      new Scorer(2).check(model.run(new Scorer(2).inputs()));
    }
  }

  @Test
  public void aResourceIsLoaded() {
    try (Model model = Model.load(Model.class.getResource("/META-INF/stickle/model.so"), 1)) {
      new Scorer(2).check(model.run(new Scorer(2).inputs()));
    }
  }

  /** As in an application server. */
  @Test
  public void eachClassLoaderHasItsOwnModel() throws Exception {
    for (String name : new String[] {"scorer.jar", "digits.jar"}) {
      URL[] path = {Path.of(name).toUri().toURL()};
      try (URLClassLoader loader = new URLClassLoader(path, null)) {
        Class<?> model = loader.loadClass("com.ibm.onnxmlir.OMModel");
        String signature = (String) model.getMethod("inputSignature").invoke(null);
        assertTrue(signature.contains(name.equals("digits.jar") ? "pixels" : "amounts"));
      }
    }
  }

  private static Set<String> listUnpackedLibraries() throws IOException {
    return Files.readAllLines(Path.of("/proc/self/maps")).stream()
        .filter(line -> line.contains("/library.so"))
        .map(line -> line.substring(line.indexOf('/')))
        .collect(Collectors.toSet());
  }

  /** Nothing of the loader stays in a variable of the caller's. */
  private static void useInOwnClassLoader() throws Exception {
    URL[] path = {Path.of("digits.jar").toUri().toURL()};
    try (URLClassLoader loader = new URLClassLoader(path, null)) {
      loader.loadClass("com.ibm.onnxmlir.OMModel").getMethod("inputSignature").invoke(null);
    }
  }

  @Test(timeout = 60_000)
  public void aModelEndsWithItsClassLoader() throws Exception {
    Set<String> before = listUnpackedLibraries();
    useInOwnClassLoader();
    assertFalse(before.containsAll(listUnpackedLibraries()));
    while (!before.containsAll(listUnpackedLibraries())) {
      System.gc();
      Thread.sleep(10);
    }
  }

  @Test
  public void manyThreadsShareManyModels() throws Exception {
    try (Model first = Scorer.load();
        Model second = Model.load(Path.of("scorer.jar"), 2)) {
      Checks.inThreads(
          16,
          number -> {
            Scorer scorer = new Scorer(number);
            for (int call = 0; call < 100; ++call) {
              scorer.check((call % 2 == 0 ? first : second).run(scorer.inputs()));
            }
          });
    }
  }

  @Test
  public void closingLetsRunningCallsFinish() throws Exception {
    Scorer scorer = new Scorer(20_000);
    Map<String, Tensor> inputs = scorer.inputs();
    for (int round = 0; round < 10; ++round) {
      Path library = write("closed.so", read("scorer.so"));
      Model model = Model.load(library, 2);
      AtomicInteger started = new AtomicInteger();
      Checks.inThreads(
          4,
          number ->
              assertThrows(
                  IllegalStateException.class,
                  () -> {
                    while (true) {
                      if (started.incrementAndGet() > 8) {
                        model.close();
                      }
                      assertEquals(-scorer.ids[9], model.run(inputs).get(1).buffer().getLong(72));
                    }
                  }));
      assertFalse(Files.readString(Path.of("/proc/self/maps")).contains(library.toString()));
    }
  }
}
