package stickle;

/** A model could not be loaded or run. The message says why, in the model's own names. */
public final class StickleException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The kinds of failure, in the order of the C API's statuses. Later releases may add more. */
  public enum Status {
    /** The file is unreadable, no model, or in a newer format. */
    LIBRARY,
    /** The model needs another CPU, or an accelerator. */
    MACHINE,
    /** The arguments do not fit the model. */
    INPUT,
    /** One of the caller's output buffers is too small. */
    BUFFER,
    /** An allocation failed. Later calls are unaffected. */
    MEMORY,
    /** A value overflowed on the accelerator. */
    RANGE,
    /** The accelerator refused an operation. */
    ACCELERATOR,
    /** The calling thread was interrupted. Later calls are unaffected, once that is cleared. */
    STOPPED
  }

  /** The kind of failure. */
  private final Status status;

  /** Makes a failure of the given kind. */
  public StickleException(Status status, String message) {
    super(message);
    this.status = status;
  }

  static StickleException badInput(String message) {
    return new StickleException(Status.INPUT, message);
  }

  /** The kind of failure. */
  public Status status() {
    return status;
  }
}
