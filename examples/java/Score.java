// Runs the digits model on one image. docs/java.md builds it.
import java.nio.file.Paths;
import java.util.Collections;
import stickle.Model;
import stickle.Outputs;
import stickle.Tensor;

public class Score {
  public static void main(String[] arguments) {
    // A handwritten 1, with 8 x 8 pixels.
    float[] row = {0, 0, 0, 0.9f, 1, 0.2f, 0, 0};
    float[] pixels = new float[64];
    for (int index = 0; index < pixels.length; ++index) {
      pixels[index] = row[index % 8];
    }

    try (Model model = Model.load(Paths.get(arguments[0]))) {
      Outputs outputs = model.run(Collections.singletonMap("pixels", Tensor.of(pixels, 1, 64)));
      float[] probabilities = outputs.get("probabilities").toFloatArray();
      for (int digit = 0; digit < 10; ++digit) {
        System.out.println(digit + " " + probabilities[digit]);
      }
    }
  }
}
