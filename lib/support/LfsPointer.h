// Git LFS checks out a few lines of text in place of a large file that it has not fetched.
#pragma once

#include <string_view>

namespace stickle {

inline bool isLfsPointer(std::string_view contents) {
  return contents.starts_with("version https://git-lfs");
}

} // namespace stickle
