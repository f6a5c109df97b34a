//! `spargo bench`

mod case;
mod clock;
mod conversion;
mod cusparse;
mod memory;
mod mkl;
mod pair;
mod peer;
mod report;
mod solver;
mod whole;
mod wide;

use std::{
    fs,
    io::{self, Write},
    num::NonZero,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use spargo::{Context, Csr, Device, Dtype, Format, HostSlice, HostVec, MatrixRef, Op, Order, Storage};
use spargo_check::spmv::{Mode, random_array};
use spargo_io::generate::GENERATORS;

use self::{
    case::Case,
    conversion::{BLOCK, CONVERSIONS, padded},
    peer::{Peer, Vendor},
    report::{Details, Record},
    solver::{Problem, TASKS},
    whole::WHOLE,
    wide::Wide,
};
use crate::input::Input;

/// The products that can be timed, beside the [`CONVERSIONS`].
const PRODUCTS: [&str; 3] = ["spmv", "spmv_t", "spmv_bsr"];
/// Those of two sparse matrices.
const PAIRS: [&str; 2] = ["spgemm", "spgeam"];
/// Those with dense matrices, and the op of each SpMM.
const WIDE: [(&str, Option<Op>); 3] = [("spmm", Some(Op::None)), ("spmm_t", Some(Op::Transpose)), ("sddmm", None)];

/// The pivoting tridiagonal solve, which takes no matrix.
const TRIDIAGONAL: &str = "gtsv";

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
    /// Operations, parted by commas, then matrices [default: spmv,spmv_t on a small matrix from each generator]
    #[arg(value_name = "[OP] MATRIX")]
    names: Vec<PathBuf>,
    /// Add the whole suite: the generators at full size, and the real matrices as NAME.mtx.gz in this folder
    #[arg(long, value_name = "FOLDER")]
    suite: Option<PathBuf>,
    /// The library to time beside Spargo [default: cusparse on CUDA and mkl on the CPU, if found]
    #[arg(long)]
    vs: Option<Vendor>,
    /// The type of the values; complex matrices take the complex type of the same precision [default: f32 for
    /// spmm and sddmm, otherwise f64]
    #[arg(long, value_parser = ["f16", "f32", "f64", "c32", "c64"])]
    dtype: Option<String>,
    /// The columns of the dense matrices in spmm and sddmm, parted by commas
    #[arg(long, value_delimiter = ',', default_value = "8,32,128")]
    widths: Vec<NonZero<usize>>,
    /// Lay those matrices out column by column
    #[arg(long)]
    column_major: bool,
    /// The orders of the tridiagonal systems in gtsv, parted by commas
    #[arg(long, value_delimiter = ',', default_value = "1024,131072,16777216")]
    orders: Vec<NonZero<usize>>,
    /// Print JSON, in place of the table
    #[arg(long)]
    json: bool,
    /// Show each time against that in an earlier run's JSON
    #[arg(long, value_name = "OLD.json")]
    compare: Option<PathBuf>,
}

impl Args {
    fn work(&self) -> Result<(Vec<&'static str>, Vec<PathBuf>)> {
        let (mut ops, mut names) = (PRODUCTS[..2].to_vec(), self.names.clone());
        let conversions = CONVERSIONS.each_ref().map(|conversion| conversion.name);
        let known = [
            &PRODUCTS[..],
            &PAIRS,
            &WIDE.map(|wide| wide.0),
            &TASKS.map(|task| task.0),
            &[TRIDIAGONAL],
            &WHOLE.map(|whole| whole.0),
            &conversions,
        ]
        .concat();
        let is_word = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_,".contains(c));
        if let Some(first) = self.names.first().and_then(|first| first.to_str()).filter(is_word) {
            let find = |word| {
                if word == "convert" {
                    Some(conversions.to_vec())
                } else {
                    known.iter().find(|op| **op == word).map(|op| vec![*op])
                }
            };
            match first.split(',').map(find).collect::<Option<Vec<_>>>() {
                Some(found) => (ops, names) = (found.concat(), names.split_off(1)),
                None if Path::new(first).exists() => {}
                None => bail!("`{first}` is neither a file nor among the operations convert, {}", known.join(", ")),
            }
        }
        if let Some(folder) = &self.suite {
            names.extend(REAL.map(|name| folder.join(format!("{name}.mtx.gz"))));
            names.extend(GENERATORS.map(|generator| generator.default_name().into()));
        }
        if ops == [TRIDIAGONAL] {
            return Ok((ops, Vec::new()));
        }
        Ok((ops, if names.is_empty() { QUICK.map(PathBuf::from).to_vec() } else { names }))
    }
}

/// `a` in the precision of `wanted`, and complex if either is.
fn with_values_of(mut a: Csr<HostVec>, wanted: Dtype) -> Result<Csr<HostVec>> {
    let dtype = if a.values.dtype().is_complex() { wanted.common(Dtype::C32) } else { wanted };
    // A matrix's own values may pass the range of f16.
    a.values = if dtype == Dtype::F16 {
        random_array(&mut fastrand::Rng::with_seed(2), dtype, a.values.len())?
    } else {
        a.values.view().cast(dtype)?
    };
    Ok(a)
}

/// A record for each mode.
fn time_modes(cx: &mut Context, peer: Option<&dyn Peer>, mut case: Case<'_>, blank: &Record) -> Result<Vec<Record>> {
    let mut records =
        Mode::DEFAULTS.map(|mode| case.time_spargo(cx, mode, blank.clone())).into_iter().collect::<Result<Vec<_>>>()?;
    let attempts = peer.map_or(Vec::new(), |peer| peer.attempts(cx, &mut case));
    records.iter_mut().enumerate().for_each(|(mode, record)| record.set_peer(peer::best(&attempts, mode)));
    Ok(records)
}

