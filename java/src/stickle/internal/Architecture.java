package stickle.internal;

import stickle.StickleException;

/** The machines that Stickle compiles for. */
enum Architecture {
  X86_64("amd64", "x86_64"),
  AARCH64("aarch64", "aarch64"),
  S390X("s390x", "s390x");

  private final String javaName;
  final String tripleName;

  Architecture(String javaName, String tripleName) {
    this.javaName = javaName;
    this.tripleName = tripleName;
  }

  static Architecture host() {
    String system = System.getProperty("os.name");
    String name = System.getProperty("os.arch");
    for (Architecture known : values()) {
      if (system.equals("Linux") && known.javaName.equals(name)) {
        return known;
      }
    }
    throw new StickleException(
        StickleException.Status.MACHINE,
        "Stickle's models run on Linux for x86-64, AArch64 or IBM Z, but this is "
            + (system + " for " + name));
  }
}
