/* The routines that take arrays, on [[4, 2], [2, 5]] unless they say otherwise. */
#include <string.h>

#include "harness.h"

#define POLICY rocsparse_solve_policy_auto
#define FORCE rocsparse_analysis_policy_force
#define ROWS rocsparse_direction_row

static int *offsets, *indices;
static double* values;
static rocsparse_mat_info info;

static void vectors_and_products(void) {
    double *y = REALS(1, 1), *x = REALS(1, 2), dot;
    OK(rocsparse_daxpyi(h, 1, &one, REALS(3), INTS(1), y, BASE));
    OK(rocsparse_ddoti(h, 1, REALS(2), INTS(1), y, &dot, BASE));
    HOLDS(dot == 8);
    OK(rocsparse_dcsrmv_analysis(h, N, 2, 2, 4, general, values, offsets, indices, info));
    OK(rocsparse_dcsrmv(h, N, 2, 2, 4, &one, general, values, offsets, indices, info, x, &one, y));
    HAS(double, y, 9, 16);
    OK(rocsparse_dbsrmv(h, ROWS, N, 1, 1, 1, &one, general, values, INTS(0, 1), INTS(0), 2, NULL, x, &zero, y));
    HAS(double, y, 8, 12);
    rocsparse_hyb_mat hyb;
    OK(rocsparse_create_hyb_mat(&hyb));
    OK(rocsparse_dcsr2hyb(h, 2, 2, general, values, offsets, indices, hyb, 1, rocsparse_hyb_partition_user));
    OK(rocsparse_dhybmv(h, N, &one, general, hyb, x, &one, y));
    HAS(double, y, 16, 24);
    OK(rocsparse_destroy_hyb_mat(hyb));

    int *starts = INTS(9, 9, 9), *cols = INTS(9, 9, 9, 9), *corner = INTS(0, 1, 1), *first = INTS(1), nnz;
    double* sums = REALS(0, 0, 0, 0);
    OK(rocsparse_csrgeam_nnz(h, 2, 2, general, 4, offsets, indices, general, 1, corner, first, general, starts, &nnz));
    HOLDS(nnz == 4);
    OK(rocsparse_dcsrgeam(h, 2, 2, &one, general, 4, values, offsets, indices, &one, general, 1, x, corner, first, general,
                          sums, starts, cols));
    HAS(double, sums, 4, 3, 2, 5);
}

static void solves_and_factors(void) {
    double *x = REALS(NAN, NAN), *lu = REALS(4, 2, 2, 5), *cholesky = REALS(4, 2, 2, 5), *singular = REALS(4, 2, 2, 0);
    int position;
    OK(rocsparse_dcsrsv_analysis(h, N, 2, 4, general, values, offsets, indices, info, FORCE, POLICY, work));
    OK(rocsparse_dcsrsv_solve(h, N, 2, 4, &one, general, values, offsets, indices, info, REALS(4, 12), x, POLICY, work));
    OK(rocsparse_csrsv_zero_pivot(h, general, info, &position));
    HOLDS(position == -1);
    HAS(double, x, 1, 2);
    OK(rocsparse_dcsrsv_solve(h, N, 2, 4, &one, general, singular, offsets, indices, info, REALS(4, 12), x, POLICY, work));
    GIVES(zero_pivot, rocsparse_csrsv_zero_pivot(h, general, info, &position));
    HOLDS(position == 1);

    OK(rocsparse_dcsrilu0_analysis(h, 2, 4, general, lu, offsets, indices, info, FORCE, POLICY, work));
    OK(rocsparse_dcsrilu0(h, 2, 4, general, lu, offsets, indices, info, POLICY, work));
    HAS(double, lu, 4, 2, 0.5, 4);
    OK(rocsparse_dcsric0_analysis(h, 2, 4, general, cholesky, offsets, indices, info, FORCE, POLICY, work));
    OK(rocsparse_dcsric0(h, 2, 4, general, cholesky, offsets, indices, info, POLICY, work));
    HAS(double, cholesky, 2, 2, 1, 2);
    GIVES(invalid_value, rocsparse_dcsrilu0_analysis(h, 2, 4, general, lu, offsets, INTS(0, 1, 0, 2), info, FORCE, POLICY, work));

    double* sides = REALS(2, 4, 5);
    OK(rocsparse_dgtsv(h, 3, 1, REALS(0, 1, 1), REALS(0, 0, 1), REALS(1, 1, 0), sides, 3, work));
    HAS(double, sides, 1, 2, 3);
}

