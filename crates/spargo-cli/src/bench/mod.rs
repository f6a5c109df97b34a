//! `spargo bench`

mod case;
mod clock;
mod cusparse;
mod mkl;
mod peer;
mod report;
mod sliced_ell;

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use spargo::{Context, Csr, Device, Dtype, HostSlice, HostVec, Op, Storage};
use spargo_check::spmv::{Mode, random_array};
use spargo_io::generate::GENERATORS;

use self::{
    case::Case,
    peer::{Peer, Vendor},
    report::{Details, Record},
};
use crate::input::Input;

type NamedOp = (&'static str, Op);

/// The operations that can be timed.
const OPS: [NamedOp; 2] = [("spmv", Op::None), ("spmv_t", Op::Transpose)];

/// One matrix from each generator, small enough for a quick look.
const QUICK: [&str; 9] = [
    "gen:stencil5:400",
    "gen:stencil27:40",
    "gen:laplace7:64",
    "gen:helmholtz:300",
    "gen:fem:12000",
    "gen:rmat:17",
    "gen:circuit:150000",
    "gen:uniform:80000",
    "gen:bibd:18:7",
];

/// The suite's matrices from the SuiteSparse collection and elsewhere.
const REAL: [&str; 15] = [
    "nos3",
    "bayer10",
    "conf5_0-4x4-10",
    "lp_fit2d",
    "mplate",
    "wang4",
    "s3rmq4m1",
    "usroads-48",
    "email-Enron",
    "qp_boyd2_A",
    "bcsstk17",
    "rail_79841",
    "cage11",
    "soc-Slashdot0902",
    "wave",
];

#[derive(clap::Args)]
pub struct Args {
    /// An operation (spmv or spmv_t), then matrices [default: both, on a small matrix from each generator]
    #[arg(value_name = "[OP] MATRIX")]
    names: Vec<PathBuf>,
    /// Add the whole suite: the generators at full size, and the real matrices as NAME.mtx.gz in this folder
    #[arg(long, value_name = "FOLDER")]
    suite: Option<PathBuf>,
    /// The library to time beside Spargo [default: cusparse on CUDA and mkl on the CPU, if found]
    #[arg(long)]
    vs: Option<Vendor>,
    /// The type of the values; complex matrices take the complex type of the same precision
    #[arg(long, default_value = "f64", value_parser = ["f32", "f64"])]
    dtype: String,
    /// Print JSON, in place of the table
    #[arg(long)]
    json: bool,
    /// Show each time against that in an earlier run's JSON
    #[arg(long, value_name = "OLD.json")]
    compare: Option<PathBuf>,
}

impl Args {
    fn work(&self) -> Result<(Vec<NamedOp>, Vec<PathBuf>)> {
        let (mut ops, mut names) = (OPS.to_vec(), self.names.clone());
        if let Some(first) = self.names.first() {
            if let Some(op) = OPS.into_iter().find(|op| first == Path::new(op.0)) {
                (ops, names) = (vec![op], names.split_off(1));
            } else if !first.exists() && first.to_string_lossy().chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            {
                bail!("`{}` is neither a file nor one of the operations spmv and spmv_t", first.display());
            }
        }
        if let Some(folder) = &self.suite {
            names.extend(REAL.map(|name| folder.join(format!("{name}.mtx.gz"))));
            names.extend(GENERATORS.map(|generator| generator.default_name().into()));
        }
        Ok((ops, if names.is_empty() { QUICK.map(PathBuf::from).to_vec() } else { names }))
    }
}

fn load(name: &Path, precision: Dtype) -> Result<Csr<HostVec>> {
    let mut a = Input::load(name)?.into_sparse()?;
    let dtype = Dtype::ALL
        .into_iter()
        .find(|dtype| dtype.real() == precision && dtype.is_complex() == a.values.dtype().is_complex());
    a.values = a.values.view().cast(dtype.unwrap_or(precision))?;
    Ok(a)
}

/// Every record of one matrix and op.
fn measure(
    cx: &mut Context,
    peer: Option<&dyn Peer>,
    a: Csr<HostSlice<'_>>,
    op: Op,
    blank: &Record,
) -> Result<Vec<Record>> {
    let mut case = Case::new(cx, a, op)?;
    let mut records =
        Mode::DEFAULTS.map(|mode| case.time_spargo(cx, mode, blank.clone())).into_iter().collect::<Result<Vec<_>>>()?;
    if let Some(peer) = peer {
        for (record, result) in records.iter_mut().zip(peer::time_modes(peer, cx, &mut case)) {
            record.set_peer(result);
        }
    }
    drop(case);

    // Packing may exploit repeated values, so it is timed again without any. The peers gain nothing from them.
    let random = random_array(&mut fastrand::Rng::with_seed(2), a.values.dtype(), a.values.len())?;
    let again = Record { random_values: true, ..records[2].clone() };
    records.push(Case::new(cx, Csr { values: random.view(), ..a }, op)?.time_spargo(cx, Mode::DEFAULTS[2], again)?);
    Ok(records)
}

pub fn run(args: &Args, device: &Device) -> Result<()> {
    let (ops, names) = args.work()?;
    let read_old = |path: &PathBuf| -> Result<Vec<Record>> { Ok(serde_json::from_slice(&fs::read(path)?)?) };
    let old =
        args.compare.as_ref().map(|path| read_old(path).with_context(|| path.display().to_string())).transpose()?;
    let cx = &mut Context::new(device)?;
    let peer = peer::open(args.vs, cx)?;
    let bandwidth = clock::copy_bandwidth(cx)?;

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?;
    let bar = ProgressBar::new(names.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut records = Vec::new();
    for name in bar.wrap_iter(names.iter()) {
        let file = name.file_name().unwrap_or_default().to_string_lossy();
        let matrix = file.split(".mtx").next().unwrap_or_default();
        bar.set_message(matrix.to_owned());
        let a = load(name, args.dtype.parse()?)?;
        ensure!(!a.values.is_empty(), "{matrix} has no entries to time");
        for &(op_name, op) in &ops {
            let blank = Record {
                op: op_name.into(),
                matrix: matrix.into(),
                dtype: a.values.dtype().to_string(),
                device: device.to_string(),
                peer: peer.as_ref().map(|peer| peer.vendor().name().into()),
                details: Details {
                    hardware: device.description(),
                    copy_bandwidth: bandwidth,
                    peer_version: peer.as_ref().map(|peer| peer.version()),
                    ..Details::default()
                },
                ..Record::default()
            };
            records.extend(
                measure(cx, peer.as_deref(), a.view(), op, &blank).with_context(|| format!("{op_name} of {matrix}"))?,
            );
        }
    }
    report::compare(&mut records, old.as_deref().unwrap_or_default());
    let text = if args.json { serde_json::to_string_pretty(&records)? } else { report::table(&records) };
    Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
}
