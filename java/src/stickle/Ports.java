package stickle;

import static stickle.StickleException.badInput;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import stickle.internal.Bridge;

/** A model's inputs, or its outputs. The C API's two parts of a tensor of strings are one here. */
final class Ports {
  final List<TensorInfo> tensors;
  final int partCount;

  private final String noun;
  private final Map<String, Integer> positions = new HashMap<>();

  /** {@code description} is the model's parsed JSON. */
  Ports(long model, boolean isOutput, Map<?, ?> description) {
    noun = isOutput ? "output" : "input";
    List<TensorInfo> found = new ArrayList<>();
    int part = 0;
    for (Object entry : (List<?>) description.get(noun + "s")) {
      List<?> parts = (List<?>) ((Map<?, ?>) entry).get("parts");
      for (int end = part + (parts == null ? 1 : parts.size()); part < end; ) {
        String name = Bridge.decode(Bridge.tensorName(model, isOutput, part));
        String next = Bridge.decode(Bridge.tensorName(model, isOutput, part + 1));
        boolean isText = part + 1 < end && next.equals(name + ".bytes");
        int code = Bridge.tensorType(model, isOutput, part);
        ElementType type = isText ? ElementType.STRING : ElementType.withCode(code);
        positions.putIfAbsent(name, found.size());
        found.add(new TensorInfo(name, type, Bridge.tensorShape(model, isOutput, part), part));
        part += isText ? 2 : 1;
      }
    }
    tensors = Collections.unmodifiableList(found);
    partCount = part;
  }

  int positionOf(String name) {
    Integer position = positions.get(name);
    if (position == null) {
      throw badInput("the model has no " + noun + " '" + name + "'; " + list());
    }
    return position;
  }

  private String list() {
    return tensors.isEmpty()
        ? "it has none at all"
        : tensors.stream()
            .map(TensorInfo::name)
            .collect(Collectors.joining("', '", "its " + noun + "s are '", "'"));
  }
}
