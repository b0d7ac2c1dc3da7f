/**
 * Runs models that Stickle compiled. Start with {@link stickle.Model}.
 *
 * <pre>{@code
 * try (Model model = Model.load(Paths.get("digits.jar"))) {
 *   Tensor pixels = Tensor.of(new float[64], 1, 64);
 *   float[] scores = model.run(Map.of("pixels", pixels)).get(0).toFloatArray();
 * }
 * }</pre>
 */
package stickle;
