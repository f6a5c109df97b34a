//! rocSPARSE's enumerations, objects and statuses.

use std::ffi::{CString, c_int};

use spargo::{Base, Dtype, Op, Order, Triangle, triangular::Diagonal};
use spargo_capi::{
    Cause, Dense, Descr, Described, Flaw, Handle, Info, Kind, Sparse,
    args::{Bytes, Mut, Plain, Put, Report},
    enumerations, objects,
};

/// The name of each status, in the order of their numbers.
pub const STATUSES: [&str; 15] = [
    "success",
    "invalid_handle",
    "not_implemented",
    "invalid_pointer",
    "invalid_size",
    "memory_error",
    "internal_error",
    "invalid_value",
    "arch_mismatch",
    "zero_pivot",
    "not_initialized",
    "type_mismatch",
    "requires_sorted_storage",
    "thrown_exception",
    "continue",
];

pub fn status(cause: Option<Cause>) -> c_int {
    cause.map_or(0, |cause| match cause {
        Cause::Handle => 1,
        Cause::Unsupported | Cause::MatrixType => 2,
        Cause::Pointer => 3,
        Cause::Size | Cause::TooLarge => 4,
        Cause::Memory => 5,
        Cause::Driver | Cause::Internal => 6,
        Cause::Value => 7,
        Cause::ZeroPivot => 9,
        Cause::NoDevice => 10,
        Cause::Type => 11,
        Cause::Unsorted => 12,
    })
}

/// The step that a call of a generic routine is to take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Size,
    Analyse,
    Compute,
    /// Only the pattern of a result.
    Symbolic,
    /// Only its values.
    Numeric,
    Nothing,
}

/// A setting of an operation's own descriptor. The numbers count operands and scalars.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    Algorithm,
    Op(usize),
    ScalarType,
    ComputeType,
    Scalar(usize),
    Ignored,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attribute {
    Fill,
    Diagonal,
    Kind,
    Storage,
}

/// How wide the ELL part of HYB is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Width {
    Mean,
    Given,
    Longest,
}

/// The formats that a generic descriptor can have, apart from their blocks and slices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Coo,
    Pairs,
    Csr,
    Csc,
    Ell,
    BlockedEll,
    Bsr,
    SlicedEll,
}