static void conversions(void) {
    int *starts = INTS(9, 9, 9), *rows = INTS(9, 9, 9, 9), *unsorted = INTS(1, 0, 1, 0), *order = INTS(0, 1, 2, 3), count;
    double *moved = REALS(0, 0, 0, 0), *uneven = REALS(1, 2, 3, 1e-9), threshold = 1e-6;
    OK(rocsparse_csr2coo(h, offsets, 4, 2, rows, BASE));
    HAS(int, rows, 0, 0, 1, 1);
    OK(rocsparse_dcsr2csc(h, 2, 2, 4, uneven, offsets, indices, moved, rows, starts, rocsparse_action_numeric, BASE, work));
    HAS(double, moved, 1, 3, 2, 1e-9);
    OK(rocsparse_csr2bsr_nnz(h, ROWS, 2, 2, general, offsets, indices, 2, general, starts, &count));
    HOLDS(count == 1);
    OK(rocsparse_dcsr2bsr(h, ROWS, 2, 2, general, values, offsets, indices, 2, general, moved, starts, rows));
    HAS(double, moved, 4, 2, 2, 5);
    OK(rocsparse_csrsort(h, 2, 2, 4, general, offsets, unsorted, order, work));
    HAS(int, order, 1, 0, 3, 2);
    OK(rocsparse_dprune_csr2csr_nnz(h, 2, 2, 4, general, uneven, offsets, indices, &threshold, general, starts, &count, work));
    HOLDS(count == 3);
    OK(rocsparse_dcsrcolor(h, 2, 4, general, values, offsets, indices, &one, &count, rows, NULL, info));
    HOLDS(count == 2);
    rocsparse_data_status status;
    OK(rocsparse_dcheck_matrix_csr(h, 2, 2, 4, values, offsets, INTS(0, 1, 0, 2), BASE, rocsparse_matrix_type_general,
                                   rocsparse_fill_mode_lower, rocsparse_storage_mode_sorted, &status, work));
    HOLDS(status == rocsparse_data_status_invalid_index);
}

size_t __sanitizer_get_current_allocated_bytes(void);

/* The sanitizer counts only the host's memory. */
static void analyses_leave_nothing_behind(void) {
    char device[32];
    OK(spargo_get_device(h, device, sizeof device));
    double *b = REALS(8, 10), *x = REALS(NAN, NAN);
    size_t settled = 0;
    for (int cycle = 0, cycles = strcmp(device, "cpu") == 0 ? 10000 : 3; cycle < cycles; cycle++) {
        rocsparse_mat_info own;
        OK(rocsparse_create_mat_info(&own));
        OK(rocsparse_dcsrsv_analysis(h, T, 2, 4, general, values, offsets, indices, own, FORCE, POLICY, work));
        OK(rocsparse_dcsrsv_solve(h, T, 2, 4, &one, general, values, offsets, indices, own, b, x, POLICY, work));
        OK(rocsparse_destroy_mat_info(own));
        if (cycle == 100) settled = __sanitizer_get_current_allocated_bytes();
        if (cycle > 100) HOLDS(__sanitizer_get_current_allocated_bytes() < settled + 16384);
    }
    HAS(double, x, 1, 2);
}

static void run(void) {
    offsets = INTS(0, 2, 4), indices = INTS(0, 1, 0, 1), values = REALS(4, 2, 2, 5);
    OK(rocsparse_create_mat_info(&info));
    vectors_and_products();
    solves_and_factors();
    conversions();
    analyses_leave_nothing_behind();
    OK(rocsparse_destroy_mat_info(info));
}
