package com.ibm.onnxmlir;

import java.net.URL;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import stickle.StickleException;
import stickle.internal.Bridge;
import stickle.internal.Call;
import stickle.internal.Handle;
import stickle.internal.LibraryFile;

/**
 * The model in the first jar of the class path that holds one. It loads on first use, and stays as
 * long as its class loader. A call uses one thread, and any number may run at once. A failure is a
 * {@link StickleException}.
 */
public class OMModel {
  private static final int MAX_WARNINGS = 64;
  private static final Set<String> warnings = ConcurrentHashMap.newKeySet();
  private static volatile Handle model;
  /** Set before {@code model}. */
  private static int outputCount;

  /** There is no need for an instance. */
  public OMModel() {}

  private static Handle model() {
    return model != null ? model : load();
  }

  private static synchronized Handle load() {
    if (model != null) {
      return model;
    }
    URL library = OMModel.class.getResource("/" + LibraryFile.JAR_ENTRY);
    if (library == null) {
      throw new StickleException(
          StickleException.Status.LIBRARY,
          "the class path has no model; add a jar from `stickle onnx-mlir --EmitJNI`");
    }
    Handle loaded = LibraryFile.load(library, 1);
    loaded.perform(Bridge::releaseWithClassLoader);
    while (loaded.use(address -> Bridge.tensorName(address, true, outputCount)) != null) {
      ++outputCount;
    }
    model = loaded;
    return loaded;
  }

  /** Runs the model. The outputs share no memory with the inputs. */
  public static OMTensorList mainGraph(OMTensorList inputs) {
    Handle loaded = model();
    OMTensor[] given = inputs.getOmtArray();
    // Clients of onnx-mlir count on a call to finish.
    Call call = new Call(given.length, outputCount, /* isInterruptible= */ false);
    for (int index = 0; index < given.length; ++index) {
      OMTensor tensor = given[index];
      if (tensor == null || !tensor.isDense()) {
        throw new StickleException(
            StickleException.Status.INPUT,
            "input " + index + (tensor == null ? " is null" : " is not dense and row-major"));
      }
      tensor.passTo(call, index);
    }
    loaded.perform(address -> call.run(address, 0));
    // This interface has no other way to tell of it.
    String reason = call.fallbackReason();
    if (reason != null && warnings.size() < MAX_WARNINGS && warnings.add(reason)) {
      System.err.println("warning: a call ran on the CPU alone: " + reason);
    }
    OMTensor[] outputs = new OMTensor[outputCount];
    Arrays.setAll(outputs, index -> new OMTensor(call, index));
    call.recycle();
    return new OMTensorList(outputs);
  }

  /** {@code run_main_graph}, with and without the model's tag. */
  public static String[] queryEntryPoints() {
    List<String> names = new ArrayList<>();
    for (byte[] name; (name = model().use(at -> Bridge.entryPoint(at, names.size()))) != null; ) {
      names.add(Bridge.decode(name));
    }
    return names.toArray(new String[0]);
  }

  /** The inputs' types, sizes and names, as JSON. */
  public static String inputSignature() {
    return signature(false);
  }

  /** As {@link #inputSignature()}, or null if there is no such entry point. */
  public static String inputSignature(String entryPoint) {
    return isEntryPoint(entryPoint) ? signature(false) : null;
  }

  /** The outputs' types, sizes and names, as JSON. */
  public static String outputSignature() {
    return signature(true);
  }

  /** As {@link #outputSignature()}, or null if there is no such entry point. */
  public static String outputSignature(String entryPoint) {
    return isEntryPoint(entryPoint) ? signature(true) : null;
  }

  /** What {@code stickle inspect --json} prints. */
  public static String compilationInfo() {
    return Bridge.decode(model().use(Bridge::describe));
  }

  private static boolean isEntryPoint(String name) {
    return Arrays.asList(queryEntryPoints()).contains(name);
  }

  private static String signature(boolean isOutput) {
    return Bridge.decode(model().use(address -> Bridge.signature(address, isOutput)));
  }
}
