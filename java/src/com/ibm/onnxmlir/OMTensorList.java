package com.ibm.onnxmlir;

/** A model's inputs or outputs, in the order of its signature. */
public class OMTensorList {
  private final OMTensor[] tensors;

  /** Keeps the array itself. */
  public OMTensorList(OMTensor[] tensors) {
    this.tensors = tensors;
  }

  /** The array itself. */
  public OMTensor[] getOmtArray() {
    return tensors;
  }

  /** The tensor at that position, or null if there is none. */
  public OMTensor getOmtByIndex(int index) {
    return index >= 0 && index < tensors.length ? tensors[index] : null;
  }
}
