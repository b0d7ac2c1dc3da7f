/** The classes that clients of onnx-mlir and IBM zDLC use, as Stickle implements them. */
package com.ibm.onnxmlir;
