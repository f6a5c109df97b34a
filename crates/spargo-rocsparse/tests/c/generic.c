/* The routines that take descriptors, and Spargo's additions. */
#include "harness.h"

static void spmv(rocsparse_operation op, rocsparse_spmat_descr a, rocsparse_dnvec_descr x, rocsparse_dnvec_descr y,
                 rocsparse_spmv_stage stage) {
    OK(rocsparse_spmv(h, op, &one, a, x, &zero, y, F64, rocsparse_spmv_alg_default, stage, &bytes, work));
}

/* One descriptor of [[1, 2], [0, 3]] meets other ops, values and pointers. */
static void nothing_goes_stale(void) {
    double *values = REALS(1, 2, 3), *out = REALS(NAN, NAN);
    rocsparse_spmat_descr a = csr(2, 2, 3, INTS(0, 2, 3), INTS(0, 1, 1), values);
    rocsparse_dnvec_descr x = vector(2, REALS(1, 1)), y = vector(2, out);
    spmv(N, a, x, y, rocsparse_spmv_stage_buffer_size);
    spmv(N, a, x, y, rocsparse_spmv_stage_preprocess);
    for (int turn = 0; turn < 3; turn++) {
        spmv(turn == 1 ? T : N, a, x, y, rocsparse_spmv_stage_compute);
        HAS(double, out, turn == 1 ? 1 : 3, turn == 1 ? 5 : 3);
    }
    OK(spargo_copy_to_device(h, values, LIST(double, 4, 5, 6)));
    spmv(N, a, x, y, rocsparse_spmv_stage_compute);
    HAS(double, out, 9, 6);
    OK(rocsparse_csr_set_pointers(a, INTS(0, 1, 3), INTS(0, 0, 1), values));
    spmv(N, a, x, y, rocsparse_spmv_stage_compute);
    HAS(double, out, 4, 11);

    OK(spargo_pack(h, a, N, 1));
    OK(spargo_copy_to_device(h, values, LIST(double, 1, 1, 1)));
    OK(spargo_update_values(h, a));
    OK(rocsparse_set_pointer_mode(h, rocsparse_pointer_mode_device));
    OK(rocsparse_spmv(h, N, REALS(2), a, x, REALS(-1), y, F64, rocsparse_spmv_alg_default,
                      rocsparse_spmv_stage_compute, &bytes, work));
    OK(rocsparse_set_pointer_mode(h, rocsparse_pointer_mode_host));
    HAS(double, out, -2, -7);
    OK(rocsparse_destroy_spmat_descr(a) | rocsparse_destroy_dnvec_descr(x) | rocsparse_destroy_dnvec_descr(y));
}

/* What hipSPARSE issues for JAX's transposed product of a matrix that is not square. */
static void transposed_product_of_hipsparse(void) {
    double* out = REALS(NAN, NAN, NAN);
    rocsparse_spmat_descr a = csr(2, 3, 3, INTS(0, 2, 3), INTS(0, 2, 1), REALS(1, 2, 3));
    rocsparse_dnvec_descr x = vector(2, REALS(1, 10)), y = vector(3, out);
    rocsparse_spmv_descr own;
    OK(rocsparse_create_spmv_descr(&own));
    const int inputs[] = {rocsparse_spmv_alg_default, T, F64, F64};
    for (int input = 0; input < 4; input++) OK(rocsparse_spmv_set_input(h, own, input, &inputs[input], sizeof(int), NULL));
    for (int stage = rocsparse_v2_spmv_stage_analysis; stage <= rocsparse_v2_spmv_stage_compute; stage++) {
        OK(rocsparse_v2_spmv_buffer_size(h, own, a, x, y, stage, &bytes, NULL));
        OK(rocsparse_v2_spmv(h, own, &one, a, x, &zero, y, stage, bytes, work, NULL));
    }
    HAS(double, out, 1, 30, 2);
    OK(rocsparse_destroy_spmv_descr(own) | rocsparse_destroy_spmat_descr(a));
    OK(rocsparse_destroy_dnvec_descr(x) | rocsparse_destroy_dnvec_descr(y));
}

static void dense_operands(void) {
    double *values = REALS(1, 2, 3), *out = REALS(NAN, NAN, NAN, NAN);
    rocsparse_spmat_descr a = csr(2, 2, 3, INTS(0, 2, 3), INTS(0, 1, 1), values);
    rocsparse_dnmat_descr b, c;
    OK(rocsparse_create_dnmat_descr(&b, 2, 2, 2, REALS(1, 2, 3, 4), F64, rocsparse_order_row));
    OK(rocsparse_create_dnmat_descr(&c, 2, 2, 2, out, F64, rocsparse_order_column));
    for (int stage = rocsparse_spmm_stage_buffer_size; stage <= rocsparse_spmm_stage_compute; stage++)
        OK(rocsparse_spmm(h, N, N, &one, a, b, &zero, c, F64, rocsparse_spmm_alg_default, stage, &bytes, work));
    HAS(double, out, 7, 9, 10, 12);
    OK(rocsparse_sddmm(h, N, T, &one, b, b, &one, a, F64, rocsparse_sddmm_alg_default, work));
    HAS(double, values, 6, 13, 28);
    OK(rocsparse_sparse_to_dense(h, a, c, rocsparse_sparse_to_dense_alg_default, &bytes, work));
    HAS(double, out, 6, 0, 13, 28);
    OK(rocsparse_destroy_spmat_descr(a) | rocsparse_destroy_dnmat_descr(b) | rocsparse_destroy_dnmat_descr(c));
}

