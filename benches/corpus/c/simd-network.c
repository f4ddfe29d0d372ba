// Inference in a small neural network on `float` vectors, with ReLU and normalised layers.
// The work is the number of inputs.

#include <math.h>

#include "guest.h"

typedef float f32x4 __attribute__((vector_size(16)));
typedef int32_t i32x4 __attribute__((vector_size(16)));

enum { LAYERS = 3, NEURONS = 32, VECTORS = NEURONS / 4 };

static f32x4 weights[LAYERS][NEURONS][VECTORS];

static f32x4 random_vector(void) {
    uint64_t bits = random_bits();
    i32x4 lanes = {(int16_t)bits, (int16_t)(bits >> 16), (int16_t)(bits >> 32), (int16_t)(bits >> 48)};
    return __builtin_convertvector(lanes, f32x4) / 32768.0f;
}

static void apply(f32x4 layer[NEURONS][VECTORS], f32x4 signal[VECTORS]) {
    f32x4 sums[VECTORS] = {0}, energy = {0};
    for (int from = 0; from < NEURONS; from++) {
        float strength = signal[from / 4][from % 4];
        for (int to = 0; to < VECTORS; to++) sums[to] += layer[from][to] * strength;
    }
    for (int to = 0; to < VECTORS; to++) {
        sums[to] = (f32x4)((i32x4)sums[to] & (sums[to] > 0.0f));
        energy += sums[to] * sums[to];
    }
    energy += __builtin_shufflevector(energy, energy, 2, 3, 0, 1);
    float length = sqrtf(energy[0] + energy[1] + 0.001f);
    for (int to = 0; to < VECTORS; to++) signal[to] = sums[to] / length;
}

static void run(uint32_t work) {
    for (int layer = 0; layer < LAYERS; layer++)
        for (int i = 0; i < NEURONS * VECTORS; i++) weights[layer][i / VECTORS][i % VECTORS] = random_vector();
    while (work--) {
        f32x4 signal[VECTORS];
        for (int i = 0; i < VECTORS; i++) signal[i] = random_vector();
        for (int layer = 0; layer < LAYERS; layer++) apply(weights[layer], signal);
        i32x4 scores = {0};
        for (int i = 0; i < VECTORS; i++) scores = scores * 3 + __builtin_convertvector(signal[i] * 1000.0f, i32x4);
        checksum_add_bytes(&scores, sizeof scores);
    }
}
