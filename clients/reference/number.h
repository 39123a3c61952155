// Element types by their definitions: slow, plain, and sharing no code with the library.
#pragma once

#include <weftlt/weftlt.h>

#include <cstddef>

namespace weftlt::reference {

/// 0 for a block type.
int bitsIn(weftLtDataType_t type);

/// In bytes. A lone 4-bit element is the low half of one.
std::size_t sizeOf(weftLtDataType_t type);

bool isInteger(weftLtDataType_t type);

/// The largest finite value.
double largest(weftLtDataType_t type);

double decode(weftLtDataType_t type, const void* element);

/// Rounds to nearest even. Integers, and floats of 8 bits or fewer, saturate.
void encode(weftLtDataType_t type, double value, void* element);

/// The nearest value that the type has.
double rounded(weftLtDataType_t type, double value);

/// The distance between the type's values around `value`.
double spacing(weftLtDataType_t type, double value);

}  // namespace weftlt::reference