/* One descriptor of [[2, 1], [4, 2]] serves three systems. */
static void solves(void) {
    double *values = REALS(2, 1, 4, 2), *out = REALS(NAN, NAN), solutions[][2] = {{1, 2}, {-1, 4}, {-7, 4}};
    rocsparse_spmat_descr a = csr(2, 2, 4, INTS(0, 2, 4), INTS(0, 1, 0, 1), values);
    rocsparse_dnvec_descr b = vector(2, REALS(2, 8)), x = vector(2, out);
    for (int turn = 0; turn < 3; turn++) {
        rocsparse_fill_mode fill = turn == 1 ? rocsparse_fill_mode_upper : rocsparse_fill_mode_lower;
        OK(rocsparse_spmat_set_attribute(a, rocsparse_spmat_fill_mode, &fill, sizeof fill));
        for (int stage = rocsparse_spsv_stage_buffer_size; stage <= rocsparse_spsv_stage_compute; stage++)
            OK(rocsparse_spsv(h, turn == 2 ? T : N, &one, a, b, x, F64, rocsparse_spsv_alg_default, stage, &bytes, work));
        HAS(double, out, solutions[turn][0], solutions[turn][1]);
    }
    OK(spargo_copy_to_device(h, values, LIST(double, 4, 1, 1, 4)));
    OK(rocsparse_spsv(h, T, &one, a, b, x, F64, rocsparse_spsv_alg_default, rocsparse_spsv_stage_compute, &bytes, work));
    HAS(double, out, 0, 2);
    spargo_stop stop;
    OK(spargo_copy_to_device(h, out, LIST(double, 5, 5)));
    OK(spargo_solve(h, a, b, x, spargo_method_cg, spargo_preconditioner_jacobi, 1e-12, 0, 0, 0, &stop, NULL, NULL));
    HOLDS(stop == spargo_stop_converged);
    HAS(double, out, 0, 2);
    OK(rocsparse_destroy_spmat_descr(a) | rocsparse_destroy_dnvec_descr(b) | rocsparse_destroy_dnvec_descr(x));
}

/* The result starts from null pointers. */
static void sparse_product(void) {
    double *values = REALS(1, 2, 3), *out = REALS(NAN, NAN, NAN);
    int *offsets = INTS(9, 9, 9), *indices = INTS(9, 9, 9);
    rocsparse_spmat_descr a = csr(2, 2, 3, INTS(0, 2, 3), INTS(0, 1, 1), values), c = csr(2, 2, 0, NULL, NULL, NULL);
#define STEP(stage) OK(rocsparse_spgemm(h, N, N, &one, a, a, NULL, a, c, F64, 0, rocsparse_spgemm_stage_##stage, &bytes, work))
    STEP(nnz);
    int64_t rows, cols, nnz;
    OK(rocsparse_spmat_get_size(c, &rows, &cols, &nnz));
    HOLDS(nnz == 3);
    OK(rocsparse_csr_set_pointers(c, offsets, indices, out));
    STEP(symbolic);
    STEP(numeric);
    HAS(int, offsets, 0, 2, 3);
    HAS(int, indices, 0, 1, 1);
    HAS(double, out, 1, 8, 9);
    OK(spargo_copy_to_device(h, values, LIST(double, 2, 1, 1)));
    STEP(numeric);
    HAS(double, out, 4, 3, 1);
    OK(rocsparse_destroy_spmat_descr(a) | rocsparse_destroy_spmat_descr(c));
}

static void bad_input(void) {
    rocsparse_spmat_descr a = csr(2, 2, 2, INTS(0, 1, 2), INTS(0, 7), REALS(1, 1)), none;
    rocsparse_dnvec_descr x = vector(2, REALS(1, 1)), y = vector(2, REALS(5, 5)), longer = vector(3, REALS(1, 1, 1));
    const rocsparse_spmv_stage compute = rocsparse_spmv_stage_compute;
    GIVES(invalid_handle, rocsparse_spmv(NULL, N, &one, a, x, &zero, y, F64, 0, compute, &bytes, work));
    GIVES(invalid_value, rocsparse_spmv(h, 5, &one, a, x, &zero, y, F64, 0, compute, &bytes, work));
    GIVES(invalid_pointer, rocsparse_spmv(h, N, NULL, a, x, &zero, y, F64, 0, compute, &bytes, work));
    GIVES(invalid_size, rocsparse_spmv(h, N, &one, a, longer, &zero, y, F64, 0, compute, &bytes, work));
    GIVES(invalid_size, rocsparse_create_csr_descr(&none, -1, 2, 0, NULL, NULL, NULL, I32, I32, BASE, F64));
    GIVES(invalid_value, rocsparse_spsv(h, N, &one, a, x, y, F64, 0, rocsparse_spsv_stage_preprocess, &bytes, work));
    GIVES(invalid_value, spargo_set_device(h, "abacus"));
    OK(rocsparse_destroy_spmat_descr(a) | rocsparse_destroy_dnvec_descr(longer));
    OK(rocsparse_destroy_dnvec_descr(x) | rocsparse_destroy_dnvec_descr(y));
}

static void run(void) {
    nothing_goes_stale();
    transposed_product_of_hipsparse();
    dense_operands();
    solves();
    sparse_product();
    bad_input();
}
