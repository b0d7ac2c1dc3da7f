package stickle.internal;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/** A native object that is released once it is closed and its last user has left. */
public final class Handle {
  private static final int CLOSED = Integer.MIN_VALUE;

  private final String noun;
  private final long address;
  private final LongConsumer release;
  /** The number of users, and CLOSED. */
  private final AtomicInteger state = new AtomicInteger();

  public Handle(String noun, long address, LongConsumer release) {
    this.noun = noun;
    this.address = address;
    this.release = release;
  }

  /** Calls {@code action} with the address, which stays valid meanwhile. */
  public <T> T use(LongFunction<T> action) {
    int users;
    do {
      users = state.get();
      if ((users & CLOSED) != 0) {
        throw new IllegalStateException("the " + noun + " is closed");
      }
    } while (!state.compareAndSet(users, users + 1));
    try {
      return action.apply(address);
    } finally {
      if (state.decrementAndGet() == CLOSED) {
        release.accept(address);
      }
    }
  }

  /** As {@link #use}, for an action without a result. */
  public void perform(LongConsumer action) {
    use(
        valid -> {
          action.accept(valid);
          return null;
        });
  }

  public void close() {
    if (state.getAndUpdate(users -> users | CLOSED) == 0) {
      release.accept(address);
    }
  }
}
