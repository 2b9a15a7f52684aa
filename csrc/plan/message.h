// Error text in MLX's style: "[function] What is wrong, with the numbers."
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "plan/basics.h"

namespace tcopy {

inline void append(std::string& text, std::string_view part) {
  text += part;
}
inline void append(std::string& text, i64 number) {
  text += std::to_string(number);
}
inline void append(std::string& text, Number n) {
  text += n.is_unsigned ? std::to_string(u64(n.bits)) : std::to_string(n.bits);
}
inline void append(std::string& text, const Dims& dims) {
  text += '(';
  for (int i = 0; i < dims.size(); ++i) {
    text += (i ? ", " : "") + std::to_string(dims[i]);
  }
  text += dims.size() == 1 ? ",)" : ")";
}

template <typename... Parts>
[[gnu::cold, gnu::noinline]] std::string text(const Parts&... parts) {
  std::string result;
  (append(result, parts), ...);
  return result;
}

// Python sees std::invalid_argument as ValueError and std::out_of_range as IndexError.
template <typename Error = std::invalid_argument, typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const char* function,
                                                   const Parts&... parts) {
  throw Error(text("[", function, "] ", parts...));
}

}  // namespace tcopy
