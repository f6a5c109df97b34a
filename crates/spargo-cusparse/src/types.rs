//! cuSPARSE's enumerations, objects and statuses.

use std::ffi::c_int;

use spargo::{Base, Dtype, Format, Op, Order, Triangle, triangular::Diagonal};
use spargo_capi::{
    Cause, Dense, Descr, Described, Handle, Info, Kind, Sparse, Update,
    args::{Bytes, Plain, Put, Size},
    enumerations, objects,
};

/// The name of each status, in the order of their numbers.
pub const STATUSES: [&str; 12] = [
    "SUCCESS",
    "NOT_INITIALIZED",
    "ALLOC_FAILED",
    "INVALID_VALUE",
    "ARCH_MISMATCH",
    "MAPPING_ERROR",
    "EXECUTION_FAILED",
    "INTERNAL_ERROR",
    "MATRIX_TYPE_NOT_SUPPORTED",
    "ZERO_PIVOT",
    "NOT_SUPPORTED",
    "INSUFFICIENT_RESOURCES",
];

pub fn status(cause: Option<Cause>) -> c_int {
    cause.map_or(0, |cause| match cause {
        Cause::NoDevice => 1,
        Cause::Memory => 2,
        Cause::Handle | Cause::Pointer | Cause::Size | Cause::Value | Cause::Unsorted => 3,
        Cause::Driver => 6,
        Cause::Internal => 7,
        Cause::MatrixType => 8,
        Cause::ZeroPivot => 9,
        Cause::Unsupported | Cause::Type => 10,
        Cause::TooLarge => 11,
    })
}

/// The typed routines are older, and have another status for a null handle.
pub fn typed_status(cause: Option<Cause>) -> c_int {
    status(cause.map(|cause| if cause == Cause::Handle { Cause::NoDevice } else { cause }))
}

