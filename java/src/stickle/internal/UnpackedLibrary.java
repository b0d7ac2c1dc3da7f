package stickle.internal;

import java.io.IOException;
import java.net.JarURLConnection;
import java.net.URISyntaxException;
import java.net.URL;
import java.net.URLConnection;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import stickle.StickleException;

/** A library in a private temporary folder. Once it is loaded, it no longer needs the file. */
final class UnpackedLibrary implements AutoCloseable {
  static final String ADVICE =
      "java.io.tmpdir must name a folder that has room, and is not mounted noexec";

  /** A model looks for these in its own folder, which for its user is the jar's. */
  private static final String[] NEIGHBOURS = {"libzdnn.so.0", "libzdnn-sim.so"};

  final Path path;

  private UnpackedLibrary() throws IOException {
    path = Files.createTempDirectory("stickle-").toAbsolutePath().resolve("library.so");
  }

  static UnpackedLibrary from(URL source) throws IOException {
    URLConnection connection = source.openConnection();
    // A cached jar would stay open, and hide a newer one of its name.
    connection.setUseCaches(false);
    JarURLConnection jar =
        connection instanceof JarURLConnection ? (JarURLConnection) connection : null;
    try (CheckedInputStream bytes =
        new CheckedInputStream(connection.getInputStream(), new CRC32())) {
      UnpackedLibrary library = new UnpackedLibrary();
      try {
        Files.copy(bytes, library.path);
        // Java itself does not test the checksum of an entry.
        long expected = jar == null ? -1 : jar.getJarEntry().getCrc();
        if (expected != -1 && expected != bytes.getChecksum().getValue()) {
          throw new StickleException(StickleException.Status.LIBRARY, "the jar is damaged");
        }
        library.linkNeighbours(jar == null ? source : jar.getJarFileURL());
      } catch (IOException | RuntimeException problem) {
        library.close();
        throw problem;
      }
      return library;
    }
  }

  private void linkNeighbours(URL origin) throws IOException {
    Path file;
    try {
      file = origin.getProtocol().equals("file") ? Paths.get(origin.toURI()) : null;
    } catch (URISyntaxException | IllegalArgumentException notAPath) {
      file = null;
    }
    for (String name : NEIGHBOURS) {
      if (file != null && Files.exists(file.resolveSibling(name))) {
        Files.createSymbolicLink(path.resolveSibling(name), file.resolveSibling(name));
      }
    }
  }

  @Override
  public void close() {
    try (DirectoryStream<Path> files = Files.newDirectoryStream(path.getParent())) {
      for (Path file : files) {
        Files.delete(file);
      }
      Files.delete(path.getParent());
    } catch (IOException ignored) {
      // NFS keeps a file that is in use, which is no reason to fail a load.
    }
  }
}
