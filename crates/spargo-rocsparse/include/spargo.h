/* What Spargo adds to the rocSPARSE API. Link with -lrocsparse. */
#ifndef SPARGO_H
#define SPARGO_H

#include <rocsparse/rocsparse.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Why this thread's last failed call failed. The text lasts until the next one fails. */
const char* spargo_last_error(void);

/* Moves a handle to auto, cpu, cuda[:N], hip[:N] or vulkan[:N], and to that device's default stream.
 * A new handle is on SPARGO_DEVICE, or else on auto: the program's current GPU, or the CPU if there is none. */
rocsparse_status spargo_set_device(rocsparse_handle handle, const char* name);

/* Writes the name of the handle's device. 32 bytes hold any. */
rocsparse_status spargo_get_device(rocsparse_handle handle, char* name, size_t size);

/* Waits for the work on the handle's stream. */
rocsparse_status spargo_synchronize(rocsparse_handle handle);

/* Memory on the handle's device. Vulkan takes no other; the rest also take the program's own. Each of these waits for
 * the handle's stream. */
rocsparse_status spargo_malloc(rocsparse_handle handle, void** pointer, size_t size);
rocsparse_status spargo_free(rocsparse_handle handle, void* pointer);
rocsparse_status spargo_copy_to_device(rocsparse_handle handle, void* into, const void* from, size_t size);
rocsparse_status spargo_copy_to_host(rocsparse_handle handle, void* into, const void* from, size_t size);

/* Has SpMV with this descriptor and op use a copy of the matrix in the fastest layout. The copy does not follow changes
 * to the arrays until spargo_update_values, and is dropped when the descriptor gets other pointers.
 * An updatable copy takes new values in one pass. Any other may compress them, and is packed again. */
rocsparse_status spargo_pack(rocsparse_handle handle, rocsparse_const_spmat_descr a, rocsparse_operation op,
                             int updatable);
rocsparse_status spargo_update_values(rocsparse_handle handle, rocsparse_const_spmat_descr a);

typedef enum spargo_method_ { spargo_method_cg = 0, spargo_method_bicgstab = 1, spargo_method_gmres = 2 } spargo_method;

typedef enum spargo_preconditioner_ {
    spargo_preconditioner_none = 0,
    spargo_preconditioner_jacobi = 1,
    spargo_preconditioner_ilu0 = 2,
    spargo_preconditioner_ic0 = 3
} spargo_preconditioner;

typedef enum spargo_stop_ {
    spargo_stop_converged = 0,
    spargo_stop_limit = 1,
    spargo_stop_breakdown = 2,
    spargo_stop_stalled = 3,
    spargo_stop_not_finite = 4
} spargo_stop;

/* Solves A x = b from the guess in x, until |b - A x| is at most rtol |b| or atol, and waits for that.
 * With max_iterations zero the limit is ten times the order, and with restart zero GMRES restarts after 20.
 * x is a solution only if stop is spargo_stop_converged. iterations and residual, the true one, may be null. */
rocsparse_status spargo_solve(rocsparse_handle handle, rocsparse_const_spmat_descr a, rocsparse_const_dnvec_descr b,
                              rocsparse_dnvec_descr x, spargo_method method, spargo_preconditioner preconditioner,
                              double rtol, double atol, int64_t max_iterations, int restart, spargo_stop* stop,
                              int64_t* iterations, double* residual);

#ifdef __cplusplus
}
#endif

#endif
