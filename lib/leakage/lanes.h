/* For kernel templates: a tile's line as vectors. */
#ifndef SC_LEAKAGE_LANES_H
#define SC_LEAKAGE_LANES_H

#include "base/vector.h"
#include "leakage/tile.h"

#include <string.h>

#ifdef __SANITIZE_ADDRESS__ /* where unrolled loops take minutes to compile */
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif
#define EACH_VECTOR(lane) UNROLLED for (size_t lane = 0; lane < SC_TILE; lane += SC_LANES(float))
#define VECTOR(line, lane) (*(sc_vf32 *)((line).at + (lane)))

/* GCC would load a vector again for each of its uses. */
#ifdef SC_INTRINSIC
#define IN_REGISTER(x) __asm__("" : "+v"(x))
#else
#define IN_REGISTER(x) (void)(x)
#endif

/* Calls `function(TYPE, ...)` with the type as a constant, so that its loops are compiled for each type. */
#define FOR_TYPE(type, function, ...)                                                                        \
    ((type) == SC_I8    ? function(SC_I8, __VA_ARGS__)                                                       \
     : (type) == SC_U8  ? function(SC_U8, __VA_ARGS__)                                                       \
     : (type) == SC_I16 ? function(SC_I16, __VA_ARGS__)                                                      \
     : (type) == SC_U16 ? function(SC_U16, __VA_ARGS__)                                                      \
     : (type) == SC_I32 ? function(SC_I32, __VA_ARGS__)                                                      \
     : (type) == SC_F32 ? function(SC_F32, __VA_ARGS__)                                                      \
                        : function(SC_F64, __VA_ARGS__))

#define NARROW(ctype) ctype SC_VECTOR_OF(SC_LANES(float) * sizeof(ctype))
#define CONVERTED(ctype, from, to)                                                                           \
    ({                                                                                                       \
        typedef NARROW(ctype) narrow;                                                                        \
        __builtin_convertvector(*(const narrow *)(from), to);                                                \
    })

/* Samples of 8 or 16 bits. GCC 12 would widen generic vectors one lane at a time. */
SC_INLINE sc_vi32 widened(sc_dtype type, const void *from) {
#ifdef SC_INTRINSIC
    typedef long long half_vector SC_VECTOR_OF(SC_VEC_BYTES / 2);
    if (type == SC_I16 || type == SC_U16)
        return (sc_vi32)(type == SC_I16 ? SC_INTRINSIC(cvtepi16_epi32)(*(const half_vector *)from)
                                        : SC_INTRINSIC(cvtepu16_epi32)(*(const half_vector *)from));
    __m128i bytes = SC_VEC_BYTES == 64 ? _mm_loadu_si128(from) : _mm_loadl_epi64(from);
    return (sc_vi32)(type == SC_I8 ? SC_INTRINSIC(cvtepi8_epi32)(bytes) : SC_INTRINSIC(cvtepu8_epi32)(bytes));
#else
    return type == SC_I8    ? CONVERTED(int8_t, from, sc_vi32)
           : type == SC_U8  ? CONVERTED(uint8_t, from, sc_vi32)
           : type == SC_I16 ? CONVERTED(int16_t, from, sc_vi32)
                            : CONVERTED(uint16_t, from, sc_vi32);
#endif
}

/* The samples of a tile from `lane` on, less their origin. */
SC_INLINE sc_vf32 deviations(sc_dtype type, const char *tile, const sc_origin *origin, size_t lane) {
    typedef NARROW(double) doubles;
    const char *from = tile + lane * sc_dtype_size(type);
    if (type == SC_F64 || type == SC_I32) {
        doubles x = type == SC_F64 ? *(const doubles *)from : CONVERTED(int32_t, from, doubles);
        return __builtin_convertvector(x - *(const doubles *)(origin->exact + lane), sc_vf32);
    }
    sc_vf32 x =
        type == SC_F32 ? *(const sc_vf32 *)from : __builtin_convertvector(widened(type, from), sc_vf32);
    return x - VECTOR(origin->rounded, lane);
}

#endif
