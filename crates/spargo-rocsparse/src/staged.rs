//! The generic routines that have a descriptor of their own.

use spargo::Dtype;
use spargo_capi::{Address, Info, Job, Stage, WORKSPACE_BYTES};

use crate::prelude::*;

fn set_input(info: &Info, input: Input, data: Address, size: usize) -> Result {
    let mut inputs = info.inputs();
    match input {
        Input::Algorithm => inputs.is_one_shot = !attribute::<SpmvAlg>(data, size)?,
        Input::Op(operand) => inputs.ops[operand] = attribute::<Trans>(data, size)?,
        Input::ScalarType => inputs.scalar_type = Some(attribute::<DataType>(data, size)?),
        Input::ComputeType => inputs.compute_type = Some(attribute::<DataType>(data, size)?),
        Input::Scalar(which) => inputs.scalars[which] = data,
        Input::Ignored => {}
    }
    info.change(|old| *old = inputs)
}

fn scalar(info: &Info, address: Address) -> Result<Data> {
    let dtype = info.inputs().scalar_type.or(info.inputs().compute_type);
    dtype.map_or_else(|| Cause::Value.fail("the scalars' type has not been set"), |dtype| address.of(dtype).holding(1))
}

fn solve(handle: &mut spargo_capi::Work, info: &Info, stage: Step, a: Sparse, sides: [Dense; 2]) -> Result {
    let inputs = info.inputs();
    match stage {
        Step::Analyse => handle.analyse_solve(inputs.ops[0], a, info),
        _ => handle.solve(inputs.ops, scalar(info, inputs.scalars[0])?, a, info, sides),
    }
}

/// Unlike the typed routines' queries, these succeed when they find a pivot.
fn pivot(handle: &mut spargo_capi::Work, info: &Info, data: Address, size: usize) -> Result {
    Put::<Size64>::sized(data, size)?;
    handle
        .solve_pivot(info, data.of(Dtype::I64))
        .or_else(|fault| if fault.0 == Cause::ZeroPivot { Ok(()) } else { Err(fault) })
}

