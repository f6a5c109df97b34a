/* What the C programs share. Arrays lie on the handle's device, which SPARGO_DEVICE names. */
#include <math.h>
#include <spargo.h>
#include <stdio.h>
#include <stdlib.h>

static rocsparse_handle h;
static rocsparse_mat_descr general;
static void *blocks[512], *work;
static int block_count;
size_t bytes;
static const double one = 1, zero = 0;

#define FAIL(...) (fprintf(stderr, "%s:%d: ", __FILE__, __LINE__), fprintf(stderr, __VA_ARGS__), exit(1))
#define GIVES(status, call)                                                                                  \
    do {                                                                                                     \
        rocsparse_status found = (call);                                                                     \
        if (found != rocsparse_status_##status)                                                              \
            FAIL("%s gave %s: %s\n", #call, rocsparse_get_status_name(found), spargo_last_error());          \
    } while (0)
#define OK(call) GIVES(success, call)
#define HOLDS(condition) ((condition) ? (void)0 : FAIL("%s is false\n", #condition))

static void* upload(const void* from, size_t size) {
    OK(spargo_malloc(h, &blocks[block_count], size));
    OK(spargo_copy_to_device(h, blocks[block_count], from, size));
    return blocks[block_count++];
}

#define LIST(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})
#define REALS(...) ((double*)upload(LIST(double, __VA_ARGS__)))
#define INTS(...) ((int*)upload(LIST(int, __VA_ARGS__)))
#define HAS(type, array, ...)                                                                                \
    do {                                                                                                     \
        type wanted[] = {__VA_ARGS__}, found[sizeof wanted / sizeof *wanted];                                \
        if (spargo_copy_to_host(h, found, array, sizeof found)) FAIL("%s\n", spargo_last_error());           \
        for (size_t at = 0; at < sizeof wanted / sizeof *wanted; at++)                                       \
            if (!(fabs((double)(found[at] - wanted[at])) < 1e-9))                                            \
                FAIL("%s[%zu] is %g, not %g\n", #array, at, (double)found[at], (double)wanted[at]);          \
    } while (0)

#define F64 rocsparse_datatype_f64_r
#define I32 rocsparse_indextype_i32
#define BASE rocsparse_index_base_zero
#define N rocsparse_operation_none
#define T rocsparse_operation_transpose

static inline rocsparse_spmat_descr csr(int rows, int cols, int nnz, int* offsets, int* indices, double* values) {
    rocsparse_spmat_descr a;
    OK(rocsparse_create_csr_descr(&a, rows, cols, nnz, offsets, indices, values, I32, I32, BASE, F64));
    return a;
}

static inline rocsparse_dnvec_descr vector(int len, double* values) {
    rocsparse_dnvec_descr x;
    OK(rocsparse_create_dnvec_descr(&x, len, values, F64));
    return x;
}

static void run(void);

int main(void) {
    OK(rocsparse_create_handle(&h));
    OK(rocsparse_create_mat_descr(&general));
    work = upload((char[256]){0}, 256);
    run();
    while (block_count > 0) OK(spargo_free(h, blocks[--block_count]));
    OK(rocsparse_destroy_mat_descr(general));
    OK(rocsparse_destroy_handle(h));
    return 0;
}