enumerations! {
    Trans: Op = "rocsparse_operation" "rocsparse_operation_" {
        "none" = 111 => Op::None, "transpose" = 112 => Op::Transpose, "conjugate_transpose" = 113 => Op::Adjoint
    }
    IndexBase: Base = "rocsparse_index_base" "rocsparse_index_base_" { "zero" = 0 => Base::Zero, "one" = 1 => Base::One }
    MatrixType: Kind = "rocsparse_matrix_type" "rocsparse_matrix_type_" {
        "general" = 0 => Kind::General, "symmetric" = 1 => Kind::Symmetric, "hermitian" = 2 => Kind::Hermitian,
        "triangular" = 3 => Kind::Triangular
    }
    DiagType: Diagonal = "rocsparse_diag_type" "rocsparse_diag_type_" {
        "non_unit" = 0 => Diagonal::Stored, "unit" = 1 => Diagonal::Unit
    }
    FillMode: Triangle = "rocsparse_fill_mode" "rocsparse_fill_mode_" {
        "lower" = 0 => Triangle::Lower, "upper" = 1 => Triangle::Upper
    }
    Sorted: bool = "rocsparse_storage_mode" "rocsparse_storage_mode_" { "sorted" = 0 => true, "unsorted" = 1 => false }
    Action: bool = "rocsparse_action" "rocsparse_action_" { "symbolic" = 0 => false, "numeric" = 1 => true }
    Dir: Order = "rocsparse_direction" "rocsparse_direction_" {
        "row" = 0 => Order::RowMajor, "column" = 1 => Order::ColumnMajor
    }
    DenseOrder: Order = "rocsparse_order" "rocsparse_order_" {
        "row" = 0 => Order::RowMajor, "column" = 1 => Order::ColumnMajor
    }
    Partition: Width = "rocsparse_hyb_partition" "rocsparse_hyb_partition_" {
        "auto" = 0 => Width::Mean, "user" = 1 => Width::Given, "max" = 2 => Width::Longest
    }
    Reuse: () = "rocsparse_analysis_policy" "rocsparse_analysis_policy_" { "reuse" = 0 => (), "force" = 1 => () }
    Policy: () = "rocsparse_solve_policy" "rocsparse_solve_policy_" { "auto" = 0 => () }
    PointerMode: bool = "rocsparse_pointer_mode" "rocsparse_pointer_mode_" { "host" = 0 => false, "device" = 1 => true }
    DataStatus: Flaw = "rocsparse_data_status" "rocsparse_data_status_" {
        "success" = 0 => Flaw::None, "inf" = 1 => Flaw::Infinity, "nan" = 2 => Flaw::NotANumber,
        "invalid_offset_ptr" = 3 => Flaw::Offset, "invalid_index" = 4 => Flaw::Index,
        "duplicate_entry" = 5 => Flaw::Repeat, "invalid_sorting" = 6 => Flaw::Order, "invalid_fill" = 7 => Flaw::Triangle
    }
    IndexType: Dtype = "rocsparse_indextype" "rocsparse_indextype_" {
        "u16" = 1, "i32" = 2 => Dtype::I32, "i64" = 3 => Dtype::I64
    }
    DataType: Dtype = "rocsparse_datatype" "rocsparse_datatype_" {
        "f16_r" = 150 => Dtype::F16, "f32_r" = 151 => Dtype::F32, "f64_r" = 152 => Dtype::F64,
        "f32_c" = 154 => Dtype::C32, "f64_c" = 155 => Dtype::C64, "i8_r" = 160 => Dtype::I8, "u8_r" = 161,
        "i32_r" = 162 => Dtype::I32, "u32_r" = 163, "bf16_r" = 168 => Dtype::Bf16
    }
    FormatName: Family = "rocsparse_format" "rocsparse_format_" {
        "coo" = 0 => Family::Coo, "coo_aos" = 1 => Family::Pairs, "csr" = 2 => Family::Csr, "csc" = 3 => Family::Csc,
        "ell" = 4 => Family::Ell, "bell" = 5 => Family::BlockedEll, "bsr" = 6 => Family::Bsr,
        "sell" = 7 => Family::SlicedEll
    }
    AttributeName: Attribute = "rocsparse_spmat_attribute" "rocsparse_spmat_" {
        "fill_mode" = 0 => Attribute::Fill, "diag_type" = 1 => Attribute::Diagonal, "matrix_type" = 2 => Attribute::Kind,
        "storage_mode" = 3 => Attribute::Storage
    }

    // An algorithm says at most whether the caller wants an analysis.
    SpmvAlg: bool = "rocsparse_spmv_alg" "rocsparse_spmv_alg_" {
        "default" = 0 => true, "coo" = 1 => true, "csr_adaptive" = 2 => true, "csr_rowsplit" = 3 => false,
        "csr_stream" = 3 => false, "ell" = 4 => true, "coo_atomic" = 5 => true, "bsr" = 6 => true, "csr_lrb" = 7 => true,
        "csr_nnzsplit" = 8 => true, "sell" = 9 => true
    }
    SpmmAlg: () = "rocsparse_spmm_alg" "rocsparse_spmm_alg_" {
        "default" = 0 => (), "csr" = 1 => (), "coo_segmented" = 2 => (), "coo_atomic" = 3 => (),
        "csr_row_split" = 4 => (), "csr_merge" = 5 => (), "csr_nnz_split" = 5 => (), "coo_segmented_atomic" = 6 => (),
        "bell" = 7 => (), "bsr" = 8 => (), "csr_merge_path" = 9 => ()
    }
    SddmmAlg: () = "rocsparse_sddmm_alg" "rocsparse_sddmm_alg_" { "default" = 0 => (), "dense" = 1 => () }
    SpsvAlg: () = "rocsparse_spsv_alg" "rocsparse_spsv_alg_" { "default" = 0 => () }
    SpsmAlg: () = "rocsparse_spsm_alg" "rocsparse_spsm_alg_" { "default" = 0 => () }
    SpitsvAlg: () = "rocsparse_spitsv_alg" "rocsparse_spitsv_alg_" { "default" = 0 => () }
    SptrsvAlg: () = "rocsparse_sptrsv_alg" "rocsparse_sptrsv_alg_" { "default" = 0 => () }
    SptrsmAlg: () = "rocsparse_sptrsm_alg" "rocsparse_sptrsm_alg_" { "default" = 0 => () }
    SpgemmAlg: () = "rocsparse_spgemm_alg" "rocsparse_spgemm_alg_" { "default" = 0 => () }
    SpgeamAlg: () = "rocsparse_spgeam_alg" "rocsparse_spgeam_alg_" { "default" = 0 => () }
    ExtractAlg: () = "rocsparse_extract_alg" "rocsparse_extract_alg_" { "default" = 0 => () }
    ToDenseAlg: () = "rocsparse_sparse_to_dense_alg" "rocsparse_sparse_to_dense_alg_" { "default" = 0 => () }
    ToSparseAlg: () = "rocsparse_dense_to_sparse_alg" "rocsparse_dense_to_sparse_alg_" { "default" = 0 => () }
    ConvertAlg: () = "rocsparse_sparse_to_sparse_alg" "rocsparse_sparse_to_sparse_alg_" { "default" = 0 => () }
    SweepAlg: () = "rocsparse_itilu0_alg" "rocsparse_itilu0_alg_" {
        "default" = 0 => (), "async_inplace" = 1 => (), "async_split" = 2 => (), "sync_split" = 3 => (),
        "sync_split_fusion" = 4 => ()
    }
    SweepOption: () = "rocsparse_itilu0_option" "rocsparse_itilu0_option_" {
        "verbose" = 1, "stopping_criteria" = 2, "compute_nrm_correction" = 4, "compute_nrm_residual" = 8,
        "convergence_history" = 16, "coo_format" = 32
    }
    GtsvAlg: () = "rocsparse_gtsv_interleaved_alg" "rocsparse_gtsv_interleaved_alg_" {
        "default" = 0 => (), "thomas" = 1 => (), "lu" = 2 => (), "qr" = 3 => ()
    }
    GpsvAlg: () = "rocsparse_gpsv_interleaved_alg" "rocsparse_gpsv_interleaved_alg_" {
        "default" = 0 => (), "qr" = 1 => ()
    }

    SpmvStage: Step = "rocsparse_spmv_stage" "rocsparse_spmv_stage_" {
        "buffer_size" = 1 => Step::Size, "preprocess" = 2 => Step::Analyse, "compute" = 3 => Step::Compute
    }
    SpmmStage: Step = "rocsparse_spmm_stage" "rocsparse_spmm_stage_" {
        "buffer_size" = 1 => Step::Size, "preprocess" = 2 => Step::Analyse, "compute" = 3 => Step::Compute
    }
    SpsvStage: Step = "rocsparse_spsv_stage" "rocsparse_spsv_stage_" {
        "buffer_size" = 1 => Step::Size, "preprocess" = 2 => Step::Analyse, "compute" = 3 => Step::Compute
    }
    SpsmStage: Step = "rocsparse_spsm_stage" "rocsparse_spsm_stage_" {
        "buffer_size" = 1 => Step::Size, "preprocess" = 2 => Step::Analyse, "compute" = 3 => Step::Compute
    }
    SpitsvStage: Step = "rocsparse_spitsv_stage" "rocsparse_spitsv_stage_" {
        "buffer_size" = 1 => Step::Size, "preprocess" = 2 => Step::Analyse, "compute" = 3 => Step::Compute
    }
    SpgemmStage: Step = "rocsparse_spgemm_stage" "rocsparse_spgemm_stage_" {
        "buffer_size" = 1 => Step::Size, "nnz" = 2 => Step::Analyse, "compute" = 3 => Step::Compute,
        "symbolic" = 4 => Step::Symbolic, "numeric" = 5 => Step::Numeric
    }
    SpgeamStage: Step = "rocsparse_spgeam_stage" "rocsparse_spgeam_stage_" {
        "analysis" = 1 => Step::Analyse, "compute" = 2 => Step::Compute, "symbolic_analysis" = 3 => Step::Analyse,
        "symbolic_compute" = 4 => Step::Symbolic, "numeric_analysis" = 5 => Step::Nothing,
        "numeric_compute" = 6 => Step::Numeric
    }
    CheckStage: Step = "rocsparse_check_spmat_stage" "rocsparse_check_spmat_stage_" {
        "buffer_size" = 0 => Step::Size, "compute" = 1 => Step::Compute
    }
    V2SpmvStage: Step = "rocsparse_v2_spmv_stage" "rocsparse_v2_spmv_stage_" {
        "analysis" = 0 => Step::Analyse, "compute" = 1 => Step::Compute
    }
    SptrsvStage: Step = "rocsparse_sptrsv_stage" "rocsparse_sptrsv_stage_" {
        "analysis" = 0 => Step::Analyse, "compute" = 1 => Step::Compute
    }
    SptrsmStage: Step = "rocsparse_sptrsm_stage" "rocsparse_sptrsm_stage_" {
        "analysis" = 0 => Step::Analyse, "compute" = 1 => Step::Compute
    }
    ExtractStage: Step = "rocsparse_extract_stage" "rocsparse_extract_stage_" {
        "analysis" = 0 => Step::Analyse, "compute" = 1 => Step::Compute
    }
    ConvertStage: Step = "rocsparse_sparse_to_sparse_stage" "rocsparse_sparse_to_sparse_stage_" {
        "analysis" = 0 => Step::Analyse, "compute" = 1 => Step::Compute
    }

    SpmvInput: Input = "rocsparse_spmv_input" "rocsparse_spmv_input_" {
        "alg" = 0 => Input::Algorithm, "operation" = 1 => Input::Op(0), "scalar_datatype" = 2 => Input::ScalarType,
        "compute_datatype" = 3 => Input::ComputeType, "nnz_use_starting_block_ids" = 4 => Input::Ignored
    }
    SptrsvInput: Input = "rocsparse_sptrsv_input" "rocsparse_sptrsv_input_" {
        "alg" = 0 => Input::Ignored, "operation" = 1 => Input::Op(0), "scalar_datatype" = 2 => Input::ScalarType,
        "compute_datatype" = 3 => Input::ComputeType, "scalar_alpha" = 4 => Input::Scalar(0),
        "analysis_policy" = 5 => Input::Ignored
    }
    SptrsmInput: Input = "rocsparse_sptrsm_input" "rocsparse_sptrsm_input_" {
        "alg" = 0 => Input::Ignored, "operation_A" = 1 => Input::Op(0), "operation_X" = 2 => Input::Op(1),
        "compute_datatype" = 3 => Input::ComputeType, "scalar_datatype" = 4 => Input::ScalarType,
        "scalar_alpha" = 5 => Input::Scalar(0), "analysis_policy" = 6 => Input::Ignored
    }
    SpgeamInput: Input = "rocsparse_spgeam_input" "rocsparse_spgeam_input_" {
        "alg" = 0 => Input::Ignored, "scalar_datatype" = 1 => Input::ScalarType,
        "compute_datatype" = 2 => Input::ComputeType, "operation_A" = 3 => Input::Op(0),
        "operation_B" = 4 => Input::Op(1), "scalar_alpha" = 5 => Input::Scalar(0), "scalar_beta" = 6 => Input::Scalar(1)
    }
    SptrsvOutput: () = "rocsparse_sptrsv_output" "rocsparse_sptrsv_output_" { "zero_pivot_position" = 0 => () }
    SptrsmOutput: () = "rocsparse_sptrsm_output" "rocsparse_sptrsm_output_" { "zero_pivot_position" = 0 => () }
    SpgeamOutput: () = "rocsparse_spgeam_output" "rocsparse_spgeam_output_" { "nnz" = 0 => () }
}

