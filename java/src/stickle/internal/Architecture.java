package stickle.internal;

import stickle.StickleException;

/** The machines that Stickle compiles for. */
enum Architecture {
  X86_64("amd64", "x86_64", 62, "x86-64"),
  AARCH64("aarch64", "aarch64", 183, "AArch64"),
  S390X("s390x", "s390x", 22, "IBM Z (s390x)");

  private final String javaName;
  final String tripleName;
  final int elfMachine;
  final String title;

  Architecture(String javaName, String tripleName, int elfMachine, String title) {
    this.javaName = javaName;
    this.tripleName = tripleName;
    this.elfMachine = elfMachine;
    this.title = title;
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

  static String titleOf(int elfMachine) {
    for (Architecture known : values()) {
      if (known.elfMachine == elfMachine) {
        return known.title;
      }
    }
    return "another architecture";
  }
}
