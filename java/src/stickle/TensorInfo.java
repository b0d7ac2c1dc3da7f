package stickle;

/** One input or output, as the model declares it. */
public final class TensorInfo {
  private final String name;
  private final ElementType type;
  private final long[] shape;
  /** Its place among the C API's tensors. Strings also take the next. */
  final int part;

  TensorInfo(String name, ElementType type, long[] shape, int part) {
    this.name = name;
    this.type = type;
    this.shape = shape;
    this.part = part;
  }

  /** Its name in the model. */
  public String name() {
    return name;
  }

  /** The type of its elements. */
  public ElementType type() {
    return type;
  }

  /** A copy of its sizes, with -1 for each that is known only at run time. */
  public long[] shape() {
    return shape.clone();
  }

  /** As in {@code pixels: float32[-1, 64]}. */
  @Override
  public String toString() {
    return name + ": " + Tensor.describe(type, shape);
  }
}