objects! {
    HandleObject: Handle = "rocsparse_handle";
    Error: CString = "rocsparse_error";
    MatDescr: Described<Descr> = "rocsparse_mat_descr";
    MatInfo: Info = "rocsparse_mat_info";
    ColorInfo: Info = "rocsparse_color_info";
    Hyb: Info = "rocsparse_hyb_mat";
    SpVec: Described<Sparse> = "rocsparse_spvec_descr" | "rocsparse_const_spvec_descr";
    SpMat: Described<Sparse> = "rocsparse_spmat_descr" | "rocsparse_const_spmat_descr";
    DnVec: Described<Dense> = "rocsparse_dnvec_descr" | "rocsparse_const_dnvec_descr";
    DnMat: Described<Dense> = "rocsparse_dnmat_descr" | "rocsparse_const_dnmat_descr";
    Spmv: Info = "rocsparse_spmv_descr";
    Sptrsv: Info = "rocsparse_sptrsv_descr";
    Sptrsm: Info = "rocsparse_sptrsm_descr";
    Spgeam: Info = "rocsparse_spgeam_descr";
    Extract: Info = "rocsparse_extract_descr";
    Convert: Info = "rocsparse_sparse_to_sparse_descr";
}

/// A typed routine's descriptor.
pub type D = Plain<MatDescr>;
/// Its info.
pub type I = Mut<MatInfo>;
/// Where the size of a workspace goes.
pub type Query = Put<Bytes>;
/// Where a failure's description goes.
pub type Why = Report<Error>;
