//! The rest of cuSPARSE's symbols. They resolve, so that programs which import them load, and a call is refused by name.

use crate::prelude::*;

routines! {
    sdcz "csr2gebsr" | "csr2gebsr_bufferSize" | "csr2gebsr_bufferSizeExt" | "gebsr2csr" | "gebsr2gebsr"
        | "gebsr2gebsr_bufferSize" | "gebsr2gebsr_bufferSizeExt" () => refuse();
    sd "pruneCsr2csr" | "pruneCsr2csrNnz" | "pruneCsr2csr_bufferSizeExt" | "pruneCsr2csrByPercentage"
        | "pruneCsr2csrNnzByPercentage" | "pruneCsr2csrByPercentage_bufferSizeExt" | "pruneDense2csr"
        | "pruneDense2csrNnz" | "pruneDense2csr_bufferSizeExt" | "pruneDense2csrByPercentage"
        | "pruneDense2csrNnzByPercentage" | "pruneDense2csrByPercentage_bufferSizeExt" () => refuse();
    "HpruneCsr2csr" | "HpruneCsr2csrNnz" | "HpruneCsr2csr_bufferSizeExt" | "HpruneCsr2csrByPercentage"
        | "HpruneCsr2csrNnzByPercentage" | "HpruneCsr2csrByPercentage_bufferSizeExt" | "HpruneDense2csr"
        | "HpruneDense2csrNnz" | "HpruneDense2csr_bufferSizeExt" | "HpruneDense2csrByPercentage"
        | "HpruneDense2csrNnzByPercentage" | "HpruneDense2csrByPercentage_bufferSizeExt" () => refuse();
    "Xcsr2gebsrNnz" | "Xgebsr2gebsrNnz" | "Xgebsr2csr" | "SpGEMM_getNumProducts" () => refuse();
    "LoggerForceDisable" | "LoggerOpenFile" | "LoggerSetCallback" | "LoggerSetFile" | "LoggerSetLevel" | "LoggerSetMask"
        () => refuse();
    "SpMMOp" | "SpMMOp_createPlan" | "SpMMOp_destroyPlan" | "SpMVOp" | "SpMVOp_bufferSize" | "SpMVOp_createDescr"
        | "SpMVOp_createPlan" | "SpMVOp_destroyDescr" | "SpMVOp_destroyPlan" | "SpMVOp_setGlobalUserData" () => refuse();
    "SpMVDescrGetParam" | "SpMVDescrSetParam" | "SpMVGeneric" | "SpMVGeneric_bufferSize" | "SpMVGeneric_preprocess"
        | "SpMV_createDescr" | "SpMV_destroyDescr" | "SpMatConvert" | "SpMatConvertDescrCreate"
        | "SpMatConvertDescrDestroy" | "SpMatConvert_analysis" | "SpMatConvert_bufferSize" | "SpMatGetPointers"
        | "SpMatGetSizes" | "SpMatSetPointers" () => refuse();
}

fn refuse() -> Result {
    Cause::Unsupported.fail("Spargo does not have this routine")
}