enumerations! {
    Trans: Op = "cusparseOperation_t" "CUSPARSE_OPERATION_" {
        "NON_TRANSPOSE" = 0 => Op::None, "TRANSPOSE" = 1 => Op::Transpose, "CONJUGATE_TRANSPOSE" = 2 => Op::Adjoint
    }
    IndexBase: Base = "cusparseIndexBase_t" "CUSPARSE_INDEX_BASE_" { "ZERO" = 0 => Base::Zero, "ONE" = 1 => Base::One }
    MatrixType: Kind = "cusparseMatrixType_t" "CUSPARSE_MATRIX_TYPE_" {
        "GENERAL" = 0 => Kind::General, "SYMMETRIC" = 1 => Kind::Symmetric, "HERMITIAN" = 2 => Kind::Hermitian,
        "TRIANGULAR" = 3 => Kind::Triangular
    }
    DiagType: Diagonal = "cusparseDiagType_t" "CUSPARSE_DIAG_TYPE_" {
        "NON_UNIT" = 0 => Diagonal::Stored, "UNIT" = 1 => Diagonal::Unit
    }
    FillMode: Triangle = "cusparseFillMode_t" "CUSPARSE_FILL_MODE_" {
        "LOWER" = 0 => Triangle::Lower, "UPPER" = 1 => Triangle::Upper
    }
    Action: bool = "cusparseAction_t" "CUSPARSE_ACTION_" { "SYMBOLIC" = 0 => false, "NUMERIC" = 1 => true }
    Dir: Order = "cusparseDirection_t" "CUSPARSE_DIRECTION_" {
        "ROW" = 0 => Order::RowMajor, "COLUMN" = 1 => Order::ColumnMajor
    }
    DenseOrder: Order = "cusparseOrder_t" "CUSPARSE_ORDER_" { "COL" = 1 => Order::ColumnMajor, "ROW" = 2 => Order::RowMajor }
    Policy: () = "cusparseSolvePolicy_t" "CUSPARSE_SOLVE_POLICY_" { "NO_LEVEL" = 0 => (), "USE_LEVEL" = 1 => () }
    PointerMode: bool = "cusparsePointerMode_t" "CUSPARSE_POINTER_MODE_" { "HOST" = 0 => false, "DEVICE" = 1 => true }
    IndexType: Dtype = "cusparseIndexType_t" "CUSPARSE_INDEX_" { "16U" = 1, "32I" = 2 => Dtype::I32, "64I" = 3 => Dtype::I64 }
    DataType: Dtype = "cudaDataType" "CUDA_" {
        "R_32F" = 0 => Dtype::F32, "R_64F" = 1 => Dtype::F64, "R_16F" = 2 => Dtype::F16, "R_8I" = 3 => Dtype::I8,
        "C_32F" = 4 => Dtype::C32, "C_64F" = 5 => Dtype::C64, "C_16F" = 6, "C_8I" = 7, "R_8U" = 8,
        "R_32I" = 10 => Dtype::I32, "R_32U" = 12, "R_16BF" = 14 => Dtype::Bf16, "C_16BF" = 15, "R_64I" = 24 => Dtype::I64
    }
    // A format stands here with blocks and slices of one.
    FormatName: Format = "cusparseFormat_t" "CUSPARSE_FORMAT_" {
        "CSR" = 1 => Format::Csr, "CSC" = 2 => Format::Csc, "COO" = 3 => Format::Coo,
        "BLOCKED_ELL" = 5 => Format::BlockedEll(1), "BSR" = 6 => Format::Bsr(spargo::Block::SCALAR),
        "SLICED_ELLPACK" = 7 => Format::SlicedEll(1)
    }
    IsDiagonal: bool = "cusparseSpMatAttribute_t" "CUSPARSE_SPMAT_" { "FILL_MODE" = 0 => false, "DIAG_TYPE" = 1 => true }
    Property: usize = "libraryPropertyType" "" { "MAJOR_VERSION" = 0 => 0, "MINOR_VERSION" = 1 => 1, "PATCH_LEVEL" = 2 => 2 }
    SpsvUpdate: Update = "cusparseSpSVUpdate_t" "CUSPARSE_SPSV_UPDATE_" {
        "GENERAL" = 0 => Update::All, "DIAGONAL" = 1 => Update::Diagonal
    }
    SpsmUpdate: Update = "cusparseSpSMUpdate_t" "CUSPARSE_SPSM_UPDATE_" {
        "GENERAL" = 0 => Update::All, "DIAGONAL" = 1 => Update::Diagonal
    }

    SpmvAlg: () = "cusparseSpMVAlg_t" "CUSPARSE_SPMV_" {
        "ALG_DEFAULT" = 0 => (), "COO_ALG1" = 1 => (), "CSR_ALG1" = 2 => (), "CSR_ALG2" = 3 => (), "COO_ALG2" = 4 => (),
        "SELL_ALG1" = 5 => (), "BSR_ALG1" = 6 => ()
    }
    SpmmAlg: () = "cusparseSpMMAlg_t" "CUSPARSE_SPMM_" {
        "ALG_DEFAULT" = 0 => (), "COO_ALG1" = 1 => (), "COO_ALG2" = 2 => (), "COO_ALG3" = 3 => (), "CSR_ALG1" = 4 => (),
        "COO_ALG4" = 5 => (), "CSR_ALG2" = 6 => (), "CSR_ALG3" = 12 => (), "BLOCKED_ELL_ALG1" = 13 => (),
        "BSR_ALG1" = 14 => ()
    }
    SpgemmAlg: () = "cusparseSpGEMMAlg_t" "CUSPARSE_SPGEMM_" {
        "DEFAULT" = 0 => (), "CSR_ALG_DETERMINITIC" = 1 => (), "CSR_ALG_NONDETERMINITIC" = 2 => (), "ALG1" = 3 => (),
        "ALG2" = 4 => (), "ALG3" = 5 => ()
    }
    SpgeamAlg: () = "cusparseSpGEAMAlg_t" "CUSPARSE_SPGEAM_" { "ALG_DEFAULT" = 0 => (), "ALG1" = 1 => () }
    SddmmAlg: () = "cusparseSDDMMAlg_t" "CUSPARSE_SDDMM_" { "ALG_DEFAULT" = 0 => () }
    SpsvAlg: () = "cusparseSpSVAlg_t" "CUSPARSE_SPSV_" { "ALG_DEFAULT" = 0 => () }
    SpsmAlg: () = "cusparseSpSMAlg_t" "CUSPARSE_SPSM_" { "ALG_DEFAULT" = 0 => () }
    ToDenseAlg: () = "cusparseSparseToDenseAlg_t" "CUSPARSE_SPARSETODENSE_" { "ALG_DEFAULT" = 0 => () }
    ToSparseAlg: () = "cusparseDenseToSparseAlg_t" "CUSPARSE_DENSETOSPARSE_" { "ALG_DEFAULT" = 0 => () }
    // Older headers had a second algorithm, which their programs still ask for.
    TransposeAlg: () = "cusparseCsr2CscAlg_t" "CUSPARSE_CSR2CSC_" { "ALG_DEFAULT" = 1 => (), "ALG1" = 1 => (), "ALG2" = 2 => () }
}

objects! {
    HandleObject: Handle = "cusparseHandle_t";
    MatDescr: Described<Descr> = "cusparseMatDescr_t";
    SpVec: Described<Sparse> = "cusparseSpVecDescr_t" | "cusparseConstSpVecDescr_t";
    SpMat: Described<Sparse> = "cusparseSpMatDescr_t" | "cusparseConstSpMatDescr_t";
    DnVec: Described<Dense> = "cusparseDnVecDescr_t" | "cusparseConstDnVecDescr_t";
    DnMat: Described<Dense> = "cusparseDnMatDescr_t" | "cusparseConstDnMatDescr_t";
    // Every info, and every operation's own descriptor.
    Kept: Info = "cusparseInfo_t";
}

/// A typed routine's descriptor.
pub type D = Plain<MatDescr>;
/// Its info, or a generic routine's own descriptor.
pub type I = spargo_capi::args::Mut<Kept>;
/// Where the size of a workspace goes.
pub type Query = Put<Bytes>;
/// The same in the oldest routines.
pub type IntQuery = Put<Size>;
