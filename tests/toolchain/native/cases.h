// Random copies on raw memory, for builds that cannot load MLX or Python.
#pragma once

#include <random>
#include <vector>

#include "plan/task.h"

namespace tcopy::fuzz {

using List = std::vector<i64>;

// An array, and the offset in it of each logical coordinate, in row-major order.
struct Tensor {
  Operand operand;
  View view;
  List shape;
  List offsets;
  i64 elements = 0;  // of its buffer
};

struct Region {
  List origin, size, step;
  std::vector<Boundary> modes{};
};

struct Case {
  Request request;
  Tensor src, dst;  // a read's dst is its result
  std::vector<std::pair<Region, Region>> regions;
  std::vector<List> tables;
  Combine combine = kAssign;
  i64 fill = 0;           // of a read
  bool shared = false;    // src is dst
  bool backward = false;  // the gradient of the copy, with respect to src
  bool may_reuse = false;
};

Case draw(std::mt19937_64& random);

// reference.cpp: what a case means, with no code of the library's. Elements are small
// whole numbers, which every type holds exactly.
struct Expected {
  List values;           // of the whole buffer that is written
  i64 first_fault = -1;  // the region
};
Expected expect(const Case& c, const List& source, List target);
void encode(i64 value, Type type, char* element);

// nests.cpp: whether simplify() keeps its law on random nests.
bool simplify_keeps_offsets();

// halves.cpp: whether every float16 and bfloat16 value converts as its definition says.
bool halves_convert();

}  // namespace tcopy::fuzz
