import static org.junit.Assert.assertArrayEquals;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import stickle.Model;
import stickle.Outputs;
import stickle.Tensor;

/** Inputs for the model of that name, and what it should compute. test_java.py makes the models. */
final class Scorer {
  final int rows;
  final float[] amounts;
  final long[] ids;

  Scorer(int rows) {
    this.rows = rows;
    Random random = new Random(rows);
    amounts = new float[3 * rows];
    for (int index = 0; index < amounts.length; ++index) {
      amounts[index] = (float) random.nextGaussian();
    }
    ids = random.longs(rows).toArray();
  }

  static Model load() {
    return Model.load(Path.of("scorer.jar"), 1);
  }

  Map<String, Tensor> inputs() {
    return Map.of("amounts", Tensor.of(amounts, rows, 3), "ids", Tensor.of(ids, rows));
  }

  void check(float[] score, long[] negated) {
    float[] expected = new float[4 * rows];
    for (int index = 0; index < expected.length; ++index) {
      double sum = 0;
      for (int term = 0; term < 3; ++term) {
        sum += amounts[index / 4 * 3 + term] * (-1 + (4 * term + index % 4) * 2 / 11.0);
      }
      expected[index] = (float) Math.max(sum, 0);
    }
    assertArrayEquals(expected, score, 1e-5f);
    assertArrayEquals(Arrays.stream(ids).map(id -> -id).toArray(), negated);
  }

  void check(Outputs outputs) {
    assertArrayEquals(new long[] {rows, 4}, outputs.get("score").shape());
    check(outputs.get("score").toFloatArray(), outputs.get(1).toLongArray());
  }
}
