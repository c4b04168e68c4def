//! The macros of the standard headers that numerical loops use, with their values on 64-bit Linux.

const LIMITS: &str = "CHAR_BIT 8
SCHAR_MIN (-128)
SCHAR_MAX 127
UCHAR_MAX 255
SHRT_MIN (-32768)
SHRT_MAX 32767
USHRT_MAX 65535
INT_MIN (-0x7fffffff - 1)
INT_MAX 0x7fffffff
UINT_MAX 0xffffffff
LONG_MIN (-0x7fffffffffffffff - 1)
LONG_MAX 0x7fffffffffffffff
ULONG_MAX 0xffffffffffffffff
LLONG_MIN LONG_MIN
LLONG_MAX LONG_MAX
ULLONG_MAX ULONG_MAX";

const STDINT: &str = "INT8_MIN (-128)
INT8_MAX 127
UINT8_MAX 255
INT16_MIN (-32768)
INT16_MAX 32767
UINT16_MAX 65535
INT32_MIN (-0x7fffffff - 1)
INT32_MAX 0x7fffffff
UINT32_MAX 0xffffffff
INT64_MIN (-0x7fffffffffffffff - 1)
INT64_MAX 0x7fffffffffffffff
UINT64_MAX 0xffffffffffffffff
SIZE_MAX UINT64_MAX
INT8_C(x) x
UINT8_C(x) x
INT16_C(x) x
UINT16_C(x) x
INT32_C(x) x
UINT32_C(x) x ## U
INT64_C(x) x ## L
UINT64_C(x) x ## UL";

const FLOAT: &str = "FLT_EPSILON 0x1p-23f
FLT_MIN 0x1p-126f
FLT_MAX 0x1.fffffep127f
DBL_EPSILON 0x1p-52
DBL_MIN 0x1p-1022
DBL_MAX 0x1.fffffffffffffp1023";

const MATH: &str = "M_E 2.718281828459045
M_LOG2E 1.4426950408889634
M_LOG10E 0.4342944819032518
M_LN2 0.6931471805599453
M_LN10 2.302585092994046
M_PI 3.141592653589793
M_PI_2 (M_PI / 2)
M_PI_4 (M_PI / 4)
M_1_PI (1 / M_PI)
M_2_PI (2 / M_PI)
M_2_SQRTPI 1.1283791670955126
M_SQRT2 1.4142135623730951
M_SQRT1_2 (M_SQRT2 / 2)
INFINITY 1e999f
HUGE_VALF 1e999f
HUGE_VAL 1e999";

const COMPLEX: &str = "complex _Complex
_Complex_I 1.0fi
I _Complex_I
CMPLX(x, y) __builtin_complex((double)(x), (double)(y))
CMPLXF(x, y) __builtin_complex((float)(x), (float)(y))";

/// The macros of a header. Each line is the text that would follow `#define`.
pub fn macros(header: &str) -> &'static [&'static str] {
    match header {
        "limits.h" => &[LIMITS],
        "stdint.h" | "inttypes.h" => &[STDINT],
        "float.h" => &[FLOAT],
        "math.h" => &[MATH],
        "complex.h" => &[COMPLEX],
        "tgmath.h" => &[MATH, COMPLEX],
        "stdlib.h" => &["RAND_MAX 0x7fffffff"],
        _ => &[],
    }
}