routines! {
    "create_spmv_descr" (descr: New<Spmv>) => descr.fill_default();
    "destroy_spmv_descr" (descr: Option<Old<Spmv>>) => Ok(());
    "spmv_set_input" (handle: Idle, descr: Mut<Spmv>, input: SpmvInput, data: AnyScalar, size: Bytes, error: Why)
        => set_input(&descr, input, data, size);
    "v2_spmv_buffer_size" (handle: Idle, descr: Mut<Spmv>, a: Get<SpMat>, x: Get<DnVec>, y: Get<DnVec>,
        stage: V2SpmvStage, buffer_size: Query, error: Why) => buffer_size.set(WORKSPACE_BYTES);
    "v2_spmv" (handle: H, descr: Mut<Spmv>, alpha: AnyScalar, a: Get<SpMat>, x: Get<DnVec>, beta: AnyScalar,
        y: Mut<DnVec>, stage: V2SpmvStage, buffer_size: Bytes, buffer: AnyOut, error: Why) => {
        let (inputs, plans) = (descr.inputs(), (&a.info, Address::NULL));
        match stage {
            Step::Analyse if inputs.is_one_shot => a.info.forget_analyses(),
            Step::Analyse => handle.analyse_spmv(inputs.ops[0], a.get(), plans),
            _ => {
                let scalars = [scalar(&descr, alpha)?, scalar(&descr, beta)?];
                handle.spmv(inputs.ops[0], scalars, a.get(), Some(plans), [x.get(), y.get()])
            }
        }
    };

    "create_sptrsv_descr" (descr: New<Sptrsv>) => descr.fill_default();
    "destroy_sptrsv_descr" (descr: Option<Old<Sptrsv>>) => Ok(());
    "sptrsv_set_input" (handle: Idle, descr: Mut<Sptrsv>, input: SptrsvInput, data: AnyScalar, size: Bytes, error: Why)
        => set_input(&descr, input, data, size);
    "sptrsv_get_output" (handle: H, descr: Mut<Sptrsv>, output: SptrsvOutput, data: AnyScalarOut, size: Bytes,
        error: Why) => pivot(&mut handle, &descr, data, size);
    "sptrsv_buffer_size" (handle: Idle, descr: Mut<Sptrsv>, a: Get<SpMat>, x: Get<DnVec>, y: Get<DnVec>,
        stage: SptrsvStage, buffer_size: Query, error: Why) => buffer_size.set(WORKSPACE_BYTES);
    "sptrsv" (handle: H, descr: Mut<Sptrsv>, a: Get<SpMat>, x: Get<DnVec>, y: Mut<DnVec>, stage: SptrsvStage,
        buffer_size: Bytes, buffer: AnyOut, error: Why) => solve(&mut handle, &descr, stage, a.get(), [x.get(), y.get()]);

    "create_sptrsm_descr" (descr: New<Sptrsm>) => descr.fill_default();
    "destroy_sptrsm_descr" (descr: Option<Old<Sptrsm>>) => Ok(());
    "sptrsm_set_input" (handle: Idle, descr: Mut<Sptrsm>, input: SptrsmInput, data: AnyScalar, size: Bytes, error: Why)
        => set_input(&descr, input, data, size);
    "sptrsm_get_output" (handle: H, descr: Mut<Sptrsm>, output: SptrsmOutput, data: AnyScalarOut, size: Bytes,
        error: Why) => pivot(&mut handle, &descr, data, size);
    "sptrsm_buffer_size" (handle: Idle, descr: Mut<Sptrsm>, a: Get<SpMat>, x: Get<DnMat>, y: Get<DnMat>,
        stage: SptrsmStage, buffer_size: Query, error: Why) => buffer_size.set(WORKSPACE_BYTES);
    "sptrsm" (handle: H, descr: Mut<Sptrsm>, a: Get<SpMat>, x: Get<DnMat>, y: Mut<DnMat>, stage: SptrsmStage,
        buffer_size: Bytes, buffer: AnyOut, error: Why) => solve(&mut handle, &descr, stage, a.get(), [x.get(), y.get()]);

    "create_spgeam_descr" (descr: New<Spgeam>) => descr.fill_default();
    "destroy_spgeam_descr" (descr: Option<Old<Spgeam>>) => Ok(());
    "spgeam_set_input" (handle: Idle, descr: Mut<Spgeam>, input: SpgeamInput, data: AnyScalar, size: Bytes, error: Why)
        => set_input(&descr, input, data, size);
    "spgeam_get_output" (handle: Idle, descr: Mut<Spgeam>, output: SpgeamOutput, data: AnyScalarOut, size: Bytes,
        error: Why) => Put::<Size64>::sized(data, size)?.set(descr.inputs().nnz);
    "spgeam_buffer_size" (handle: Idle, descr: Mut<Spgeam>, a: Get<SpMat>, b: Get<SpMat>, c: Option<Get<SpMat>>,
        stage: SpgeamStage, buffer_size: Query, error: Why) => buffer_size.set(WORKSPACE_BYTES);
    "spgeam" (handle: H, descr: Mut<Spgeam>, a: Get<SpMat>, b: Get<SpMat>, c: Option<Mut<SpMat>>, stage: SpgeamStage,
        buffer_size: Bytes, buffer: AnyOut, error: Why) => {
        let (inputs, first) = (descr.inputs(), a.get());
        let job = Job::Sum([(inputs.ops[0], first), (inputs.ops[1], b.get())]);
        let (rows, cols) = inputs.ops[0].shape(first.rows, first.cols);
        let scalars = || Ok::<_, spargo_capi::Fault>([Some(scalar(&descr, inputs.scalars[0])?), Some(scalar(&descr, inputs.scalars[1])?)]);
        let mut take = |stage, scalars, c| handle.pair(stage, job, scalars, c, Some(&descr));
        match (stage, c) {
            (Step::Nothing, _) => Ok(()),
            (Step::Analyse, c) => {
                let shape = Sparse { rows, cols, major: Data::NONE, ..first };
                let nnz = take(Stage::Count, [None; 2], c.as_ref().map_or(shape, |c| c.get()))?;
                descr.change(|inputs| inputs.nnz = nnz).and(c.map_or(Ok(()), |c| c.set_count(nnz)))
            }
            (_, None) => Cause::Pointer.fail("c is null"),
            (Step::Symbolic, Some(c)) => take(Stage::Write(Arrays::PATTERN), [None; 2], c.get()).map(drop),
            (Step::Numeric, Some(c)) => take(Stage::Write(Arrays::VALUES), scalars()?, c.get()).map(drop),
            (_, Some(c)) => take(Stage::Write(Arrays::ALL), scalars()?, c.get()).map(drop),
        }
    };

    "create_sparse_to_sparse_descr" (descr: New<Convert>, source: Get<SpMat>, target: Mut<SpMat>, alg: ConvertAlg)
        => descr.fill_default();
    "sparse_to_sparse_permissive" (descr: Mut<Convert>) => Ok(());
    "destroy_sparse_to_sparse_descr" (descr: Option<Old<Convert>>) => Ok(());
    "sparse_to_sparse_buffer_size" (handle: Idle, descr: Mut<Convert>, source: Get<SpMat>, target: Mut<SpMat>,
        stage: ConvertStage, buffer_size: Query) => buffer_size.set(WORKSPACE_BYTES);
    "sparse_to_sparse" (handle: H, descr: Mut<Convert>, source: Get<SpMat>, target: Mut<SpMat>, stage: ConvertStage,
        buffer_size: Bytes, buffer: AnyOut) => match stage {
        Step::Analyse => target.set_count(handle.convert(source.get(), target.get(), Arrays::NONE)?),
        _ => handle.convert(source.get(), target.get(), Arrays::ALL).map(drop),
    };

    "create_extract_descr" (descr: New<Extract>, source: Get<SpMat>, target: Mut<SpMat>, alg: ExtractAlg)
        => descr.fill_default();
    "destroy_extract_descr" (descr: Option<Old<Extract>>) => Ok(());
    "extract_buffer_size" (handle: Idle, descr: Mut<Extract>, source: Get<SpMat>, target: Mut<SpMat>,
        stage: ExtractStage, buffer_size: Query) => buffer_size.set(WORKSPACE_BYTES);
    "extract_nnz" (handle: H, descr: Mut<Extract>, nnz: Count64) => handle.put(nnz, descr.inputs().nnz);
    "extract" (handle: H, descr: Mut<Extract>, source: Get<SpMat>, target: Mut<SpMat>, stage: ExtractStage,
        buffer_size: Bytes, buffer: AnyOut) => match stage {
        Step::Analyse => {
            let nnz = handle.extract(source.get(), target.get(), Arrays::NONE)?;
            descr.change(|inputs| inputs.nnz = nnz)
        }
        _ => {
            let room = Sparse { nnz: descr.inputs().nnz, ..target.get() };
            target.set_count(handle.extract(source.get(), room, Arrays::ALL)?)
        }
    };
}
