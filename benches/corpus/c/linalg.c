// Dense and sparse numerics in `double`: LU with pivoting, an FFT filter, conjugate gradients.
// The work is the number of problems, taken from the three kinds in turn.

#include <math.h>

#include "guest.h"

enum { DENSE = 20, SAMPLES = 128, SIDE = 10, CELLS = SIDE * SIDE };

static void swap(double *a, double *b) {
    double held = *a;
    *a = *b, *b = held;
}

static void solve_dense(int n) {
    static double a[DENSE][DENSE + 1];
    for (int row = 0; row < n; row++)
        for (int column = 0; column <= n; column++) a[row][column] = random_unit() - 0.5;
    for (int k = 0; k < n; k++) {
        int pivot = k;
        for (int row = k + 1; row < n; row++)
            if (fabs(a[row][k]) > fabs(a[pivot][k])) pivot = row;
        for (int column = k; column <= n; column++) swap(&a[k][column], &a[pivot][column]);
        for (int row = k + 1; row < n; row++) {
            double factor = a[row][k] / a[k][k];
            for (int column = k; column <= n; column++) a[row][column] -= factor * a[k][column];
        }
    }
    for (int row = n - 1; row >= 0; row--) {
        for (int column = row + 1; column < n; column++) a[row][n] -= a[row][column] * a[column][n];
        checksum_add_double(a[row][n] /= a[row][row]);
    }
}

typedef struct { double re, im; } Complex;

static Complex times(Complex a, Complex b) {
    return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// The twiddles come from half-angle formulas, since C libraries round `cos` differently.
static void fft(Complex *x, int n, double direction) {
    for (int i = 1, j = 0; i < n; i++) {
        int bit = n >> 1;
        for (; j & bit; bit >>= 1) j ^= bit;
        j ^= bit;
        if (i < j) swap(&x[i].re, &x[j].re), swap(&x[i].im, &x[j].im);
    }
    Complex step = {-1, 0};
    for (int half = 1; half < n; half *= 2) {
        Complex twiddle = {1, 0};
        for (int k = 0; k < half; k++, twiddle = times(twiddle, step)) {
            for (int i = k; i < n; i += 2 * half) {
                Complex even = x[i], odd = times(x[i + half], twiddle);
                x[i] = (Complex){even.re + odd.re, even.im + odd.im};
                x[i + half] = (Complex){even.re - odd.re, even.im - odd.im};
            }
        }
        step = (Complex){sqrt((1 + step.re) / 2), direction * sqrt((1 - step.re) / 2)};
    }
}

static void low_pass(void) {
    static Complex signal[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) signal[i] = (Complex){i % 16 + random_unit(), 0};
    fft(signal, SAMPLES, -1);
    for (int i = SAMPLES / 8; i <= SAMPLES - SAMPLES / 8; i++) signal[i] = (Complex){0, 0};
    fft(signal, SAMPLES, 1);
    for (int i = 0; i < SAMPLES; i += 8) checksum_add_double(signal[i].re / SAMPLES);
}

// A plate's heat equation in compressed sparse rows.
static struct {
    int starts[CELLS + 1], columns[5 * CELLS];
    double values[5 * CELLS];
} plate;

static void build_plate(void) {
    static const int steps[5][2] = {{-1, 0}, {0, -1}, {0, 0}, {0, 1}, {1, 0}};
    int count = 0;
    for (int cell = 0; cell < CELLS; cell++) {
        for (int i = 0; i < 5; i++) {
            int y = cell / SIDE + steps[i][0], x = cell % SIDE + steps[i][1];
            if (y < 0 || y >= SIDE || x < 0 || x >= SIDE) continue;
            plate.columns[count] = y * SIDE + x;
            plate.values[count++] = y * SIDE + x == cell ? 6 : -1;
        }
        plate.starts[cell + 1] = count;
    }
}

static double dot(const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < CELLS; i++) sum += a[i] * b[i];
    return sum;
}

static void solve_sparse(void) {
    double x[CELLS] = {0}, residual[CELLS], search[CELLS], image[CELLS];
    for (int i = 0; i < CELLS; i++) search[i] = residual[i] = random_unit();
    for (double error = dot(residual, residual); error > 1e-4;) {
        for (int row = 0; row < CELLS; row++) {
            image[row] = 0;
            for (int k = plate.starts[row]; k < plate.starts[row + 1]; k++)
                image[row] += plate.values[k] * search[plate.columns[k]];
        }
        double length = error / dot(search, image), before = error;
        for (int i = 0; i < CELLS; i++) x[i] += length * search[i], residual[i] -= length * image[i];
        error = dot(residual, residual);
        for (int i = 0; i < CELLS; i++) search[i] = residual[i] + error / before * search[i];
    }
    checksum_add_double(dot(x, x));
}

static void run(uint32_t work) {
    build_plate();
    for (uint32_t problem = 0; problem < work; problem++) {
        switch (problem % 3) {
        case 0: solve_dense(DENSE - random_below(5)); break;
        case 1: low_pass(); break;
        default: solve_sparse();
        }
    }
}
