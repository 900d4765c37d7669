/* Raffaello Giulietti's Schubfach method. The reals that round to a value form an interval. Scaled
 * by the right power of ten, it holds at least one integer and at most one multiple of ten, and the
 * answer is that multiple, or else the nearest integer. */
#include "layout/text/shortest.h"

#include <float.h>
#include <string.h>

typedef unsigned __int128 uint128;

enum {
    LOWEST_POWER = -292,
    HIGHEST_POWER = 324,
    LIMBS = 20, /* room for 10^HIGHEST_POWER and 128 bits more */
};

/* The leading 128 bits of each power of ten, rounded up. Never changed once main() has begun. */
static uint128 powers[HIGHEST_POWER - LOWEST_POWER + 1];

static uint128 leading_bits_rounded_up(const uint64_t limbs[LIMBS])
{
    int top = LIMBS - 1;
    while (top > 2 && limbs[top] == 0)
        top--;
    int shift = __builtin_clzll(limbs[top]);
    uint128 third = (uint128)limbs[top - 2] << shift;
    uint128 leading = ((uint128)limbs[top] << 64 | limbs[top - 1]) << shift | third >> 64;
    bool inexact = (uint64_t)third != 0;
    for (int i = 0; i < top - 2; i++)
        inexact |= limbs[i] != 0;
    return leading + inexact;
}

__attribute__((constructor)) static void compute_powers(void)
{
    uint64_t rising[LIMBS] = { [2] = 1 };
    for (int power = 0; power <= HIGHEST_POWER; power++) {
        powers[power - LOWEST_POWER] = leading_bits_rounded_up(rising);
        uint128 carry = 0;
        for (int i = 0; i < LIMBS; i++, carry >>= 64) {
            carry += (uint128)rising[i] * 10;
            rising[i] = (uint64_t)carry;
        }
    }
    uint64_t falling[LIMBS] = { [LIMBS - 1] = 1 };
    for (int power = -1; power >= LOWEST_POWER; power--) {
        uint128 rest = 0;
        for (int i = LIMBS - 1; i >= 0; i--, rest %= 10) {
            rest = rest << 64 | falling[i];
            falling[i] = (uint64_t)(rest / 10);
        }
        powers[power - LOWEST_POWER] = leading_bits_rounded_up(falling);
    }
}

/* significand times 2^exponent. */
struct binary {
    uint64_t significand;
    int exponent;
    bool lopsided; /* a power of two: the value below is half as far as the one above */
};

static struct binary unpack(uint64_t bits, int fraction_bits, int lowest_exponent)
{
    uint64_t hidden_bit = 1ULL << fraction_bits;
    uint64_t fraction = bits & (hidden_bit - 1);
    int biased = (int)(bits >> fraction_bits);
    if (biased == 0)
        return (struct binary){ fraction, lowest_exponent, false };
    return (struct binary){ hidden_bit | fraction, lowest_exponent + biased - 1,
                            fraction == 0 && biased > 1 };
}

static struct binary binary_of(double value, bool single)
{
    if (single) {
        float narrow = (float)value;
        uint32_t bits;
        memcpy(&bits, &narrow, sizeof(bits));
        return unpack(bits, FLT_MANT_DIG - 1, FLT_MIN_EXP - FLT_MANT_DIG);
    }
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return unpack(bits, DBL_MANT_DIG - 1, DBL_MIN_EXP - DBL_MANT_DIG);
}

/* The top 64 bits of the product, made odd if it is inexact, so that comparisons stay true. */
static uint64_t scale(uint128 power, uint64_t value)
{
    uint128 product = (power >> 64) * value + ((uint128)(uint64_t)power * value >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

static struct bfs_shortest choose(struct binary binary)
{
    /* Fixed-point log10(2), log10(4/3) and log2(10). */
    int exponent = (binary.exponent * 1262611 - (binary.lopsided ? 524031 : 0)) >> 22;
    int shift = binary.exponent + (-exponent * 1741647 >> 19) + 1;
    uint128 power = powers[-exponent - LOWEST_POWER];

    /* These count quarters. The interval's ends belong to it only if the significand is even. */
    uint64_t quarters = 4 * binary.significand;
    uint64_t odd = binary.significand & 1;
    uint64_t lowest = scale(power, (quarters - 2 + binary.lopsided) << shift) + odd;
    uint64_t highest = scale(power, (quarters + 2) << shift) - odd;
    uint64_t exact = scale(power, quarters << shift);

    uint64_t units = exact / 4;
    uint64_t tens = units / 10;
    bool below_fits = lowest <= 40 * tens;
    bool above_fits = 40 * (tens + 1) <= highest;
    if (tens > 0 && below_fits != above_fits)
        return (struct bfs_shortest){ tens + above_fits, exponent + 1 };

    below_fits = lowest <= 4 * units;
    above_fits = 4 * (units + 1) <= highest;
    if (below_fits != above_fits)
        return (struct bfs_shortest){ units + above_fits, exponent };
    uint64_t halfway = 4 * units + 2;
    bool up = exact > halfway || (exact == halfway && units % 2 == 1);
    return (struct bfs_shortest){ units + up, exponent };
}

static inline bool drop_zeros(struct bfs_shortest *decimal, uint64_t power, int zeros)
{
    if (decimal->digits % power != 0)
        return false;
    decimal->digits /= power;
    decimal->exponent += zeros;
    return true;
}

struct bfs_shortest bfs_shortest_decimal(double value, bool single)
{
    struct bfs_shortest decimal = choose(binary_of(value, single));
    if (drop_zeros(&decimal, 100000000, 8))
        drop_zeros(&decimal, 100000000, 8);
    drop_zeros(&decimal, 10000, 4);
    drop_zeros(&decimal, 100, 2);
    drop_zeros(&decimal, 10, 1);
    return decimal;
}
