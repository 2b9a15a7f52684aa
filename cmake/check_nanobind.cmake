# Two nanobind modules share types only where their ABI tags are equal. With another tag
# the module builds and imports, and then rejects every mx.array.

set(pattern "^(nanobind_.*_v[0-9]+|v[0-9]+_system_)")
file(STRINGS ${OURS} our_tag REGEX ${pattern})
file(STRINGS ${THEIRS} their_tag REGEX ${pattern})
if(NOT our_tag STREQUAL their_tag)
  file(REMOVE ${OURS})
  message(FATAL_ERROR "This nanobind or C++ library (${our_tag}) does not fit MLX's (${their_tag}). "
                      "Build with the nanobind that pyproject.toml names.")
endif()
