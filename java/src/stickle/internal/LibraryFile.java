package stickle.internal;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.net.URI;
import java.net.URL;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.zip.ZipFile;
import stickle.StickleException;
import stickle.StickleException.Status;

/**
 * Finds a model's library, and loads it. It names the file as runtime/loader/LibraryFile.cpp does,
 * which needs a newer C++ library than old systems have.
 */
public final class LibraryFile {
  /** Where --EmitJNI puts the library. */
  public static final String JAR_ENTRY = "META-INF/stickle/model.so";

  private static final int ZIP_MAGIC = 0x504b0304;

  private LibraryFile() {}

  /** Takes a library, or a jar that holds one. */
  public static Handle load(Path path, int threads) {
    Bridge.link();
    try {
      if (!Files.isRegularFile(path)) {
        throw refusal(Files.exists(path) ? "it is not a regular file" : "there is no such file");
      }
      return isJar(path) ? unpackAndOpen(findInJar(path), threads) : open(path, threads);
    } catch (IOException | StickleException problem) {
      throw explain(path, problem);
    }
  }

  public static Handle load(URL library, int threads) {
    Bridge.link();
    try {
      return unpackAndOpen(library, threads);
    } catch (IOException | StickleException problem) {
      throw explain(library, problem);
    }
  }

  private static StickleException refusal(String reason) {
    return new StickleException(Status.LIBRARY, reason);
  }

  private static StickleException explain(Object source, Exception problem) {
    boolean isOurs = problem instanceof StickleException;
    return new StickleException(
        isOurs ? ((StickleException) problem).status() : Status.LIBRARY,
        "cannot load '" + source + "': " + (isOurs ? problem.getMessage() : problem));
  }

  private static boolean isJar(Path path) throws IOException {
    try (RandomAccessFile file = new RandomAccessFile(path.toFile(), "r")) {
      return file.length() >= Integer.BYTES && file.readInt() == ZIP_MAGIC;
    }
  }

  private static URL findInJar(Path path) throws IOException {
    try (ZipFile jar = new ZipFile(path.toFile())) {
      if (jar.getEntry(JAR_ENTRY) == null) {
        throw refusal("the jar holds no model; `stickle onnx-mlir --EmitJNI` makes one that does");
      }
    }
    String file = path.toUri().toString().replace("!", "%21");
    return URI.create("jar:" + file + "!/" + JAR_ENTRY).toURL();
  }

  private static Handle unpackAndOpen(URL library, int threads) throws IOException {
    try (UnpackedLibrary copy = UnpackedLibrary.from(library)) {
      return open(copy.path, threads);
    }
  }

  private static Handle open(Path path, int threads) throws IOException {
    Charset encoding = Charset.forName(System.getProperty("sun.jnu.encoding", "UTF-8"));
    while (true) {
      String name = nameByIdentity(path);
      Handle model;
      try {
        model = new Handle("model", Bridge.load(name.getBytes(encoding), threads), Bridge::release);
      } catch (StickleException failure) {
        throw new StickleException(failure.status(), failure.getMessage().replace(name + ": ", ""));
      }
      // If the file was replaced meanwhile, the name lies, and must not stay in use.
      if (name.equals(nameByIdentity(path))) {
        return model;
      }
      model.close();
    }
  }

  /** dlopen matches by name, so a prefix that changes no path spells out the file's identity. */
  private static String nameByIdentity(Path path) throws IOException {
    Map<String, Object> identity = Files.readAttributes(path, "unix:dev,ino");
    StringBuilder name = new StringBuilder();
    for (String key : new String[] {"dev", "ino"}) {
      for (long number = (Long) identity.get(key); number != 0; number >>>= 1) {
        name.append((number & 1) != 0 ? "/." : "/");
      }
      name.append("/..");
    }
    return name.append(path.toAbsolutePath()).toString();
  }
}
