package stickle;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Reads the compiler's description of a model, which is well formed, as maps, lists and text. */
final class Json {
  private final String text;
  private int position;

  private Json(String text) {
    this.text = text;
  }

  static Object parse(String text) {
    return new Json(text).readValue();
  }

  /** The next character that is no space, comma or colon. */
  private char peek() {
    while (" \t\r\n,:".indexOf(text.charAt(position)) >= 0) {
      ++position;
    }
    return text.charAt(position);
  }

  private boolean take(char wanted) {
    boolean isThere = peek() == wanted;
    position += isThere ? 1 : 0;
    return isThere;
  }

  private Object readValue() {
    if (take('{')) {
      Map<Object, Object> fields = new HashMap<>();
      while (!take('}')) {
        fields.put(readValue(), readValue());
      }
      return fields;
    }
    if (take('[')) {
      List<Object> items = new ArrayList<>();
      while (!take(']')) {
        items.add(readValue());
      }
      return items;
    }
    boolean isQuoted = take('"');
    String value = readUntil(isQuoted ? "\"" : " \t\r\n,]}");
    position += isQuoted ? 1 : 0;
    return value;
  }

  /** Escapes stay as they are: only keys are ever compared, and ours have none. */
  private String readUntil(String ends) {
    int start = position;
    while (ends.indexOf(text.charAt(position)) < 0) {
      position += text.charAt(position) == '\\' ? 2 : 1;
    }
    return text.substring(start, position);
  }
}
