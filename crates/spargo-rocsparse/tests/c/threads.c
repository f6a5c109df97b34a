/* Threads with their own handles share one matrix, from its first product on. */
#include <pthread.h>

#include "harness.h"

enum { THREADS = 8, ROUNDS = 200 };

static rocsparse_spmat_descr shared;
static double *inputs[THREADS], *outputs[THREADS];

static void* multiply(void* number) {
    rocsparse_handle own;
    rocsparse_dnvec_descr x = vector(1, inputs[(size_t)number]), y = vector(1, outputs[(size_t)number]);
    OK(rocsparse_create_handle(&own));
    for (int round = 0; round < ROUNDS; round++)
        OK(rocsparse_spmv(own, round % 2 ? T : N, &one, shared, x, &one, y, F64, 0, rocsparse_spmv_stage_compute, &bytes, work));
    OK(spargo_synchronize(own) | rocsparse_destroy_handle(own));
    OK(rocsparse_destroy_dnvec_descr(x) | rocsparse_destroy_dnvec_descr(y));
    return NULL;
}

static void run(void) {
    pthread_t threads[THREADS];
    shared = csr(1, 1, 1, INTS(0, 1), INTS(0), REALS(2));
    for (int own = 0; own < THREADS; own++) inputs[own] = REALS(own), outputs[own] = REALS(0);
    for (size_t own = 0; own < THREADS; own++) HOLDS(pthread_create(&threads[own], NULL, multiply, (void*)own) == 0);
    for (int own = 0; own < THREADS; own++) {
        HOLDS(pthread_join(threads[own], NULL) == 0);
        HAS(double, outputs[own], 2 * ROUNDS * own);
    }
    OK(rocsparse_destroy_spmat_descr(shared));
}