/// Every record of one matrix.
fn measure(
    cx: &mut Context,
    peer: Option<&dyn Peer>,
    a: &Csr<HostVec>,
    ops: &[&str],
    args: &Args,
    blank: &Record,
) -> Result<Vec<Record>> {
    let conversion = |op: &str| CONVERSIONS.iter().find(|conversion| conversion.name == op);
    let has_blocks = |op: &str| conversion(op).map_or(op == "spmv_bsr", |conversion| conversion.has_blocks());
    let padded = ops.iter().any(|op| has_blocks(op)).then(|| padded(a)).transpose()?;
    let (mut records, mut cases) = (Vec::new(), [None, None]);
    for &op in ops {
        let (a, blank) =
            (padded.as_ref().filter(|_| has_blocks(op)).unwrap_or(a).view(), Record { op: op.into(), ..blank.clone() });
        let mut time = || {
            if let Some(conversion) = conversion(op) {
                let slot = &mut cases[usize::from(has_blocks(op))];
                let case = slot.take().map_or_else(|| Case::new(cx, a, Op::None), Ok)?;
                return Ok(conversion.measure(cx, peer, slot.insert(case), blank.clone())?.into_iter().collect());
            }
            if let Some(&(_, op)) = WIDE.iter().find(|wide| wide.0 == op) {
                let order = if args.column_major { Order::ColumnMajor } else { Order::RowMajor };
                let widths =
                    args.widths.iter().map(|width| Wide::new(cx, a, op, width.get(), order)?.measure(cx, peer, &blank));
                return Ok(widths.collect::<Result<Vec<_>>>()?.concat());
            }
            let (task, whole) = (TASKS.iter().find(|task| task.0 == op), WHOLE.iter().find(|whole| whole.0 == op));
            if op == TRIDIAGONAL || (task.is_some() || whole.is_some()) && a.pattern.rows != a.pattern.cols {
                return Ok(Vec::new());
            }
            if let Some(&(_, task)) = task {
                return Ok(vec![Problem::new(cx, task, a)?.measure(cx, peer, &blank)?]);
            }
            if let Some(&(_, method)) = whole {
                return Ok(whole::measure(cx, method, a, &blank)?.into_iter().collect());
            }
            if PAIRS.contains(&op) {
                return pair::measure(cx, peer, a, &blank);
            }
            if !has_blocks(op) {
                return time_csr(cx, peer, a, Op::new(op == "spmv_t", false), &blank);
            }
            let mut case = Case::new(cx, a, Op::None)?;
            case.blocks = Some(MatrixRef::new(cx, case.a.map(spargo::Array::view))?.convert(cx, Format::Bsr(BLOCK))?);
            time_modes(cx, peer, case, &blank)
        };
        records.extend(time().with_context(|| format!("{op} of {}", blank.matrix))?);
    }
    Ok(records)
}

fn time_csr(
    cx: &mut Context,
    peer: Option<&dyn Peer>,
    a: Csr<HostSlice<'_>>,
    op: Op,
    blank: &Record,
) -> Result<Vec<Record>> {
    let case = Case::new(cx, a, op)?;
    let mut records = time_modes(cx, peer, case, blank)?;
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
    let is_wide = ops.iter().all(|op| WIDE.iter().any(|wide| wide.0 == *op));
    let dtype = args.dtype.as_deref().unwrap_or(if is_wide { "f32" } else { "f64" }).parse()?;
    ensure!(is_wide || dtype != Dtype::F16, "only spmm and sddmm are timed in f16");
    // The peer's workspaces come from the same pool, and can take most of the device.
    device.keep_freed_memory(usize::MAX)?;
    let cx = &mut Context::new(device)?;
    let peer = peer::open(args.vs, cx)?;
    let copy_bandwidth = clock::copy_bandwidth(cx)?;
    let blank = |matrix: &str, dtype: Dtype| Record {
        matrix: matrix.into(),
        dtype: dtype.to_string(),
        device: device.to_string(),
        peer: peer.as_ref().map(|peer| peer.vendor().name().into()),
        details: Details {
            hardware: device.description(),
            copy_bandwidth,
            peer_version: peer.as_ref().map(|peer| peer.version()),
            ..Details::default()
        },
        ..Record::default()
    };

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?;
    let bar = ProgressBar::new(names.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut records = Vec::new();
    for name in bar.wrap_iter(names.iter()) {
        let file = name.file_name().unwrap_or_default().to_string_lossy();
        let matrix = file.split(".mtx").next().unwrap_or_default();
        bar.set_message(matrix.to_owned());
        let a = with_values_of(Input::load(name)?.into_sparse()?, dtype)?;
        ensure!(!a.values.is_empty(), "{matrix} has no entries to time");

        records.extend(measure(cx, peer.as_deref(), &a, &ops, args, &blank(matrix, a.values.dtype()))?);
    }
    for order in args.orders.iter().filter(|_| ops.contains(&TRIDIAGONAL)) {
        let blank = Record { op: TRIDIAGONAL.into(), ..blank(&format!("order {order}"), dtype) };
        records.push(Problem::tridiagonal(cx, dtype, order.get())?.measure(cx, peer.as_deref(), &blank)?);
    }
    report::compare(&mut records, old.as_deref().unwrap_or_default());
    let text = if args.json { serde_json::to_string_pretty(&records)? } else { report::table(&records) };
    Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
}
